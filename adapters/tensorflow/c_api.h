// The part of TensorFlow's C kernel API that the adapter calls. It is declared here and looked up
// in the running process, so that building needs no TensorFlow.
#pragma once

#include <cstddef>
#include <cstdint>

namespace poolkit::tensorflow {

struct TF_KernelBuilder;
struct TF_OpKernelConstruction;
struct TF_OpKernelContext;
struct TF_Status;
struct TF_Tensor;

/// TF_Code. Any other value is passed on as it came.
enum class Code : int {
  ok = 0,
  invalid_argument = 3,
  resource_exhausted = 8,
  out_of_range = 11,
  unimplemented = 12,
  internal = 13,
};

/// TF_DataType.
enum class Type : int {
  float32 = 1,
  float64 = 2,
  int32 = 3,
  uint8 = 4,
  int16 = 5,
  int8 = 6,
  complex64 = 8,
  int64 = 9,
  boolean = 10,
  qint8 = 11,
  bfloat16 = 14,
  uint16 = 17,
  complex128 = 18,
  float16 = 19,
  uint32 = 22,
  uint64 = 23,
};

/// Each member is the function whose name has "TF_" in front.
struct Functions {
  TF_Status* (*NewStatus)();
  void (*DeleteStatus)(TF_Status*);
  void (*SetStatus)(TF_Status*, Code, const char* message);
  Code (*GetCode)(const TF_Status*);
  const char* (*Message)(const TF_Status*);

  void (*DeleteTensor)(TF_Tensor*);
  Type (*TensorType)(const TF_Tensor*);
  int (*NumDims)(const TF_Tensor*);
  int64_t (*Dim)(const TF_Tensor*, int axis);
  void* (*TensorData)(const TF_Tensor*);

  TF_KernelBuilder* (*NewKernelBuilder)(const char* op, const char* device,
                                        void* (*create)(TF_OpKernelConstruction*),
                                        void (*compute)(void*, TF_OpKernelContext*),
                                        void (*destroy)(void*));
  void (*DeleteKernelBuilder)(TF_KernelBuilder*);
  void (*KernelBuilder_TypeConstraint)(TF_KernelBuilder*, const char* name, Type, TF_Status*);
  void (*KernelBuilder_Priority)(TF_KernelBuilder*, int32_t);
  void (*KernelBuilder_Label)(TF_KernelBuilder*, const char*);
  void (*RegisterKernelBuilder)(const char* kernel, TF_KernelBuilder*, TF_Status*);

  void (*OpKernelConstruction_Failure)(TF_OpKernelConstruction*, TF_Status*);
  void (*OpKernelConstruction_GetAttrSize)(TF_OpKernelConstruction*, const char* name,
                                           int32_t* items, int32_t* bytes, TF_Status*);
  void (*OpKernelConstruction_GetAttrBool)(TF_OpKernelConstruction*, const char* name,
                                           unsigned char*, TF_Status*);
  void (*OpKernelConstruction_GetAttrFloat)(TF_OpKernelConstruction*, const char* name, float*,
                                            TF_Status*);
  void (*OpKernelConstruction_GetAttrInt32)(TF_OpKernelConstruction*, const char* name, int32_t*,
                                            TF_Status*);
  void (*OpKernelConstruction_GetAttrInt64List)(TF_OpKernelConstruction*, const char* name,
                                                int64_t*, int items, TF_Status*);
  void (*OpKernelConstruction_GetAttrString)(TF_OpKernelConstruction*, const char* name, char*,
                                             size_t bytes, TF_Status*);

  void (*OpKernelContext_Failure)(TF_OpKernelContext*, TF_Status*);
  void (*GetInput)(TF_OpKernelContext*, int index, TF_Tensor**, TF_Status*);
  Type (*ExpectedOutputDataType)(TF_OpKernelContext*, int index);
  TF_Tensor* (*AllocateOutput)(TF_OpKernelContext*, int index, Type, const int64_t* extents,
                               int rank, size_t bytes, TF_Status*);
};

/// Valid once `find_functions` has returned.
const Functions& tf();

/// Fills `tf()` from a handle of `dlopen`. Throws a `Refusal` that names a missing function.
void find_functions(void* library);

}  // namespace poolkit::tensorflow
