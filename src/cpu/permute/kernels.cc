// The conditions under which each permute kernel applies, and the order of its loops.

#include "cpu/permute/kernels.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "cpu/permute/shuffle_table.h"

namespace poolkit::cpu {
namespace {

using Side = int64_t Offsets::*;

Loop loop_of(const PermuteProblem& problem, int axis) {
  return {problem.extent[axis], {problem.source_stride[axis], problem.target_stride[axis]}};
}

// The axis that continues a dense run of `bytes` on one side, or -1.
int axis_after(const PermuteProblem& problem, Side side, int64_t bytes) {
  for (int axis = problem.rank - 1; axis >= 0; --axis) {
    if (loop_of(problem, axis).stride.*side == bytes) return axis;
  }
  return -1;
}

// The elements that a micro-kernel moves at one point.
struct Group {
  explicit Group(const PermuteProblem& problem) : bytes(problem.element_bytes) { count.fill(1); }

  void add(int axis, int64_t steps) {
    axes.push_back(axis);
    count[axis] = steps;
    bytes *= steps;
  }

  Nest nest(const PermuteProblem& problem) const {
    Nest result;
    for (int i = axes.size() - 1; i >= 0; --i)
      result.add(count[axes[i]], loop_of(problem, axes[i]).stride);
    return result;
  }

  // From the innermost to the outermost. Only the last may be taken in part.
  SmallVector<int, kMaxAxes> axes;
  // Along each of the problem's axes.
  Index count;
  int64_t bytes;
};

// Elements that lie side by side on one side, up to `max_bytes` and short of the axis `lanes`. Of
// an axis that is too long, it takes `part(extent, most that fit, bytes of each)`.
template <class Part>
Group dense_group(const PermuteProblem& problem, Side side, int64_t max_bytes, int lanes,
                  const Part& part) {
  Group group(problem);
  while (2 * group.bytes <= max_bytes) {
    const int axis = axis_after(problem, side, group.bytes);
    if (axis < 0 || axis == lanes) break;
    const int64_t extent = problem.extent[axis];
    const int64_t room = max_bytes / group.bytes;
    group.add(axis, extent <= room ? extent : part(extent, room, group.bytes));
    if (extent > room) break;
  }
  return group;
}

// Adds a loop that takes `step` steps of `axis` at a time.
void add_loop(const Loop& axis, int64_t step, PermuteSchedule& schedule) {
  if (axis.count % step != 0) {
    schedule.stepped_loop = schedule.loops.size();
    schedule.remainder = axis.stride * (axis.count % step);
  }
  schedule.loops.push_back({axis.count / step, axis.stride * step});
}

// Adds the loops around `group`: `lanes` innermost, and the others by falling `distance(stride)`.
template <class Distance>
void add_loops(const PermuteProblem& problem, const Group& group, int lanes,
               const Distance& distance, PermuteSchedule& schedule) {
  schedule.element_bytes = problem.element_bytes;
  schedule.point_bytes = group.bytes;
  const auto key = [&](int axis) {
    return axis == lanes ? -1 : distance(loop_of(problem, axis).stride * group.count[axis]);
  };
  SmallVector<int, kMaxAxes> axes;
  for (int axis = 0; axis < problem.rank; ++axis) {
    if (group.count[axis] < problem.extent[axis]) axes.push_back(axis);
  }
  axes.sort([&](int a, int b) { return key(a) > key(b); });
  for (const int axis : axes) add_loop(loop_of(problem, axis), group.count[axis], schedule);
}

// In this order a cache line that is used in parts, on either side, is finished soon.
int64_t shorter_stride(const Offsets& stride) {
  return std::min(std::abs(stride.source), std::abs(stride.target));
}

// Whether the source and the target are likely to come from memory. In L3, prefetching costs more
// than it saves.
bool exceeds_l3(const PermuteProblem& problem) {
  constexpr int64_t kMinBytes = 10 << 20;
  return volume(problem.rank, problem.extent) * problem.element_bytes >= kMinBytes;
}

// The offsets of a later iteration of one loop. Near that loop's end they point past it, so this
// takes the loop where that is the smallest share, among those whose iterations fit in L1.
Offsets prefetch_distance(const PermuteSchedule& schedule) {
  constexpr int64_t kMinBytes = 2 << 10;
  constexpr int64_t kMaxBytes = 16 << 10;
  Offsets distance{kMinBytes, kMinBytes};
  if (schedule.point_bytes > kMinBytes) return distance;
  int64_t best = 0;
  int64_t bytes = schedule.point_bytes;
  for (int level = schedule.loops.size() - 1; level >= 0 && bytes <= kMaxBytes; --level) {
    const auto& [count, stride] = schedule.loops[level];
    if (const int64_t steps = ceil_divide(kMinBytes, bytes); count / steps > best) {
      best = count / steps;
      distance = stride * steps;
    }
    bytes *= count;
  }
  return distance;
}

// One side has planes, which are dense along the lanes, and the other packs an element of each.
struct Transposition {
  int lanes;
  Group planes;
};

std::optional<Transposition> find_transposition(const PermuteProblem& problem, Side planar,
                                                Side packed) {
  const int64_t size = problem.element_bytes;
  const int lanes = axis_after(problem, planar, size);
  if (lanes < 0 || size > kSimdBlock) return std::nullopt;
  const Group planes =
      dense_group(problem, packed, kMaxPlanes * size, lanes,
                  [](int64_t extent, int64_t room, int64_t) { return even_part(extent, room); });
  const auto [length, stride] = loop_of(problem, lanes);
  if (planes.axes.empty() ||
      !transposes_in_registers(size, planes.bytes / size, length, stride.*packed))
    return std::nullopt;
  return Transposition{lanes, planes};
}

template <Side kPlanar, Side kPacked>
std::optional<PermuteSchedule> schedule_transpose(const PermuteProblem& problem) {
  const auto found = find_transposition(problem, kPlanar, kPacked);
  if (!found) return std::nullopt;
  // Where either side could be the planar one, the longer rows win.
  const auto reverse = find_transposition(problem, kPacked, kPlanar);
  if (reverse && problem.extent[reverse->lanes] > problem.extent[found->lanes]) return std::nullopt;

  // In the packed side's order, that side and each plane are read or written from end to end. But
  // a block of 4 or more then has too many streams for memory, so where the packed rows are long
  // enough to skip between, a tile finishes one set of planes before the next.
  constexpr int64_t kPlanarAhead = 512;
  constexpr int64_t kPackedAhead = 2 << 10;
  const int64_t planes = found->planes.bytes / problem.element_bytes;
  const int64_t row_bytes = problem.extent[found->lanes] * problem.element_bytes;
  const bool skips_rows = exceeds_l3(problem) && planes >= 4 && planes * row_bytes > kPackedAhead;
  const auto distance = [&](const Offsets& stride) {
    return skips_rows ? shorter_stride(stride) : std::abs(stride.*kPacked);
  };
  PermuteSchedule schedule;
  add_loops(problem, found->planes, found->lanes, distance, schedule);
  for_each_point(found->planes.nest(problem),
                 [&](const Offsets& at) { schedule.planes.push_back(at.*kPlanar); });
  if (!exceeds_l3(problem)) return schedule;
  // Long rows prefetch along themselves, and on into the rows that follow them.
  if (row_bytes >= kPlanarAhead) {
    schedule.ahead.*kPlanar = kPlanarAhead;
    schedule.ahead.*kPacked = kPackedAhead;
  } else {
    schedule.ahead = prefetch_distance(schedule);
  }
  return schedule;
}

// How many of `extent` steps of `bytes` a table should cover, to waste the least on overlaps.
int64_t best_table_steps(int64_t extent, int64_t room, int64_t bytes) {
  const auto cost = [&](int64_t steps) {
    // Finding a point costs about half as much as a piece.
    const int64_t pieces = ceil_divide<int64_t>(steps * bytes, ShuffleTable::kPieceBytes);
    return ceil_divide(extent, steps) * (2 * pieces + 1);
  };
  int64_t best = room;
  for (int64_t steps = room - 1; 2 * steps * bytes >= ShuffleTable::kMaxBytes; --steps) {
    if (cost(steps) < cost(best)) best = steps;
  }
  return best;
}

// Longer elements are faster one by one.
constexpr int64_t kMaxShortElement = 8;

std::optional<PermuteSchedule> schedule_shuffle(const PermuteProblem& problem) {
  // Fewer are moved sooner than a table is built.
  constexpr int64_t kMinElements = 512;
  if (problem.element_bytes > kMaxShortElement ||
      volume(problem.rank, problem.extent) < kMinElements)
    return std::nullopt;
  const Group run =
      dense_group(problem, &Offsets::target, ShuffleTable::kMaxBytes, -1, best_table_steps);
  PermuteSchedule schedule;
  if (run.bytes < ShuffleTable::kPieceBytes ||
      !fill_shuffle_table(run.nest(problem), problem.element_bytes, schedule.table))
    return std::nullopt;
  add_loops(problem, run, -1, shorter_stride, schedule);
  if (exceeds_l3(problem)) schedule.ahead = prefetch_distance(schedule);
  return schedule;
}

// The innermost axis that is long enough to hide a loop's overhead from short elements, or -1.
int long_inner_axis(const PermuteProblem& problem) {
  constexpr int64_t kMinExtent = 8;
  const auto distance = [&](int axis) { return shorter_stride(loop_of(problem, axis).stride); };
  int inner = -1;
  for (int axis = 0; axis < problem.rank; ++axis) {
    if (problem.extent[axis] >= kMinExtent && (inner < 0 || distance(axis) <= distance(inner)))
      inner = axis;
  }
  return inner;
}

std::optional<PermuteSchedule> schedule_runs(const PermuteProblem& problem) {
  // Memory is faster if long rows of the target are written several whole lines at a time than if
  // they take turns with each element.
  constexpr int64_t kBurstBytes = 256;
  constexpr int64_t kLongRowBytes = 8 << 10;
  // Threads share a longer element.
  constexpr int64_t kMaxElementBytes = 32 << 10;

  const int64_t size = problem.element_bytes;
  const int row = axis_after(problem, &Offsets::target, size);
  const bool bursts = size >= kBurstBytes / 8 && size <= kBurstBytes / 2 && row >= 0 &&
                      problem.extent[row] * size >= kLongRowBytes;
  Group group(problem);
  if (bursts) group.add(row, kBurstBytes / size);
  PermuteSchedule schedule;
  add_loops(problem, group, size <= kMaxShortElement ? long_inner_axis(problem) : -1,
            shorter_stride, schedule);
  if (bursts) {
    add_loop({group.count[row], loop_of(problem, row).stride}, 1, schedule);
  } else if (size > kMaxElementBytes) {
    schedule.element_bytes = even_part(size, kMaxElementBytes);
    add_loop({size, {1, 1}}, schedule.element_bytes, schedule);
  }
  schedule.point_bytes = schedule.element_bytes;
  if (exceeds_l3(problem)) schedule.ahead = prefetch_distance(schedule);
  return schedule;
}

}  // namespace

std::span<const PermuteKernel> permute_kernels() {
  static constexpr auto kKernels = std::to_array<PermuteKernel>({
      {"interleave", schedule_transpose<&Offsets::source, &Offsets::target>, interleave},
      {"deinterleave", schedule_transpose<&Offsets::target, &Offsets::source>, deinterleave},
      {"shuffle", schedule_shuffle, shuffle_bytes},
      {"runs", schedule_runs, move_runs},
  });
  return kKernels;
}

}  // namespace poolkit::cpu
