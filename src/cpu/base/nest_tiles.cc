// Sorts loops into memory order, and cuts nests into tiles.

#include "cpu/base/nest_tiles.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace poolkit::cpu {

Nest nest_in_order_of(int64_t Offsets::* stream, LoopSet loops) {
  loops.sort([&](const Loop& a, const Loop& b) {
    return std::abs(a.stride.*stream) > std::abs(b.stride.*stream);
  });
  Nest nest;
  for (const Loop& loop : loops) nest.add(loop.count, loop.stride);
  return nest;
}

Index loop_counts(const Nest& nest) {
  Index counts{};
  for (int level = 0; level < nest.depth(); ++level) counts[level] = nest[level].count;
  return counts;
}

Offsets box_corner(const Nest& nest, const Box& box) {
  Offsets corner;
  for (int level = 0; level < nest.depth(); ++level) {
    corner = corner + nest[level].stride * box.begin[level];
  }
  return corner;
}

Nest box_nest(const Nest& nest, const Box& box, int levels) {
  Nest part;
  for (int level = 0; level < levels; ++level) part.add(box.count[level], nest[level].stride);
  return part;
}

Index shrink_tile(int rank, Index tile, const Index& distance, int64_t budget) {
  const auto span = [&](int axis) { return Wide{distance[axis]} * (tile[axis] - 1); };
  while (volume(rank, tile) > budget) {
    int widest = 0;
    for (int axis = 1; axis < rank; ++axis) widest = span(axis) > span(widest) ? axis : widest;
    if (span(widest) == 0) break;
    tile[widest] = ceil_divide<int64_t>(tile[widest], 2);
  }
  return tile;
}

Index overridden_tile(int rank, Index tile, const Override& override) {
  if (override.tile_extent <= 0) return tile;
  for (int axis = 0; axis < rank; ++axis) tile[axis] = std::min(tile[axis], override.tile_extent);
  return tile;
}

double overridden_cycles(double cycles, const Override& override) {
  return override.tile_extent > 0 ? std::numeric_limits<double>::max() : cycles;
}

}  // namespace poolkit::cpu
