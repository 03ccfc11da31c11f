#include "cpu/window.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "cpu/scratch.h"
#include "cpu/window_scatter.h"
#include "cpu/window_winners.h"

namespace poolkit::cpu {
namespace {

// Only a gradient gets here like this: its dy is empty, and its dx is not.
bool has_no_windows(const WindowProblem& problem) {
  return volume(problem.rank(), problem.output) == 0;
}

// Runs a kernel whose tiles write straight into the caller's tensors.
Status run_in_place(const WindowProblem& problem, const WindowKernel& kernel,
                    const Schedule& schedule, const PerTensor<Place>& tensors, Executor& executor) {
  const int rank = problem.rank();
  const bool backward = problem.job.task == WindowTask::average_grad;
  const Grid y{tensors.y, problem.step.y};
  const Grid source = backward ? y : Grid{tensors.x, problem.step.x};
  const Grid target = backward ? Grid{tensors.dx, problem.step.dx} : y;
  const Grid indices{tensors.indices, problem.step.indices};
  const Tiling tiling(rank, {{}, backward ? problem.input : problem.output}, schedule.tile);
  return for_each_tile(
      tiling, schedule.workload, executor, [&](const Box& box, std::byte* scratch) {
        kernel.compute({problem, schedule, box, source, target.from(rank, box.begin),
                        indices.from(rank, box.begin), scratch});
      });
}

template <class Bits>
void gather(const Nest& nest, const int64_t* positions, const Place& lowest, const Place& target) {
  const std::byte* from = lowest.data;
  std::byte* to = target.data;
  for_each_point(nest, [=](const Offsets& at) {
    Bits bits = 0;
    const int64_t position = positions[at.source];
    if (position >= 0) std::memcpy(&bits, from + position * sizeof bits, sizeof bits);
    std::memcpy(to + at.target * static_cast<int64_t>(sizeof bits), &bits, sizeof bits);
  });
}

Status gather_at_winners(const WinnerFinder& winners, const PerTensor<Place>& tensors,
                         Executor& executor) {
  const WindowProblem& problem = winners.problem;
  const int rank = problem.rank();
  const Place lowest = tensors.dx.plus(-problem.position_origin);
  const Grid y{tensors.y, problem.step.y};
  const int bytes = size_of(problem.dtype);
  const auto copy = bytes == 2   ? gather<uint16_t>
                    : bytes == 4 ? gather<uint32_t>
                                 : gather<uint64_t>;
  const Tiling tiling(rank, {{}, problem.output}, winners.schedule.tile);
  return for_each_tile(
      tiling, winners.workload(), executor, [&](const Box& box, std::byte* scratch) {
        const Grid positions = winners.find(box, scratch);
        copy(copy_nest(rank, box.count, positions.step, y.step), positions.origin.as<int64_t>(),
             lowest, y.from(rank, box.begin).origin);
      });
}

}  // namespace

std::optional<WindowProgram> WindowProgram::create(const WindowProblem& problem,
                                                   const Override& override) {
  WindowProgram program(problem);
  if (has_no_windows(problem) || problem.job.task == WindowTask::indices_grad) return program;
  program.choice_ = choose_window_kernel(problem, override.kernel);
  if (program.choice_.kernel == nullptr) return std::nullopt;
  if (override.tile_extent > 0) {
    for (int64_t& extent : program.choice_.schedule.tile)
      extent = std::min(extent, override.tile_extent);
    program.choice_.schedule.workload.cycles = std::numeric_limits<double>::max();
  }
  return program;
}

std::string_view WindowProgram::kernel_name() const {
  if (choice_.kernel != nullptr) return choice_.kernel->name;
  return has_no_windows(problem_) ? "zero" : "scatter";
}

Status WindowProgram::run(const PerTensor<Place>& tensors, Executor& executor,
                          bool& stray_index) const {
  if (has_no_windows(problem_)) {
    fill_identity(Reducer::sum, tensors.dx,
                  copy_nest(problem_.rank(), problem_.input, {}, problem_.step.dx));
    return {};
  }
  switch (problem_.job.task) {
    case WindowTask::indices_grad:
      return scatter_to_indices(problem_, tensors, executor, stray_index);
    case WindowTask::max_grad:
      return scatter_to_winners({problem_, *choice_.kernel, choice_.schedule, tensors.x}, tensors,
                                executor);
    case WindowTask::max_grad_grad:
      return gather_at_winners({problem_, *choice_.kernel, choice_.schedule, tensors.x}, tensors,
                               executor);
    default: return run_in_place(problem_, *choice_.kernel, choice_.schedule, tensors, executor);
  }
}

}  // namespace poolkit::cpu
