// Drops, sorts and merges the axes of a window by their strides in memory.

#include "core/geometry/window_lowering.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace poolkit {
namespace {

// Merges `inner` into `outer` if the two behave as one axis in every tensor.
bool merge(LoweredAxis& outer, const LoweredAxis& inner, bool tap_order_matters) {
  const auto adjacent = [](int64_t outer_stride, int64_t inner_stride, int64_t extent) {
    return outer_stride == Wide{inner_stride} * extent;
  };
  const WindowAxis& a = outer.axis;
  const WindowAxis& b = inner.axis;
  if (!adjacent(outer.stride.x, inner.stride.x, b.input) ||
      !adjacent(outer.stride.dx, inner.stride.dx, b.input) ||
      !adjacent(outer.plane_stride, inner.plane_stride, b.input)) {
    return false;
  }
  const int64_t elements = a.input * b.input;
  if (a.untouched() && b.untouched() && adjacent(outer.stride.y, inner.stride.y, b.output) &&
      adjacent(outer.stride.indices, inner.stride.indices, b.output)) {
    outer = {
        {.input = elements, .output = elements}, inner.stride, inner.plane_stride, inner.dimension};
    return true;
  }
  if (a.is_global() && b.is_global() &&
      (!tap_order_matters || outer.dimension + 1 == inner.dimension)) {
    outer = {
        {.input = elements, .window = elements}, inner.stride, inner.plane_stride, inner.dimension};
    return true;
  }
  return false;
}

// Puts the spatial axes side by side in the tensor's own order, so that an index times one stride
// is an offset. Other axes stay inside them only if they lie inside all of them in memory.
void group_spatial_axes(LoweredAxes& lowered) {
  int inside = lowered.size();
  while (inside > 0 && !lowered[inside - 1].axis.spatial) --inside;
  LoweredAxes sorted;
  for (int i = 0; i < inside; ++i) sorted.push_back(lowered[i]);
  sorted.sort([](const LoweredAxis& a, const LoweredAxis& b) {
    return b.axis.spatial && (!a.axis.spatial || a.dimension < b.dimension);
  });
  std::copy(sorted.begin(), sorted.end(), lowered.begin());
}

LoweredAxes sorted_axes(const WindowGeometry& geometry, WindowKind kind,
                        const PerTensor<StrideArray>& strides) {
  const WindowAxes& axes = geometry.axes();
  StrideArray plane_strides{};
  if (kind == WindowKind::argmax || kind == WindowKind::indices_grad) {
    int64_t stride = 1;
    for (int dimension = axes.size() - 1; dimension >= 0; --dimension) {
      if (!axes[dimension].spatial) continue;
      plane_strides[dimension] = stride;
      stride *= std::max<int64_t>(axes[dimension].input, 1);
    }
  }

  const bool reads_x = kind != WindowKind::indices_grad && kind != WindowKind::average_grad;
  LoweredAxes lowered;
  for (const int i : memory_order(geometry.input_shape(), reads_x ? strides.x : strides.dx)) {
    WindowAxis axis = axes[i];
    // Resets arguments that have no effect, so that the axis is recognized as a simple one.
    if (axis.window == 1) axis.dilation = 1;
    if (axis.output <= 1) axis.stride = 1;
    if (axis.untouched() && axis.input == 1) continue;
    lowered.push_back({axis,
                       {strides.x[i], strides.dx[i], strides.y[i], strides.indices[i]},
                       plane_strides[i],
                       i});
  }
  if (lowered.empty()) lowered.push_back({});
  if (kind == WindowKind::indices_grad) group_spatial_axes(lowered);
  return lowered;
}

}  // namespace

LoweredAxes lower_axes(const WindowGeometry& geometry, const WindowDesc& desc,
                       const PerTensor<StrideArray>& strides) {
  LoweredAxes merged;
  for (const LoweredAxis& axis : sorted_axes(geometry, desc.kind, strides)) {
    if (merged.empty() || !merge(merged.back(), axis, desc.finds_argmax())) merged.push_back(axis);
  }
  return merged;
}

}  // namespace poolkit
