// What the selections for sliding windows ask about a problem and its tiles.
#pragma once

#include <cstdint>

#include "cpu/window/filter/selection.h"

namespace poolkit::cpu {

using AxisList = SmallVector<int, kMaxRank>;

/// Whether the problem is a median or a rank, and all of its strides are 1.
bool is_sliding_rank(const FilterProblem& problem);

/// Whether some window may have fewer valid elements than taps.
bool has_partial_windows(const FilterProblem& problem);

/// The elements of the box around the window, which may be more than any integer holds.
double window_volume(const FilterProblem& problem);

/// The axes whose window is longer than 1, from the outermost on.
AxisList windowed_axes(const FilterProblem& problem);

/// Enlarges `tile` while it reaches at most `max_keys`, always along the axis where `overhead` is
/// the largest part of it. An axis with a negative overhead stays as it is. The tile is then
/// shortened so that it cuts the output into nearly equal parts.
Index grow_tile(const FilterProblem& problem, Index tile, const Index& overhead, int64_t max_keys);

/// The part of a tile that has one position on each of the axes outside some list.
struct TileSlice {
  const std::byte* keys;
  const uint32_t* counts;
  std::byte* low;
  std::byte* high;
};

/// Calls `visit(slice)` for each slice along `axes`, in row-major order, while it returns true.
template <class Visit>
void for_each_slice(const FilterProblem& problem, const KeyTile& tile, const AxisList& axes,
                    const Visit& visit) {
  const int rank = problem.rank();
  const int64_t key_bytes = size_of(problem.desc.dtype);
  const Index count_stride = dense_strides(rank, tile.outputs);
  Box slices{{}, tile.outputs};
  for (const int axis : axes) slices.count[axis] = 1;
  Index at{};
  do {
    const int64_t result = dot(rank, at, tile.result_stride) * key_bytes;
    const TileSlice slice{tile.keys + dot(rank, at, tile.key_stride) * key_bytes,
                          tile.counts ? tile.counts + dot(rank, at, count_stride) : nullptr,
                          tile.low + result, tile.high ? tile.high + result : nullptr};
    if (!visit(slice)) return;
  } while (advance(rank, slices, at));
}

}  // namespace poolkit::cpu
