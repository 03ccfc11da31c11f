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
  const LoweredAxes lowered = lower_axes(geometry, job, steps);
  for (int i = 0; i < lowered.size(); ++i) {
    const WindowAxis& axis = lowered[i].axis;
    const Range padded{-axis.before, axis.before + axis.input + axis.after};
    axes.push_back({axis, job.count_padding ? padded : Range{0, axis.input}});
    input[i] = axis.input;
    output[i] = axis.output;
    step.x[i] = lowered[i].step.x;
    step.dx[i] = lowered[i].step.dx;
    step.y[i] = lowered[i].step.y;
    step.indices[i] = lowered[i].step.indices;
    position_step[i] = lowered[i].plane_step;
    tap_order.push_back(i);
  }
  if (!finds_winners()) return;

  tap_order.sort([&](int a, int b) { return lowered[a].dimension < lowered[b].dimension; });
  if (job.task == WindowTask::winners_grad_grad) position_step = step.dx;
  if (job.task == WindowTask::winners_grad) {
    // A short run of channels stays in, so that vectors can run on into the next cell.
    constexpr int64_t kShortRun = 15;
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
