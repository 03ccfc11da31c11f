#include "cpu/window/kernels/direct.h"

#include <cmath>
#include <cstdlib>

#include "cpu/window/cost.h"

namespace poolkit::cpu {
namespace {

Nest tap_nest(const WindowProblem& problem, const Block& block, const Index& source_step,
              bool spans) {
  const Index offset = block.tap_steps(source_step);
  const Index position = block.tap_steps(problem.position_step);
  Nest nest;
  for (const int axis : problem.tap_order) {
    if (spans && axis == problem.rank() - 1) continue;
    nest.add(block[axis].taps.count, {.source = offset[axis], .value = position[axis]});
  }
  return nest;
}

std::optional<Schedule> schedule(const WindowProblem& problem) {
  if (problem.job.task == WindowTask::average_grad || tap_count(problem) > kMaxTaps ||
      !positions_are_near(problem, problem.axes)) {
    return std::nullopt;
  }
  const Index tile = direct_tile(problem);
  return Schedule{tile, {direct_cycles(problem, tile)}};
}

void compute(const Tile& tile) {
  for_each_block(tile.problem.axes, tile.box,
                 [&](const Block& block) { reduce_block(tile, block, false); });
}

}  // namespace

const WindowKernel kDirectKernel{"direct", 0, schedule, compute};

TapGroups::TapGroups(const WindowProblem& problem, const Block& block, const Index& source_step,
                     bool spans)
    : nest_(tap_nest(problem, block, source_step, spans)), cursor_(nest_) {}

const Taps& TapGroups::next(int most) {
  taps_.count = 0;
  first_position_ = cursor_.at().value;
  do {
    taps_.add(cursor_.at().source, cursor_.at().value - first_position_);
    done_ = !cursor_.next();
  } while (!done_ && taps_.count < most &&
           std::abs(cursor_.at().value - first_position_) <= INT32_MAX);
  return taps_;
}

void reduce_group(const Tile& tile, const Block& block, TapGroups& groups, int most, bool spans,
                  const Grid& target, const Grid& positions, double divisor) {
  const WindowProblem& problem = tile.problem;
  const int rank = problem.rank();
  const Index first_cell = block.first_cell();
  const Place source = tile.source_from(first_cell).origin;
  const Index source_step = block.window_steps(tile.source.grid.step);
  const Index value_step = block.window_steps(problem.position_step);
  Nest nest;
  for (int axis = 0; axis < rank; ++axis) {
    nest.add(block[axis].outputs.count,
             {source_step[axis], target.step[axis], positions.step[axis], value_step[axis]});
  }
  nest.lengthen_rows();

  const Taps& taps = groups.next(most);
  if (problem.finds_winners()) {
    const int64_t origin = problem.position_origin + dot(rank, first_cell, problem.position_step) +
                           groups.first_position();
    return find_winners({source, target.origin, positions.origin, nest, taps, origin});
  }
  const ReduceCall call{problem.reducer(), source, target.origin, nest, taps, divisor};
  return spans ? reduce_spans(call, block.innermost().taps.count) : reduce_taps(call);
}

void fill_empty_block(const Tile& tile, const Block& block) {
  fill_empty(tile, {block.corner_in(tile.box), block.count()});
}

void reduce_block(const Tile& tile, const Block& block, bool spans) {
  if (block.cells() == 0) return fill_empty_block(tile, block);
  const int rank = tile.problem.rank();
  const Index corner = block.corner_in(tile.box);
  TapGroups groups(tile.problem, block, tile.source.grid.step, spans);
  reduce_group(tile, block, groups, kMaxTaps, spans, tile.target.from(rank, corner),
               tile.positions.from(rank, corner), block.divisor(tile.problem.job));
}

bool positions_are_near(const WindowProblem& problem, const Axes& axes) {
  double distance = 0;
  for (int i = 0; i < axes.size(); ++i) {
    distance += real(axes[i].span() - 1) * std::abs(real(problem.position_step[i]));
  }
  return distance < INT32_MAX;
}

Index direct_tile(const WindowProblem& problem) {
  // Enough to hide the setting up, while the borders still find their cells in the second cache
  // and the winners' scratch stays in the first.
  constexpr double kBytes = 1 << 17;
  constexpr double kFewestOutputs = 512;
  constexpr double kMostWinners = 2048;
  const double cells_per_output = product_over(problem.axes, [](const Axis& axis) {
    return std::max<int64_t>(
        axis.output == 1 ? axis.most_cells() : std::min(axis.stride, axis.input), 1);
  });
  // Vectors along a window need no long row of outputs.
  const double fewest = problem.axes.back().untouched() ? 4 * kFewestOutputs : 8;
  double outputs =
      std::max(kBytes / std::min(size_of(problem.dtype), 4) / cells_per_output, fewest);
  if (problem.job.task == WindowTask::winners_grad ||
      problem.job.task == WindowTask::winners_grad_grad) {
    outputs = std::min(outputs, kMostWinners);
  }
  return fill_tile(problem.rank(), problem.output, outputs);
}

}  // namespace poolkit::cpu
