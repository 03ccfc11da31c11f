#include "ops/bounds_check.h"

#include <string>

#include "core/errors.h"
#include "core/threads/interrupt.h"
#include "cpu/base/stop.h"
#include "cuda/engines.h"

namespace poolkit {

Status out_of_range_error(const Operand& indices, int64_t number, int64_t value, int64_t lowest,
                          int64_t end) {
  Shape at = *indices.parameter.shape;
  for (auto axis = std::ssize(at) - 1; axis >= 0; --axis) {
    const int64_t extent = std::exchange(at[axis], number % at[axis]);
    number /= extent;
  }
  const std::string range = indices.dtype == DType::uint8
                                ? "[0, " + std::to_string(end) + ") of the window's taps, or " +
                                      std::to_string(kNoTap) + ","
                                : "[" + std::to_string(lowest) + ", " + std::to_string(end) + ")";
  return invalid({std::string(indices.parameter.name), {}, value},
                 (at.empty() ? "" : "at " + list_text(at) + " ") + "must be in the range " + range);
}

Status report_out_of_range(const Operand& indices, int64_t lowest, int64_t end) {
  const Shape& shape = *indices.parameter.shape;
  Shape at(shape.size());
  cpu::StopPoller poller;
  for (int64_t number = 0, count = element_count(shape); number < count; ++number) {
    if (poller.stops_after(1)) return check_interrupt();
    int64_t offset = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) offset += at[axis] * indices.strides[axis];
    if (const int64_t index = index_at(indices, offset); index < lowest || index >= end) {
      return out_of_range_error(indices, number, index, lowest, end);
    }
    for (auto axis = std::ssize(shape) - 1; axis >= 0 && ++at[axis] == shape[axis]; --axis)
      at[axis] = 0;
  }
  return invalid({std::string(indices.parameter.name)}, "changed while the op ran");
}

Status check_bounds(const Result<cpu::BoundsCheck>& result, bool check, const Operand& indices,
                    int64_t lowest, int64_t end) {
  if (!result.ok()) return result.status();
  if (!check || *result == cpu::BoundsCheck::in_range) return {};
  return report_out_of_range(indices, lowest, end);
}

Status check_bounds(const cuda::Context& context, bool check, const Operand& indices,
                    int64_t lowest, int64_t end) {
  if (!check) return {};
  const auto found = cuda::find_out_of_range(context, *indices.parameter.shape,
                                             strided_data(indices), lowest, end);
  if (!found.ok()) return found.status();
  if (!found->has_value()) return {};
  return out_of_range_error(indices, (*found)->number, (*found)->value, lowest, end);
}

}  // namespace poolkit
