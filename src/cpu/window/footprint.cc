#include "cpu/window/footprint.h"

#include <algorithm>
#include <cmath>

namespace poolkit::cpu {
namespace {

// Whether the windows pass over so many lines of x that fetching all would be slower.
bool skips_much(const WindowProblem& problem) {
  double read = 1;
  for (int i = 0; i < problem.rank(); ++i) {
    const Axis& axis = problem.axes[i];
    const double gap = real(axis.stride) * std::abs(real(problem.step.x[i]));
    if (gap * size_of(problem.dtype) > kCacheLine && axis.input > 0)
      read *= std::min(real(axis.output) * real(axis.most_cells()) / real(axis.input), 1.0);
  }
  return read < 0.7;
}

}  // namespace

void add_footprint(const WindowProblem& problem, const PerTensor<Place>& tensors, const Box& tile,
                   const Box& outputs, Footprint& footprint) {
  const int rank = problem.rank();
  const WindowTask task = problem.job.task;
  const auto add = [&](const Box& box, const Place& tensor, const Index& step) {
    if (volume(rank, box.count) > 0) footprint.add(rank, box, {tensor, step});
  };
  if (volume(rank, outputs.count) > 0) {
    const bool reads_x = task != WindowTask::average_grad && task != WindowTask::indices_grad;
    if (reads_x && !skips_much(problem))
      add(problem.cells_under(outputs), tensors.x, problem.step.x);
    add(outputs, tensors.y, problem.step.y);
    if (task == WindowTask::winners || task == WindowTask::indices_grad)
      add(outputs, tensors.indices, problem.step.indices);
  }
  if (problem.gathers_dx() || task == WindowTask::winners_grad || task == WindowTask::indices_grad)
    add(tile, tensors.dx, problem.step.dx);
}

}  // namespace poolkit::cpu
