// The separable kernel: copy a tile's elements into padded scratch, then slide along one axis after
// another. A tile may hold many small planes, or part of a large one.

#include <algorithm>
#include <limits>

#include "cpu/window/cost.h"
#include "cpu/window/divide.h"
#include "cpu/window/kernels/direct.h"
#include "cpu/window/kernels/slide.h"

namespace poolkit::cpu {
namespace {

// What is done to each axis, whatever the tile.
struct Recipe {
  Recipe(const WindowProblem& problem, const Schedule& schedule)
      : axes(schedule.axes), ladders(schedule.ladders) {
    // Argmax positions go from the fastest tap to the slowest, so that the first of equals
    // survives. Values go from the outside in, where vectors are whole and strides shrink the work
    // most.
    for (int i = 0; i < problem.rank(); ++i) {
      const int axis = problem.tap_order[problem.finds_argmax() ? problem.rank() - 1 - i : i];
      if (axes[axis].untouched()) continue;
      const bool first = slid.empty() && fused < 0;
      if (first && !problem.finds_argmax() && axis < problem.rank() - 1 &&
          ladders[axis].levels == 0 && axes[axis].window <= kMaxTaps) {
        fused = axis;
      } else {
        slid.push_back(axis);
        levels = std::max(levels, ladders[axis].levels);
      }
    }
  }

  // Bounds the extents in scratch of a tile with `count` outputs, before and after any slide.
  Index largest(Index count) const {
    for (const int i : slid) {
      count[i] = ladders[i].scans ? std::max(axes[i].max_elements_under(count[i]), count[i])
                                  : padded(i, count[i]);
    }
    return count;
  }

  // What a tile has in scratch, in elements along the axes that are slid. It is never empty.
  Box staged(Box box) const {
    for (const int i : slid) {
      Range elements{axes[i].element(box.begin[i], 0), padded(i, box.count[i])};
      if (ladders[i].scans) {
        const Range real = axes[i].elements_under({box.begin[i], box.count[i]});
        elements = real.count > 0 ? real : Range{elements.begin, 1};
      }
      box.begin[i] = elements.begin;
      box.count[i] = elements.count;
    }
    return box;
  }

  int64_t padded(int axis, int64_t outputs) const {
    return (outputs - 1) * axes[axis].stride + axes[axis].span();
  }

  const Axes& axes;
  const std::array<Ladder, kMaxRank>& ladders;
  // The axis that is reduced on the way into scratch, if any.
  int fused = -1;
  SmallVector<int, kMaxRank> slid;
  int levels = 0;
};

double estimate(const WindowProblem& problem, const Recipe& recipe, const Index& tile) {
  const int rank = problem.rank();
  Index count = recipe.largest(tile);
  const double elements = real_volume(rank, count);
  const int innermost = recipe.slid.empty()
                            ? recipe.fused + 1
                            : *std::max_element(recipe.slid.begin(), recipe.slid.end());
  double staged_taps = 1;
  if (const int axis = recipe.fused; axis >= 0) {
    const Axis& window = recipe.axes[axis];
    staged_taps =
        recipe.ladders[axis].scans ? scan_taps(problem, count, axis, window) : real(window.window);
  }
  double cycles = 3 * kCallCycles + vectors_in(problem, elements) +
                  pass_cycles(problem, count, innermost, 1, staged_taps);
  for (const int axis : recipe.slid) {
    count[axis] = tile[axis];
    cycles += slide_cycles(problem, count, axis, recipe.axes[axis], recipe.ladders[axis]);
  }
  if (problem.desc.kind != WindowKind::min_max)
    cycles += pass_cycles(problem, tile, innermost, 1, 1);
  const double bytes = elements * ((recipe.slid.size() == 1 ? 1 : 2) + recipe.levels) *
                       size_of(problem.work()) * (problem.finds_argmax() ? 2 : 1);
  return tiled_cycles(problem, problem.output, tile, cycles, bytes);
}

std::optional<Schedule> schedule_separable(const WindowProblem& problem) {
  if (problem.desc.kind == WindowKind::average_grad) return std::nullopt;
  const auto axes = stageable_axes(problem);
  if (!axes || !positions_are_near(problem, *axes)) return std::nullopt;
  Schedule result{.axes = *axes};
  for (int i = 0; i < problem.rank(); ++i) {
    // Along the innermost axis the final pass computes at every element too, and thins afterwards.
    const int64_t thinning = i == problem.rank() - 1 ? 1 : result.axes[i].stride;
    result.ladders[i] = ladder_for(problem, i, result.axes[i], thinning);
  }
  const Recipe recipe(problem, result);
  if (recipe.slid.empty() && (recipe.fused < 0 || !result.ladders[recipe.fused].scans))
    return std::nullopt;

  const auto cost = [&](const Index& tile) { return estimate(problem, recipe, tile); };
  result.tile = search_tile(problem.rank(), problem.output, cost);
  const Index staged = recipe.largest(result.tile);
  if (real_volume(problem.rank(), staged) > kMaxStagedElements) return std::nullopt;
  result.workload = {cost(result.tile),
                     Workspace::bytes(problem, volume(problem.rank(), staged), recipe.levels)};
  return result;
}

// Fills `staged` with the tile's elements, and with the reducer's identity where they are padding.
// Returns whether there was any padding. Only a scan takes a divisor.
bool stage(const Tile& tile, const Recipe& recipe, const Box& part_staged,
           const StridedView& staged, double divisor = 1) {
  const WindowProblem& problem = tile.problem;
  const int rank = problem.rank();
  const Index& count = part_staged.count;
  Box real_part = tile.box;
  Index corner{};
  for (const int i : recipe.slid) {
    const int64_t first = part_staged.begin[i];
    const Range elements =
        range_between(std::max<int64_t>(first, 0), std::min(first + count[i], problem.input[i]));
    real_part.begin[i] = elements.begin;
    real_part.count[i] = elements.count;
    corner[i] = elements.begin - first;
  }
  const bool padded = real_part.count != count;
  if (padded) fill_identity(problem.reducer(), rank, count, staged);
  if (volume(rank, real_part.count) == 0) return padded;

  const StridedView target = staged.from(rank, corner);
  if (recipe.fused < 0) {
    convert(rank, real_part.count, tile.source_from(real_part.begin), target);
    return padded;
  }
  if (const int i = recipe.fused; recipe.ladders[i].scans) {
    const Axis& axis = recipe.axes[i];
    const Range elements = axis.elements_under({tile.box.begin[i], count[i]});
    real_part.begin[i] = elements.begin;
    scan_axis(problem, {tile.source_from(real_part.begin),
                        target,
                        real_part.count,
                        i,
                        axis.window,
                        axis.stride,
                        1,
                        {},
                        divisor,
                        Sliding{axis.element(tile.box.begin[i], 0) - elements.begin, elements.count,
                                count[i]}});
    return padded;
  }
  Axes axes = problem.axes;
  for (const int i : recipe.slid) axes[i] = Axis(problem.input[i]);
  const Tile part{problem, tile.schedule, real_part, tile.source, target, {}, nullptr};
  for_each_block(axes, real_part, [&](const Block& block) {
    if (block.elements() == 0) return fill_empty_block(part, block);
    TapGroups groups(problem, block, tile.source.view.stride, false);
    reduce_group(part, block, groups, kMaxTaps, false,
                 target.from(rank, block.corner_in(real_part)), {}, 1);
  });
  return padded;
}

// Padding is -inf in scratch, so it may have won a window whose in-bounds elements are all -inf.
// There the argmax is the first in-bounds element.
template <class T>
void unseat_padding(const Tile& tile, const StridedView& values) {
  constexpr T kLowest = -std::numeric_limits<T>::infinity();
  const WindowProblem& problem = tile.problem;
  const int rank = problem.rank();
  const T* all = values.origin.as<T>();
  int found = 0;
  for (int64_t i = 0, size = volume(rank, tile.box.count); i < size; ++i) {
    found |= all[i] == kLowest ? 1 : 0;
  }
  if (found == 0) return;

  for_each_block(problem.axes, tile.box, [&](const Block& block) {
    if (block.elements() == 0) return fill_empty_block(tile, block);
    const Index corner = block.corner_in(tile.box);
    const T* best = values.from(rank, corner).origin.as<T>();
    auto* positions = tile.positions.from(rank, corner).origin.as<int64_t>();
    const int64_t origin =
        problem.position_origin + dot(rank, block.first_element(), problem.position_stride);
    const Index stride = block.window_strides(problem.position_stride);
    Nest nest;
    for (int i = 0; i < rank; ++i) {
      nest.add(block[i].outputs.count, {values.stride[i], tile.positions.stride[i], 0, stride[i]});
    }
    for_each_point(nest, [&](const Offsets& at) {
      if (best[at.source] == kLowest) positions[at.target] = origin + at.value;
    });
  });
}

FinalPositions final_positions(const Tile& tile, const Axes& axes) {
  FinalPositions final{tile.positions, tile.problem.position_origin, {}};
  for (int i = 0; i < axes.size(); ++i) {
    final.origin += axes[i].element(tile.box.begin[i], 0) * tile.problem.position_stride[i];
    final.stride[i] = axes[i].stride * tile.problem.position_stride[i];
  }
  return final;
}

void compute_separable(const Tile& tile) {
  const WindowProblem& problem = tile.problem;
  const int rank = problem.rank();
  const Recipe recipe(problem, tile.schedule);
  const Box staged = recipe.staged(tile.box);
  Index count = staged.count;
  const Workspace workspace(problem, volume(rank, recipe.largest(tile.box.count)), tile.scratch);
  StridedView current{workspace.buffer(0), dense_strides(rank, count)};
  const bool averages = problem.desc.kind == WindowKind::average;
  const auto divisor = averages ? uniform_divisor(problem, tile.box) : 1.0;
  const bool ends_in_target =
      divisor && problem.dtype == current.origin.dtype && !problem.finds_argmax();
  if (recipe.slid.empty() && ends_in_target) {
    stage(tile, recipe, staged, tile.target, *divisor);
    return;
  }
  const bool padded = stage(tile, recipe, staged, current);
  for (const int axis : recipe.slid) {
    const Axis& window = recipe.axes[axis];
    const bool last = axis == recipe.slid.back();
    count[axis] = tile.box.count[axis];
    Slide slide{current,         {workspace.other(current), dense_strides(rank, count)},
                count,           axis,
                window.window,   window.stride,
                window.dilation, recipe.ladders[axis]};
    slide.elements = {window.element(tile.box.begin[axis], 0) - staged.begin[axis],
                      staged.count[axis], count[axis]};
    if (last && ends_in_target) {
      slide.target = tile.target;
      slide.divisor = *divisor;
    }
    if (problem.finds_argmax()) {
      const FinalPositions final = final_positions(tile, recipe.axes);
      slide_argmax(problem, workspace, slide, axis != recipe.slid[0], last ? &final : nullptr);
    } else {
      slide_values(problem, workspace, slide);
    }
    current = slide.target;
  }
  if (ends_in_target) return;

  if (averages)
    return divide_by_counts(problem, tile.box, current, tile.target, workspace.other(current));
  convert(rank, count, current, tile.target);
  if (padded && problem.finds_argmax()) {
    return problem.dtype == DType::float64 ? unseat_padding<double>(tile, current)
                                           : unseat_padding<float>(tile, current);
  }
}

}  // namespace

const WindowKernel kSeparableKernel{"separable", kPlanningCycles, schedule_separable,
                                    compute_separable};

}  // namespace poolkit::cpu
