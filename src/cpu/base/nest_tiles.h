// Ordering loops and cutting them into tiles, for the engines that move or compare elements. A
// tile's axes are the levels of a nest.
#pragma once

#include "core/override.h"
#include "core/small_vector.h"
#include "cpu/base/nest.h"
#include "cpu/base/tiling.h"

namespace poolkit::cpu {

/// Loops in no particular order. Each runs at least once.
using LoopSet = SmallVector<Loop, kMaxAxes>;

/// The loops in the memory order of one stream, fused where all streams allow.
Nest nest_in_order_of(int64_t Offsets::* stream, LoopSet loops);

Index loop_counts(const Nest& nest);

/// Where `box` starts in each stream.
Offsets box_corner(const Nest& nest, const Box& box);

/// The nest that walks `box` from its corner, along the outermost `levels` loops.
Nest box_nest(const Nest& nest, const Box& box, int levels);

/// Calls `visit(offsets)` at the start of each run of the innermost loop, in order.
template <class Visit>
[[gnu::always_inline]] inline void for_each_lane_start(const Nest& nest, Visit visit) {
  const Loop rows = nest.rows();
  Cursor outer(nest, 2);
  do {
    Offsets at = outer.at();
    for (int64_t left = rows.count; left > 0; --left, at = at + rows.stride) visit(at);
  } while (outer.next());
}

/// Halves the axis that spans the most memory until the tile has at most `budget` elements. An
/// axis's `distance` is its shortest stride in any tensor, which keeps runs long in all of them. An
/// axis with a distance of 0 is never cut.
Index shrink_tile(int rank, Index tile, const Index& distance, int64_t budget);

/// `tile`, cut to the override's extent if it has one.
Index overridden_tile(int rank, Index tile, const Override& override);

/// `cycles`, or enough to use every thread if the override asks for that.
double overridden_cycles(double cycles, const Override& override);

}  // namespace poolkit::cpu
