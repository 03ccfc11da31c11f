// Tensors that own their memory, on any device.

#include "poolkit/tensor.h"

#include <cstdlib>

#include "core/errors.h"
#include "core/memory.h"
#include "core/shape.h"
#include "cuda/runtime/memory.h"
#include "ops/device.h"

namespace poolkit {

Result<Tensor> Tensor::allocate(DType dtype, const Shape& shape) {
  return allocate(dtype, shape, Device::cpu());
}

Result<Tensor> Tensor::allocate(DType dtype, const Shape& shape, Device device) {
  return guarded({},
                 [&] { return allocate_like(dtype, shape, {.shape = shape, .device = device}); });
}

Result<Tensor> Tensor::allocate_like(DType dtype, const Shape& shape,
                                     const ConstTensorView& model) {
  return guarded({}, [&]() -> Result<Tensor> {
    POOLKIT_RETURN_IF_ERROR(check_shape("shape", shape, dtype));
    POOLKIT_RETURN_IF_ERROR(check_device_name("device", model.device));
    auto strides = dense_strides_like(shape, model);
    if (!strides.ok()) return strides.status();
    TensorView view{nullptr, dtype, shape, std::move(strides).value(), model.device};
    const size_t bytes = element_count(shape) * size_of(dtype);
    // If `shared_ptr` cannot allocate its count, it frees the memory before it throws.
    if (view.device.is_cpu()) {
      void* memory = allocate_memory(bytes).release();
      if (memory == nullptr) return out_of_memory();
      view.data = memory;
      view.owner = std::shared_ptr<void>(memory, [](void* data) { free_memory(data); });
    } else {
      const int index = view.device.index;
      const Result<void*> memory = cuda::allocate(index, bytes);
      if (!memory.ok()) return memory.status();
      view.data = *memory;
      view.owner =
          std::shared_ptr<void>(*memory, [index](void* data) { cuda::release(index, data); });
    }
    return Tensor(std::move(view));
  });
}

Result<Tensor> Tensor::copy_of(const ConstTensorView& source, Device device, void* stream) {
  return guarded("copy_of", [&]() -> Result<Tensor> {
    POOLKIT_RETURN_IF_ERROR(check_pointee("source", source.data.pointee(), source.dtype));
    ConstTensorView model = source;
    model.device = device;
    auto copy = allocate_like(source.dtype, source.shape, model);
    if (!copy.ok()) return copy;
    if (strides_of(source.shape, source.strides) != strides_of(source.shape, copy->strides())) {
      return unsupported({"source"}, "must be dense but has strides " + list_text(source.strides));
    }
    POOLKIT_RETURN_IF_ERROR(copy_bytes(copy->data(), device, source.data, source.device,
                                       copy->size() * size_of(source.dtype), stream));
    return copy;
  });
}

Result<Tensor> Tensor::reshaped(const Shape& shape) && {
  return guarded("reshaped", [&]() -> Result<Tensor> {
    POOLKIT_RETURN_IF_ERROR(check_shape("shape", shape, dtype()));
    if (element_count(shape) != size()) {
      return invalid({"shape"}, "must have " + std::to_string(size()) + " elements but is " +
                                    list_text(shape));
    }
    if (size() > 0 && strides_of(view_.shape, view_.strides) != strides_of(view_.shape, {})) {
      return unsupported({"tensor"}, "must be row-major but has strides " + list_text(strides()));
    }
    auto strides = dense_strides_like(shape, {.shape = shape});
    if (!strides.ok()) return strides.status();
    // The owner moves last, so that this tensor is intact if copying the shape fails.
    return Tensor(
        {view_.data, dtype(), shape, std::move(strides).value(), device(), std::move(view_.owner)});
  });
}

int64_t Tensor::size() const { return element_count(view_.shape); }

}  // namespace poolkit
