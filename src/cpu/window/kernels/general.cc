// Windows of any size, a group of taps at a time. The span kernel is the same walk with vectors
// along the window.

#include <algorithm>
#include <cmath>

#include "cpu/base/scratch.h"
#include "cpu/window/cost.h"
#include "cpu/window/kernels/accumulators.h"
#include "cpu/window/kernels/average_grad.h"
#include "cpu/window/kernels/direct.h"

namespace poolkit::cpu {
namespace {

// Each tap of a long row is a stream of its own, and hardware prefetches only a few at once.
constexpr int kMaxStreams = 16;
constexpr int64_t kLongRow = 128;

int group_size(const WindowProblem& problem, const Index& count) {
  const int last = problem.rank() - 1;
  // Merging groups of argmax positions costs more than any prefetching saves.
  const bool streams = problem.axes[last].untouched() && count[last] >= kLongRow;
  return streams && !problem.finds_argmax() ? kMaxStreams : kMaxTaps;
}

struct Buffers {
  Buffers(const Tile& tile, int64_t size) {
    Scratch scratch(tile.scratch);
    totals = scratch.take(size, DType::float64);
    total_positions = scratch.take(size, DType::int64);
    raw = scratch.take(size, tile.problem.dtype);
    group = scratch.take(size, tile.problem.work());
    group_positions = scratch.take(size, DType::int64);
  }

  static size_t bytes(int64_t size) { return 5 * scratch_bytes(size, DType::float64); }

  TypedPointer totals;
  TypedPointer total_positions;
  TypedPointer raw;
  TypedPointer group;
  TypedPointer group_positions;
};

template <class T>
void merge_group(const WindowProblem& problem, const Buffers& buffers, int64_t size, bool first) {
  const T* group = buffers.group.as<T>();
  auto* totals = buffers.totals.as<double>();
  const auto beats = [](double rival, double best) {
    return !std::isnan(best) && (rival > best || std::isnan(rival));
  };
  if (problem.finds_argmax()) {
    for (int64_t i = 0; i < size; ++i) {
      if (!first && !beats(group[i], totals[i])) continue;
      totals[i] = group[i];
      buffers.total_positions.as<int64_t>()[i] = buffers.group_positions.as<int64_t>()[i];
    }
  } else if (first) {
    std::copy_n(group, size, totals);
  } else {
    add_to_totals(buffers.group, size, totals);
  }
}

void min_max_in_groups(const Tile& tile, const Block& block, int most, bool spans) {
  const WindowProblem& problem = tile.problem;
  const int rank = problem.rank();
  const Index count = block.count();
  const Index dense = dense_strides(rank, count);
  const int64_t size = volume(rank, count);
  Scratch scratch(tile.scratch);
  const TypedPointer group = scratch.take(size, problem.dtype);
  TypedPointer best = scratch.take(size, problem.dtype);
  TypedPointer spare = scratch.take(size, problem.dtype);

  TapGroups groups(problem, block, tile.source.view.stride, spans);
  reduce_group(tile, block, groups, most, spans, {best, dense}, {}, 1);
  while (!groups.done()) {
    reduce_group(tile, block, groups, most, spans, {group, dense}, {}, 1);
    merge_min_max(problem.reducer(), group, size, best, spare);
  }
  convert(rank, count, {best, dense}, tile.target.from(rank, block.corner_in(tile.box)));
}

void reduce_in_groups(const Tile& tile, const Block& block, int most, bool spans) {
  const WindowProblem& problem = tile.problem;
  const int rank = problem.rank();
  const Index count = block.count();
  const Index dense = dense_strides(rank, count);
  const int64_t size = volume(rank, count);
  const Buffers buffers(tile, size);
  // Argmax positions come in the source's own type.
  const bool widens = problem.finds_argmax() && problem.dtype != buffers.group.dtype;
  const StridedView values{widens ? buffers.raw : buffers.group, dense};

  TapGroups groups(problem, block, tile.source.view.stride, spans);
  for (bool first = true; !groups.done(); first = false) {
    reduce_group(tile, block, groups, most, spans, values, {buffers.group_positions, dense}, 1);
    if (widens) convert(rank, count, values, {buffers.group, dense});
    if (problem.dtype == DType::float64) {
      merge_group<double>(problem, buffers, size, first);
    } else {
      merge_group<float>(problem, buffers, size, first);
    }
  }

  if (problem.reducer() == Reducer::sum) {
    const double divisor = block.divisor(problem.desc);
    for (int64_t i = 0; i < size; ++i) buffers.totals.as<double>()[i] /= divisor;
  }
  const Index corner = block.corner_in(tile.box);
  store_sums(rank, count, buffers.totals, tile.target.from(rank, corner));
  if (problem.finds_argmax()) {
    copy_positions(rank, count, {buffers.total_positions, dense},
                   tile.positions.from(rank, corner));
  }
}

void reduce_tile(const Tile& tile, bool spans) {
  const WindowProblem& problem = tile.problem;
  const int most = group_size(problem, tile.schedule.tile);
  const bool near = positions_are_near(problem, problem.axes);
  for_each_block(problem.axes, tile.box, [&](const Block& block) {
    const int64_t elements = block.elements();
    const int64_t elements_per_tap = spans ? block.innermost().taps.count : 1;
    if (elements == 0 || (elements / elements_per_tap <= most && near))
      return reduce_block(tile, block, spans);
    (problem.desc.kind == WindowKind::min_max ? min_max_in_groups : reduce_in_groups)(tile, block,
                                                                                      most, spans);
  });
}

std::optional<Schedule> schedule_general(const WindowProblem& problem) {
  if (problem.desc.kind == WindowKind::average_grad) return schedule_general_average_grad(problem);
  const Index tile = direct_tile(problem);
  const double groups = std::ceil(tap_count(problem) / group_size(problem, tile));
  const double merging =
      real_volume(problem.rank(), problem.output) * (problem.finds_argmax() ? 4 : 0.5) +
      block_count(problem, tile) * kCallCycles;
  return Schedule{tile,
                  {direct_cycles(problem, tile) + groups * merging,
                   Buffers::bytes(volume(problem.rank(), tile))}};
}

void compute_general(const Tile& tile) {
  if (tile.problem.desc.kind == WindowKind::average_grad) return general_average_grad(tile);
  reduce_tile(tile, false);
}

std::optional<Schedule> schedule_span(const WindowProblem& problem) {
  const int last = problem.rank() - 1;
  const Axis& axis = problem.axes[last];
  if ((problem.desc.kind != WindowKind::min_max && problem.desc.kind != WindowKind::average) ||
      problem.stride.x[last] != 1 || axis.dilation != 1 || axis.max_elements() < 2) {
    return std::nullopt;
  }
  constexpr double kCyclesPerWindow = 9;
  constexpr double kCyclesPerSpan = 2.5;
  const Index tile = direct_tile(problem);
  const double spans = tap_count(problem, 1);
  const double window =
      kCyclesPerWindow + spans * (kCyclesPerSpan + vectors_in(problem, real(axis.max_elements())));
  return Schedule{tile,
                  {real_volume(problem.rank(), problem.output) * window +
                       block_count(problem, tile) * kCallCycles + memory_cycles(problem),
                   spans > kMaxTaps ? Buffers::bytes(volume(problem.rank(), tile)) : 0}};
}

void compute_span(const Tile& tile) { reduce_tile(tile, true); }

}  // namespace

const WindowKernel kGeneralKernel{"general", kPlanningCycles, schedule_general, compute_general};
const WindowKernel kSpanKernel{"span", kPlanningCycles, schedule_span, compute_span};

}  // namespace poolkit::cpu
