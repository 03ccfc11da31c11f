// Drops, sorts and merges the axes of a window by their strides in memory.

#include "core/geometry/window_lowering.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace poolkit {
namespace {

bool numbers_taps(const WindowDesc& desc) { return desc.finds_argmax() || desc.compact; }

bool has_plane_indices(const WindowDesc& desc) {
  return !desc.compact &&
         (desc.kind == WindowKind::argmax || desc.kind == WindowKind::indices_grad);
}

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
  const auto merge_as = [&](const WindowAxis& merged) {
    outer = inner;
    outer.axis = merged;
    return true;
  };
  if (a.untouched() && b.untouched() && adjacent(outer.stride.y, inner.stride.y, b.output) &&
      adjacent(outer.stride.indices, inner.stride.indices, b.output)) {
    return merge_as({.input = elements, .output = elements});
  }
  if (a.is_global() && b.is_global() &&
      (!tap_order_matters || outer.dimension + 1 == inner.dimension)) {
    return merge_as({.input = elements, .window = elements});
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

LoweredAxes sorted_axes(const WindowGeometry& geometry, const WindowDesc& desc,
                        const PerTensor<StrideArray>& strides) {
  const WindowAxes& axes = geometry.axes();
  StrideArray plane_strides{};
  if (has_plane_indices(desc)) {
    int64_t stride = 1;
    for (int dimension = axes.size() - 1; dimension >= 0; --dimension) {
      if (!axes[dimension].spatial) continue;
      plane_strides[dimension] = stride;
      stride *= std::max<int64_t>(axes[dimension].input, 1);
    }
  }

  const bool reads_x =
      desc.kind != WindowKind::indices_grad && desc.kind != WindowKind::average_grad;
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
                       i,
                       numbers_taps(desc) ? geometry.tap_count(i + 1) : 0});
  }
  if (lowered.empty()) lowered.push_back({});
  if (desc.kind == WindowKind::indices_grad && !desc.compact) group_spatial_axes(lowered);
  return lowered;
}

}  // namespace

LoweredAxes lower_axes(const WindowGeometry& geometry, const WindowDesc& desc,
                       const PerTensor<StrideArray>& strides) {
  LoweredAxes merged;
  for (const LoweredAxis& axis : sorted_axes(geometry, desc, strides)) {
    if (merged.empty() || !merge(merged.back(), axis, numbers_taps(desc))) merged.push_back(axis);
  }
  return merged;
}

}  // namespace poolkit
