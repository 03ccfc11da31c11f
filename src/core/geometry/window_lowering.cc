#include "core/geometry/window_lowering.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace poolkit {
namespace {

// Merges `inner` into `outer` if the two behave as one axis in every tensor.
bool merge(LoweredAxis& outer, const LoweredAxis& inner, bool tap_order_matters) {
  const auto adjacent = [](int64_t outer_step, int64_t inner_step, int64_t extent) {
    return outer_step == Wide{inner_step} * extent;
  };
  const WindowAxis& a = outer.axis;
  const WindowAxis& b = inner.axis;
  if (!adjacent(outer.step.x, inner.step.x, b.input) ||
      !adjacent(outer.step.dx, inner.step.dx, b.input) ||
      !adjacent(outer.plane_step, inner.plane_step, b.input)) {
    return false;
  }
  const int64_t cells = a.input * b.input;
  if (a.untouched() && b.untouched() && adjacent(outer.step.y, inner.step.y, b.output) &&
      adjacent(outer.step.indices, inner.step.indices, b.output)) {
    outer = {{.input = cells, .output = cells}, inner.step, inner.plane_step, inner.dimension};
    return true;
  }
  if (a.is_global() && b.is_global() &&
      (!tap_order_matters || outer.dimension + 1 == inner.dimension)) {
    outer = {{.input = cells, .window = cells}, inner.step, inner.plane_step, inner.dimension};
    return true;
  }
  return false;
}

// Puts the spatial axes side by side in the tensor's own order, so that an index times one step
// is an offset. Other axes stay inside them only if they lie inside all of them in memory.
void gather_plane(LoweredAxes& lowered) {
  int inside = lowered.size();
  while (inside > 0 && !lowered[inside - 1].axis.spatial) --inside;
  LoweredAxes sorted;
  for (int i = 0; i < inside; ++i) sorted.push_back(lowered[i]);
  sorted.sort([](const LoweredAxis& a, const LoweredAxis& b) {
    return b.axis.spatial && (!a.axis.spatial || a.dimension < b.dimension);
  });
  std::copy(sorted.begin(), sorted.end(), lowered.begin());
}

LoweredAxes sorted_axes(const WindowGeometry& geometry, WindowTask task,
                        const PerTensor<Steps>& steps) {
  const WindowAxes& axes = geometry.axes();
  Steps plane_steps{};
  if (task == WindowTask::winners || task == WindowTask::indices_grad) {
    int64_t step = 1;
    for (int dimension = axes.size() - 1; dimension >= 0; --dimension) {
      if (!axes[dimension].spatial) continue;
      plane_steps[dimension] = step;
      step *= std::max<int64_t>(axes[dimension].input, 1);
    }
  }

  const bool reads_x = task != WindowTask::indices_grad && task != WindowTask::average_grad;
  LoweredAxes lowered;
  for (const int i : memory_order(geometry.input_shape(), reads_x ? steps.x : steps.dx)) {
    WindowAxis axis = axes[i];
    // Arguments that cannot matter must not hide a simple axis.
    if (axis.window == 1) axis.dilation = 1;
    if (axis.output <= 1) axis.stride = 1;
    if (axis.untouched() && axis.input == 1) continue;
    lowered.push_back(
        {axis, {steps.x[i], steps.dx[i], steps.y[i], steps.indices[i]}, plane_steps[i], i});
  }
  if (lowered.empty()) lowered.push_back({});
  if (task == WindowTask::indices_grad) gather_plane(lowered);
  return lowered;
}

}  // namespace

LoweredAxes lower_axes(const WindowGeometry& geometry, const WindowJob& job,
                       const PerTensor<Steps>& steps) {
  LoweredAxes merged;
  for (const LoweredAxis& axis : sorted_axes(geometry, job.task, steps)) {
    if (merged.empty() || !merge(merged.back(), axis, job.finds_winners())) merged.push_back(axis);
  }
  return merged;
}

}  // namespace poolkit
