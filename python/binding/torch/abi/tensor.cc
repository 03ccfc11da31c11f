#include "torch/abi/tensor.h"

#include <algorithm>
#include <bit>
#include <new>

namespace poolkit::pytorch {

Tensor Tensor::allocate(const Operand& operand) {
  const auto& [shape, strides, dtype, device] = operand;
  const int32_t code = stable.dtypes[static_cast<size_t>(dtype)];
  Tensor* handle = nullptr;
  const int32_t error = stable.empty_strided(std::ssize(shape), shape.begin(), strides.begin(),
                                             code, device.is_cpu() ? stable.cpu : stable.cuda,
                                             device.is_cpu() ? -1 : device.index, &handle);
  return error == 0 ? unbox(std::bit_cast<StableValue>(handle)) : Tensor();
}

Tensor Tensor::unbox(StableValue value) {
  auto* handle = std::bit_cast<Tensor*>(value);
  Tensor tensor = std::move(*handle);
  stable.delete_tensor_object(handle);
  return tensor;
}

StableValue Tensor::box() const {
  Tensor* handle = nullptr;
  if (stable.new_tensor_handle(this, &handle) != 0) throw std::bad_alloc();
  return std::bit_cast<StableValue>(handle);
}

// The C ABI drops a reference only with a handle that it has made.
void Tensor::drop() noexcept {
  Tensor* handle = nullptr;
  if (stable.new_uninitialized_tensor(&handle) != 0) return;
  std::swap(impl_, handle->impl_);
  stable.delete_tensor_object(handle);
}

int64_t Tensor::size() const {
  int64_t count = 0;
  stable.get_numel(this, &count);
  return count;
}

std::optional<DType> Tensor::dtype() const {
  int32_t code = -1;
  stable.get_dtype(this, &code);
  const auto found = std::ranges::find(stable.dtypes, code);
  if (found == stable.dtypes.end()) return std::nullopt;
  return static_cast<DType>(found - stable.dtypes.begin());
}

std::optional<Operand> Tensor::operand() const {
  int64_t rank = 0;
  const int64_t* shape = nullptr;
  const int64_t* strides = nullptr;
  int32_t device_type = -1;
  const std::optional<DType> type = dtype();
  if (!type || stable.get_dim(this, &rank) != 0 || stable.get_sizes(this, &shape) != 0 ||
      stable.get_strides(this, &strides) != 0 || stable.get_device_type(this, &device_type) != 0) {
    return std::nullopt;
  }
  Operand operand{IntList(shape, rank), IntList(strides, rank), *type, Device::cpu()};
  if (device_type == stable.cpu) return operand;
  operand.device = Device::cuda();
  if (device_type != stable.cuda || stable.get_device_index(this, &operand.device.index) != 0) {
    return std::nullopt;
  }
  return operand;
}

const void* Tensor::data() const {
  const void* address = nullptr;
  stable.get_const_data_ptr(this, &address);
  return address;
}

void* Tensor::mutable_data() const {
  void* address = nullptr;
  stable.get_mutable_data_ptr(this, &address);
  return address;
}

bool Tensor::is_aligned() const {
  // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the caller has its `operand`.
  return (reinterpret_cast<uintptr_t>(data()) & (size_of(*dtype()) - 1)) == 0;
}

}  // namespace poolkit::pytorch
