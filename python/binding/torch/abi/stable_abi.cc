#include "torch/abi/stable_abi.h"

#include <new>
#include <string>

#include "torch/abi/symbols.h"
#include "torch/abi/tensor.h"

namespace poolkit::pytorch {
namespace {

Status find_stable_abi(void* library) {
  RequiredSymbols require(library);
  require("aoti_torch_get_numel", stable.get_numel);
  require("aoti_torch_get_dim", stable.get_dim);
  require("aoti_torch_get_sizes", stable.get_sizes);
  require("aoti_torch_get_strides", stable.get_strides);
  require("aoti_torch_get_dtype", stable.get_dtype);
  require("aoti_torch_get_device_type", stable.get_device_type);
  require("aoti_torch_get_device_index", stable.get_device_index);
  require("torch_get_const_data_ptr", stable.get_const_data_ptr);
  require("torch_get_mutable_data_ptr", stable.get_mutable_data_ptr);
  require("aoti_torch_empty_strided", stable.empty_strided);
  require("aoti_torch_new_uninitialized_tensor", stable.new_uninitialized_tensor);
  require("aoti_torch_new_tensor_handle", stable.new_tensor_handle);
  require("aoti_torch_delete_tensor_object", stable.delete_tensor_object);
  require("aoti_torch_grad_mode_is_enabled", stable.grad_mode_is_enabled);
  require("torch_new_list_reserve_size", stable.new_list_reserve_size);
  require("torch_list_push_back", stable.list_push_back);
  require("torch_list_size", stable.list_size);
  require("torch_list_get_item", stable.list_get_item);
  require("torch_delete_list", stable.delete_list);
  require("torch_call_dispatcher", stable.call_dispatcher);
  require("aoti_torch_library_init_impl", stable.library_init_impl);
  require("torch_library_impl", stable.library_impl);
  require("aoti_torch_delete_library_object", stable.delete_library_object);
  find(library, "torch_delete_stable_ivalue", stable.delete_stable_ivalue);
  find(library, "aoti_torch_get_current_cuda_stream", stable.get_current_cuda_stream);

  const auto constant = [&](const std::string& name) {
    int32_t (*get)() = nullptr;
    require("aoti_torch_" + name, get);
    return get != nullptr ? get() : -1;
  };
  stable.cpu = constant("device_type_cpu");
  stable.cuda = constant("device_type_cuda");
  // Up to here, PyTorch has NumPy's names.
  for (size_t index = 0; index < stable.dtypes.size(); ++index) {
    const auto dtype = static_cast<DType>(index);
    stable.dtypes[index] = constant("dtype_" + std::string(name_of(dtype)));
  }
  if (!require.status().ok()) return require.status();

  Tensor* undefined = nullptr;
  if (stable.new_uninitialized_tensor(&undefined) != 0) throw std::bad_alloc();
  stable.undefined = undefined->impl();
  stable.delete_tensor_object(undefined);
  return {};
}

}  // namespace

Status connect_stable_abi(void* library) {
  static const Status status = find_stable_abi(library);
  return status;
}

Result<void*> current_stream(Device device) {
  void* stream = nullptr;
  if (stable.get_current_cuda_stream == nullptr ||
      stable.get_current_cuda_stream(device.index, &stream) != 0) {
    return Status(StatusCode::device_error,
                  "PyTorch gives no current stream for " + to_string(device));
  }
  return stream;
}

}  // namespace poolkit::pytorch
