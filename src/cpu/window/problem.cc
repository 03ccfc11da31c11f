#include "cpu/window/problem.h"

#include "core/geometry/window_lowering.h"

namespace poolkit::cpu {
namespace {

Box map_box(const Axes& axes, const Box& box, Range (Axis::*map)(Range) const) {
  Box result;
  for (int i = 0; i < axes.size(); ++i) {
    const Range range = (axes[i].*map)({box.begin[i], box.count[i]});
    result.begin[i] = range.begin;
    result.count[i] = range.count;
  }
  return result;
}

}  // namespace

Axis::Axis(const WindowAxis& axis, Range counted_elements)
    : WindowAxis(axis),
      counted(counted_elements),
      interior(range_between(std::max<int64_t>(ceil_divide(before, stride), 0),
                             std::min(floor_divide(input + before - span(), stride) + 1, output))) {
  if (adaptive) interior = {};
}

Axis::Axis(int64_t extent) : Axis({.input = extent, .output = extent}, {0, extent}) {}

Axis Axis::trimmed() const {
  const Range useful =
      range_between(std::max<int64_t>(ceil_divide(-element(output - 1, 0), dilation), 0),
                    std::min(ceil_divide(input + before, dilation), window));
  WindowAxis axis = *this;
  axis.window = useful.count;
  axis.before -= useful.begin * dilation;
  if (axis.window <= 1) axis.dilation = 1;
  return {axis, counted};
}

Axis Axis::restricted(Range elements) const {
  WindowAxis axis = *this;
  axis.input = elements.count;
  axis.before += elements.begin;
  return {axis, {counted.begin - elements.begin, counted.count}};
}

WindowProblem::WindowProblem(const WindowGeometry& geometry, const WindowDesc& window_desc,
                             const PerTensor<StrideArray>& strides)
    : desc(window_desc), dtype(geometry.dtype()) {
  const LoweredAxes lowered = lower_axes(geometry, desc, strides);
  for (int i = 0; i < lowered.size(); ++i) {
    const WindowAxis& axis = lowered[i].axis;
    const Range padded{-axis.before, axis.before + axis.input + axis.after};
    axes.push_back({axis, desc.count_padding ? padded : Range{0, axis.input}});
    input[i] = axis.input;
    output[i] = axis.output;
    stride.x[i] = lowered[i].stride.x;
    stride.dx[i] = lowered[i].stride.dx;
    stride.y[i] = lowered[i].stride.y;
    stride.indices[i] = lowered[i].stride.indices;
    position_stride[i] = desc.compact ? lowered[i].tap_stride : lowered[i].plane_stride;
    tap_order.push_back(i);
  }
  if (!finds_argmax()) return;

  tap_order.sort([&](int a, int b) { return lowered[a].dimension < lowered[b].dimension; });
  if (desc.kind == WindowKind::argmax_grad_grad) position_stride = stride.dx;
  if (desc.kind == WindowKind::argmax_grad) {
    // A short run of channels stays in, so that vectors can run on into the next element.
    constexpr int64_t kMaxShortChannels = 15;
    int counted = rank();
    while (counted > 1 && axes[counted - 1].untouched()) --counted;
    position_stride = dense_strides(rank(), input);
    if (position_stride[counted - 1] > kMaxShortChannels)
      position_stride = dense_strides(counted, input);
  }
  for (int i = 0; i < rank(); ++i) {
    if (position_stride[i] < 0) position_origin -= position_stride[i] * (input[i] - 1);
  }
}

Box WindowProblem::elements_under(const Box& outputs) const {
  return map_box(axes, outputs, &Axis::elements_under);
}

Box WindowProblem::outputs_over(const Box& elements) const {
  return map_box(axes, elements, &Axis::real_outputs_over);
}

}  // namespace poolkit::cpu
