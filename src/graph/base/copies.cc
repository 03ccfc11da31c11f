#include "graph/base/copies.h"

#include "core/errors.h"
#include "core/shape.h"
#include "ops/device.h"
#include "ops/elements.h"
#include "ops/operands.h"

namespace poolkit::graph {
namespace {

bool is_row_major(const ConstTensorView& tensor) {
  return tensor.strides.empty() ||
         strides_of(tensor.shape, tensor.strides) == row_major_strides(tensor.shape);
}

}  // namespace

Status check_tensor(std::string_view argument, const ConstTensorView& tensor, void* stream) {
  POOLKIT_RETURN_IF_ERROR(check_shape(argument, tensor.shape, tensor.dtype));
  Parameters parameters;
  parameters.push_back({argument, &tensor.shape, tensor.dtype, Parameter::Kind::bits});
  Operands operands;
  POOLKIT_RETURN_IF_ERROR(bind_inputs(parameters, {&tensor, 1}, operands));
  if (tensor.device.is_cpu()) return {};
  return cuda::use_stream(tensor.device.index, stream, [&](const cuda::Context& context) {
    return check_addresses(context, operands);
  });
}

bool is_dense_and_aligned(const ConstTensorView& tensor) {
  return is_row_major(tensor) &&
         reinterpret_cast<uintptr_t>(tensor.data.get()) % size_of(tensor.dtype) == 0;
}

Status copy_to_dense(const ConstTensorView& source, void* target, Device device,
                     const RunOptions& options) {
  const int size = size_of(source.dtype);
  if (source.device == device) {
    const StrideArray from = strides_of(source.shape, source.strides);
    const StrideArray to = row_major_strides(source.shape);
    CopyLoops loops;
    for (size_t axis = 0; axis < source.shape.size(); ++axis) {
      loops.push_back({source.shape[axis], from[axis], to[axis]});
    }
    return copy_elements(loops, size, source.data, target, device, options);
  }
  const auto send = [&](const void* data) {
    return copy_bytes(target, device, data, source.device, element_count(source.shape) * size,
                      options.stream);
  };
  if (is_row_major(source)) return send(source.data);
  const auto staged = dense_copy(source, source.device, options);
  return staged.ok() ? send(staged->data()) : staged.status();
}

Result<Tensor> dense_copy(const ConstTensorView& source, Device device, const RunOptions& options) {
  auto copy = Tensor::allocate(source.dtype, source.shape, device);
  if (copy.ok()) POOLKIT_RETURN_IF_ERROR(copy_to_dense(source, copy->data(), device, options));
  return copy;
}

Result<Tensor> checked_host_copy(std::string_view argument, const ConstTensorView& tensor) {
  if (!tensor.device.is_cpu()) {
    return invalid({std::string(argument)}, "must be on cpu but is on " + to_string(tensor.device));
  }
  POOLKIT_RETURN_IF_ERROR(check_tensor(argument, tensor, nullptr));
  return dense_copy(tensor, Device::cpu(), {});
}

Kernel copy_kernel(const CopyLoops& loops, int64_t source_offset) {
  return {"copy", [loops, source_offset](NodeCall& call) -> Status {
            const auto target = call.output();
            if (!target.ok() || element_count(target->shape) == 0) return target.status();
            const int size = size_of(target->dtype);
            const auto* source = static_cast<const std::byte*>(call.inputs()[0].data);
            return copy_elements(loops, size, source + source_offset * size, target->data,
                                 call.device(), call.options());
          }};
}

}  // namespace poolkit::graph
