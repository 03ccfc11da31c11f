#include "tensorflow/c_api.h"

#include <dlfcn.h>

#include "tensorflow/refusal.h"

namespace poolkit::tensorflow {
namespace {

constinit Functions functions{};

template <class Function>
void find(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  if (function == nullptr) refuse(Code::unimplemented, "its C API has no ", name);
}

}  // namespace

const Functions& tf() { return functions; }

void find_functions(void* library) {
#define POOLKIT_FIND(name) find(library, "TF_" #name, functions.name)
  POOLKIT_FIND(NewStatus);
  POOLKIT_FIND(DeleteStatus);
  POOLKIT_FIND(SetStatus);
  POOLKIT_FIND(GetCode);
  POOLKIT_FIND(Message);
  POOLKIT_FIND(DeleteTensor);
  POOLKIT_FIND(TensorType);
  POOLKIT_FIND(NumDims);
  POOLKIT_FIND(Dim);
  POOLKIT_FIND(TensorData);
  POOLKIT_FIND(NewKernelBuilder);
  POOLKIT_FIND(DeleteKernelBuilder);
  POOLKIT_FIND(KernelBuilder_TypeConstraint);
  POOLKIT_FIND(KernelBuilder_Priority);
  POOLKIT_FIND(KernelBuilder_Label);
  POOLKIT_FIND(RegisterKernelBuilder);
  POOLKIT_FIND(OpKernelConstruction_Failure);
  POOLKIT_FIND(OpKernelConstruction_GetAttrSize);
  POOLKIT_FIND(OpKernelConstruction_GetAttrBool);
  POOLKIT_FIND(OpKernelConstruction_GetAttrFloat);
  POOLKIT_FIND(OpKernelConstruction_GetAttrInt32);
  POOLKIT_FIND(OpKernelConstruction_GetAttrInt64List);
  POOLKIT_FIND(OpKernelConstruction_GetAttrString);
  POOLKIT_FIND(OpKernelContext_Failure);
  POOLKIT_FIND(GetInput);
  POOLKIT_FIND(ExpectedOutputDataType);
  POOLKIT_FIND(AllocateOutput);
#undef POOLKIT_FIND
}

}  // namespace poolkit::tensorflow
