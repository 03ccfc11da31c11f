#include "cpu/window/kernels/direct.h"

#include <cmath>
#include <cstdlib>

#include "cpu/window/cost.h"

namespace poolkit::cpu {
namespace {

Nest tap_nest(const WindowProblem& problem, const Block& block, const Index& source_stride,
              bool spans) {
  const Index offset = block.tap_strides(source_stride);
  const Index position = block.tap_strides(problem.position_stride);
  Nest nest;
  for (const int axis : problem.tap_order) {
    if (spans && axis == problem.rank() - 1) continue;
    nest.add(block[axis].taps.count, {.source = offset[axis], .value = position[axis]});
  }
  return nest;
}

std::optional<Schedule> schedule_direct(const WindowProblem& problem) {
  if (problem.desc.kind == WindowKind::average_grad || tap_count(problem) > kMaxTaps ||
      !positions_are_near(problem, problem.axes)) {
    return std::nullopt;
  }
  const Index tile = direct_tile(problem);
  return Schedule{tile, {direct_cycles(problem, tile)}};
}

void compute_direct(const Tile& tile) {
  for_each_block(tile.problem.axes, tile.box,
                 [&](const Block& block) { reduce_block(tile, block, false); });
}

}  // namespace

const WindowKernel kDirectKernel{"direct", 0, schedule_direct, compute_direct};

TapGroups::TapGroups(const WindowProblem& problem, const Block& block, const Index& source_stride,
                     bool spans)
    : nest_(tap_nest(problem, block, source_stride, spans)), cursor_(nest_) {}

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
                  const StridedView& target, const StridedView& positions, double divisor) {
  const WindowProblem& problem = tile.problem;
  const int rank = problem.rank();
  const Index first_element = block.first_element();
  const TypedPointer source = tile.source_from(first_element).origin;
  const Index source_stride = block.window_strides(tile.source.view.stride);
  const Index value_stride = block.window_strides(problem.position_stride);
  Nest nest;
  for (int axis = 0; axis < rank; ++axis) {
    nest.add(block[axis].outputs.count, {source_stride[axis], target.stride[axis],
                                         positions.stride[axis], value_stride[axis]});
  }
  nest.lengthen_rows();

  const Taps& taps = groups.next(most);
  if (problem.finds_argmax()) {
    const int64_t origin = problem.position_origin +
                           dot(rank, first_element, problem.position_stride) +
                           groups.first_position();
    return find_argmax({source, target.origin, positions.origin, nest, taps, origin});
  }
  const ReduceCall call{problem.reducer(), source, target.origin, nest, taps, divisor};
  return spans ? reduce_spans(call, block.innermost().taps.count) : reduce_taps(call);
}

void fill_empty_block(const Tile& tile, const Block& block) {
  fill_empty(tile, {block.corner_in(tile.box), block.count()});
}

void reduce_block(const Tile& tile, const Block& block, bool spans) {
  if (block.elements() == 0) return fill_empty_block(tile, block);
  const int rank = tile.problem.rank();
  const Index corner = block.corner_in(tile.box);
  TapGroups groups(tile.problem, block, tile.source.view.stride, spans);
  reduce_group(tile, block, groups, kMaxTaps, spans, tile.target.from(rank, corner),
               tile.positions.from(rank, corner), block.divisor(tile.problem.desc));
}

bool positions_are_near(const WindowProblem& problem, const Axes& axes) {
  double distance = 0;
  for (int i = 0; i < axes.size(); ++i) {
    distance += real(axes[i].span() - 1) * std::abs(real(problem.position_stride[i]));
  }
  return distance < INT32_MAX;
}

Index direct_tile(const WindowProblem& problem) {
  // Enough to hide the setting up, while the borders still find their elements in the second cache
  // and the argmax positions' scratch stays in the first.
  constexpr double kBytes = 1 << 17;
  constexpr double kMinOutputs = 512;
  constexpr double kMaxArgmax = 2048;
  const double elements_per_output = product_over(problem.axes, [](const Axis& axis) {
    return std::max<int64_t>(
        axis.output == 1 ? axis.max_elements() : std::min(axis.stride, axis.input), 1);
  });
  // Vectors along a window need no long row of outputs.
  const double fewest = problem.axes.back().untouched() ? 4 * kMinOutputs : 8;
  double outputs =
      std::max(kBytes / std::min(size_of(problem.dtype), 4) / elements_per_output, fewest);
  if (problem.desc.kind == WindowKind::argmax_grad ||
      problem.desc.kind == WindowKind::argmax_grad_grad) {
    outputs = std::min(outputs, kMaxArgmax);
  }
  return fill_tile(problem.rank(), problem.output, outputs);
}

}  // namespace poolkit::cpu
