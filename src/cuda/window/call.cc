// Bounds the indices of a window call, and cuts a call into slices.

#include "cuda/window/call.h"

#include <algorithm>
#include <cstdlib>

#include "core/arithmetic.h"

namespace poolkit::cuda {

int64_t count_over(const LoweredAxes& axes, int64_t WindowAxis::* extent) {
  int64_t count = 1;
  for (const LoweredAxis& lowered : axes) count *= lowered.axis.*extent;
  return count;
}

int64_t WindowCall::largest_index() const {
  Wide largest = std::max(output_count(), desc.backward() ? input_count() : 0);
  PerTensor<Wide> max_offset;
  Wide position = 0;
  for (const auto& [axis, memory_stride, plane_stride, dimension, tap_stride] : axes) {
    const Wide last_element = std::max<int64_t>(axis.input - 1, 0);
    const Wide last_output = std::max<int64_t>(axis.output - 1, 0);
    max_offset.x += last_element * std::abs(memory_stride.x);
    max_offset.dx += last_element * std::abs(memory_stride.dx);
    max_offset.y += last_output * std::abs(memory_stride.y);
    max_offset.indices += last_output * std::abs(memory_stride.indices);
    position += last_element * plane_stride;
    if (axis.untouched()) continue;
    const Wide taps = axis.adaptive ? Wide{axis.input + 1} * (axis.output + 1)
                                    : Wide{axis.output} * axis.stride + axis.span() + axis.input +
                                          std::abs(axis.before) + std::abs(axis.after);
    largest = std::max(largest, taps);
  }
  // The margin is for loops that run a little past an end before they stop.
  const Wide bound =
      std::max({largest, max_offset.x, max_offset.dx, max_offset.y, max_offset.indices, position});
  return static_cast<int64_t>(std::min<Wide>(bound + bound / 16, INT64_MAX));
}

WindowCall WindowCall::slice(int axis, int64_t begin, int64_t count) const {
  WindowCall part = *this;
  part.axes[axis].axis.input = part.axes[axis].axis.output = count;
  const auto skip = [&](std::byte*& memory, int64_t stride, DType type) {
    if (memory != nullptr) memory += begin * stride * size_of(type);
  };
  skip(part.data.x, axes[axis].stride.x, dtype);
  skip(part.data.dx, axes[axis].stride.dx, dtype);
  skip(part.data.y, axes[axis].stride.y, y_dtype);
  skip(part.data.indices, axes[axis].stride.indices, index_dtype);
  return part;
}

int64_t max_elements(const WindowAxis& axis) {
  return std::min(axis.window,
                  axis.base_dilation > 1 ? axis.input : ceil_divide(axis.input, axis.dilation));
}

int64_t max_elements(std::span<const LoweredAxis> axes) {
  int64_t elements = 1;
  for (const LoweredAxis& lowered : axes) elements *= max_elements(lowered.axis);
  return elements;
}

SmallVector<int, kMaxRank> crossed_axes(const WindowCall& call) {
  SmallVector<int, kMaxRank> order;
  for (int i = 0; i < call.rank(); ++i) {
    if (!call.axes[i].axis.untouched()) order.push_back(i);
  }
  order.sort([&](int a, int b) { return call.axes[a].dimension < call.axes[b].dimension; });
  return order;
}

WindowCall with_positions(WindowCall call) {
  const auto order = crossed_axes(call);
  int64_t stride = 1;
  for (int i = order.size() - 1; i >= 0; --i) {
    call.axes[order[i]].plane_stride = stride;
    stride *= std::max<int64_t>(call.axes[order[i]].axis.input, 1);
  }
  return call;
}

Status for_each_slice(const WindowCall& call, const std::function<bool(const WindowCall&)>& fits,
                      const std::function<Status(const WindowCall&)>& body) {
  const LoweredAxis* cut =
      std::find_if(call.axes.begin(), call.axes.end(), [](const LoweredAxis& lowered) {
        return lowered.axis.untouched() && lowered.axis.input > 1 && lowered.plane_stride == 0;
      });
  if (cut == call.axes.end() || fits(call)) return body(call);
  // Cutting at a multiple of this keeps both halves as aligned as the whole.
  constexpr int64_t kGrain = 16;
  const auto axis = static_cast<int>(cut - call.axes.begin());
  const int64_t extent = cut->axis.input;
  const int64_t half = extent >= 2 * kGrain ? extent / (2 * kGrain) * kGrain : extent / 2;
  POOLKIT_RETURN_IF_ERROR(for_each_slice(call.slice(axis, 0, half), fits, body));
  return for_each_slice(call.slice(axis, half, extent - half), fits, body);
}

}  // namespace poolkit::cuda
