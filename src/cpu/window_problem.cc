#include "cpu/window_problem.h"

#include <cstdlib>

namespace poolkit::cpu {
namespace {

struct Draft {
  WindowAxis axis;
  PerTensor<int64_t> step;
  int64_t plane_step = 0;
  int dimension = 0;
};
using Drafts = SmallVector<Draft, kMaxRank>;

bool is_global(const WindowAxis& axis) {
  return axis.output == 1 && axis.before == 0 && axis.window == axis.input && axis.dilation == 1;
}

// Merges `inner` into `outer` if the two behave as one axis in every tensor.
bool merge(Draft& outer, const Draft& inner, bool tap_order_matters) {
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
  if (is_global(a) && is_global(b) &&
      (!tap_order_matters || outer.dimension + 1 == inner.dimension)) {
    outer = {{.input = cells, .window = cells}, inner.step, inner.plane_step, inner.dimension};
    return true;
  }
  return false;
}

// Puts the spatial axes side by side in the tensor's own order, so that an index times one step
// is an offset. Other axes stay inside them only if they lie inside all of them in memory.
void gather_plane(Drafts& drafts) {
  int inside = drafts.size();
  while (inside > 0 && !drafts[inside - 1].axis.spatial) --inside;
  Drafts sorted;
  for (int i = 0; i < inside; ++i) sorted.push_back(drafts[i]);
  sorted.sort([](const Draft& a, const Draft& b) {
    return b.axis.spatial && (!a.axis.spatial || a.dimension < b.dimension);
  });
  std::copy(sorted.begin(), sorted.end(), drafts.begin());
}

Drafts sorted_drafts(const WindowGeometry& geometry, WindowTask task,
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
  Drafts drafts;
  for (const int i : memory_order(geometry.input_shape(), reads_x ? steps.x : steps.dx)) {
    WindowAxis axis = axes[i];
    // Arguments that cannot matter must not hide a simple axis.
    if (axis.window == 1) axis.dilation = 1;
    if (axis.output <= 1) axis.stride = 1;
    if (axis.untouched() && axis.input == 1) continue;
    drafts.push_back(
        {axis, {steps.x[i], steps.dx[i], steps.y[i], steps.indices[i]}, plane_steps[i], i});
  }
  if (drafts.empty()) drafts.push_back({});
  if (task == WindowTask::indices_grad) gather_plane(drafts);
  return drafts;
}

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

Axis::Axis(const WindowAxis& axis, Range counted_cells)
    : WindowAxis(axis),
      counted(counted_cells),
      interior(range_between(std::max<int64_t>(ceil_divide(before, stride), 0),
                             std::min(floor_divide(input + before - span(), stride) + 1, output))) {
  if (adaptive) interior = {};
}

Axis::Axis(int64_t extent) : Axis({.input = extent, .output = extent}, {0, extent}) {}

Axis Axis::trimmed() const {
  const Range useful =
      range_between(std::max<int64_t>(ceil_divide(-cell(output - 1, 0), dilation), 0),
                    std::min(ceil_divide(input + before, dilation), window));
  WindowAxis axis = *this;
  axis.window = useful.count;
  axis.before -= useful.begin * dilation;
  if (axis.window <= 1) axis.dilation = 1;
  return {axis, counted};
}

Axis Axis::restricted(Range cells) const {
  WindowAxis axis = *this;
  axis.input = cells.count;
  axis.before += cells.begin;
  return {axis, {counted.begin - cells.begin, counted.count}};
}

WindowProblem::WindowProblem(const WindowGeometry& geometry, const WindowJob& window_job,
                             const PerTensor<Steps>& steps)
    : job(window_job), dtype(geometry.dtype()) {
  Drafts drafts;
  for (const Draft& draft : sorted_drafts(geometry, job.task, steps)) {
    if (drafts.empty() || !merge(drafts.back(), draft, finds_winners())) drafts.push_back(draft);
  }

  for (int i = 0; i < drafts.size(); ++i) {
    const WindowAxis& axis = drafts[i].axis;
    const Range padded{-axis.before, axis.before + axis.input + axis.after};
    axes.push_back({axis, job.count_padding ? padded : Range{0, axis.input}});
    input[i] = axis.input;
    output[i] = axis.output;
    step.x[i] = drafts[i].step.x;
    step.dx[i] = drafts[i].step.dx;
    step.y[i] = drafts[i].step.y;
    step.indices[i] = drafts[i].step.indices;
    position_step[i] = drafts[i].plane_step;
    tap_order.push_back(i);
  }
  if (!finds_winners()) return;

  tap_order.sort([&](int a, int b) { return drafts[a].dimension < drafts[b].dimension; });
  if (job.task == WindowTask::winners_grad_grad) position_step = step.dx;
  if (job.task == WindowTask::winners_grad) {
    // A short run of channels stays in, so that vectors can run on into the next cell.
    constexpr int64_t kShortRun = 64;
    int counted = rank();
    while (counted > 1 && axes[counted - 1].untouched()) --counted;
    position_step = dense_steps(rank(), input);
    if (position_step[counted - 1] > kShortRun) position_step = dense_steps(counted, input);
  }
  for (int i = 0; i < rank(); ++i) {
    if (position_step[i] < 0) position_origin -= position_step[i] * (input[i] - 1);
  }
}

Box WindowProblem::cells_under(const Box& outputs) const {
  return map_box(axes, outputs, &Axis::cells_under);
}

Box WindowProblem::outputs_over(const Box& cells) const {
  return map_box(axes, cells, &Axis::real_outputs_over);
}

}  // namespace poolkit::cpu
