// How the tiled kernel cuts a permutation into tiles, and lays a tile out in shared memory.
#pragma once

#include "cuda/device/stage.cuh"
#include "cuda/permute/permute.cuh"

namespace poolkit::cuda {

/// One number for each loop of a call.
using PerLoop = std::array<int64_t, kMaxLoops>;

/// One tensor's part of a tile, and the layout of its copy in shared memory. Each stride of the
/// copy equals the tensor's modulo `kPackBytes`. So if the two start with the same misalignment, an
/// aligned pack of the tensor is aligned in the copy too, whatever the length of a row.
struct SharedTile {
  /// The length of a contiguous row.
  int64_t row_bytes;
  /// The loops over rows, with byte strides in the tensor and in shared memory.
  Loops<2> rows;
  /// Each loop's byte stride in shared memory.
  PerLoop strides;
  /// The size in shared memory: whole packs, with room to start anywhere in the first.
  int64_t bytes;
};

/// All tiles have the same extents. Where those do not divide a loop, its last tile is moved back
/// to overlap the one before, and some words are written twice.
struct PermuteTiling {
  PerLoop extents;
  /// Indexed by `PermuteSide`. Together they fit `kPlainSharedBytes`.
  std::array<SharedTile, 2> shared_tiles;
};

namespace tiling_detail {

// Six blocks with two shared tiles of this size fit one multiprocessor of an H100.
inline constexpr int64_t kLargestTileBytes = 16 << 10;
// A small tensor gets smaller tiles, so that all multiprocessors have some.
inline constexpr int64_t kSmallestTileBytes = 2 << 10;
inline constexpr int64_t kEnoughTiles = 512;
// What starting a tile costs, in bytes moved. Ragged ends cost as much again.
inline constexpr int64_t kTileOverheadBytes = 512;

using LoopOrder = SmallVector<int, kMaxLoops>;

// The loops in one side's memory order, from the innermost.
inline LoopOrder memory_order_of(const Loops<2>& loops, int side) {
  LoopOrder order;
  for (int i = 0; i < loops.size(); ++i) order.push_back(i);
  order.sort([&](int a, int b) {
    return std::abs(loops[a].stride[side]) < std::abs(loops[b].stride[side]);
  });
  return order;
}

inline int64_t volume_of(const PerLoop& extents) {
  int64_t volume = 1;
  for (const int64_t extent : extents) volume *= extent;
  return volume;
}

// The smallest box that holds the first `words` of each side.
inline PerLoop box_for(const Loops<2>& loops, const std::array<LoopOrder, 2>& orders,
                       int64_t words) {
  PerLoop extents;
  extents.fill(1);
  for (const LoopOrder& order : orders) {
    int64_t wanted = words;
    for (const int i : order) {
      extents[i] = std::max(extents[i], std::min(wanted, loops[i].count));
      wanted = ceil_divide(wanted, loops[i].count);
    }
  }
  return extents;
}

// An extent up to `max_extent` that leaves little overlap, and if possible starts tiles at whole
// packs. One iteration of the loop adds `slice_bytes` to a tile.
inline int64_t even_extent(const Loop<2>& loop, int word_bytes, int64_t max_extent,
                           int64_t slice_bytes) {
  if (max_extent >= loop.count) return loop.count;
  const int64_t aligning =
      kPackBytes / widest_word((loop.stride[kSource] | loop.stride[kTarget]) * word_bytes);
  const auto cost = [&](int64_t extent) {
    return Wide{ceil_divide(loop.count, extent)} *
           (extent * slice_bytes + kTileOverheadBytes * (extent % aligning == 0 ? 1 : 2));
  };
  int64_t best = max_extent;
  for (int more = 0; more < 3; ++more) {
    const int64_t even = ceil_divide(loop.count, ceil_divide(loop.count, max_extent) + more);
    const int64_t below = even / aligning * aligning;
    for (const int64_t extent : {even, below, below + aligning}) {
      if (extent > 0 && extent <= max_extent && cost(extent) < cost(best)) best = extent;
    }
  }
  return best;
}

inline PerLoop extents_within(const PermuteCall& call, const std::array<LoopOrder, 2>& orders,
                              int64_t max_words) {
  PerLoop extents = box_for(call.loops, orders, 1);
  for (int64_t words = 2; words < 2 * max_words; words *= 2) {
    const PerLoop larger = box_for(call.loops, orders, words);
    if (volume_of(larger) > max_words) break;
    extents = larger;
  }
  // Only the first loop that is cut on a side can lengthen that side's rows.
  for (const int side : {kTarget, kSource}) {
    const int* first_tiled = std::find_if(orders[side].begin(), orders[side].end(),
                                          [&](int i) { return extents[i] < call.loops[i].count; });
    if (first_tiled == orders[side].end()) break;
    const int64_t slice = volume_of(extents) / extents[*first_tiled];
    extents[*first_tiled] = even_extent(call.loops[*first_tiled], call.word_bytes,
                                        max_words / slice, slice * call.word_bytes);
  }
  return extents;
}

inline SharedTile shared_tile_of(const PermuteCall& call, int side, const LoopOrder& order,
                                 const PerLoop& extents) {
  SharedTile shared_tile{call.word_bytes, {}, {}, 0};
  int64_t span = call.word_bytes;
  for (const int i : order) {
    if (extents[i] == 1) continue;
    const int64_t stride = call.loops[i].stride[side] * call.word_bytes;
    if (shared_tile.rows.empty() && stride == span) {
      shared_tile.row_bytes *= extents[i];
    } else {
      span += floor_modulo(stride % kPackBytes - span, kPackBytes);
      // An odd number of packs spreads a column over the banks.
      if (span % (2 * kPackBytes) == 0) span += kPackBytes;
      shared_tile.rows.push_back({extents[i], {stride, span}});
    }
    shared_tile.strides[i] = span;
    span *= extents[i];
  }
  shared_tile.rows = in_order_of(1, shared_tile.rows);
  shared_tile.bytes = staged_bytes(span);
  return shared_tile;
}

}  // namespace tiling_detail

/// Chooses tiles whose contiguous rows are as long as possible on both sides.
inline PermuteTiling choose_permute_tiling(const PermuteCall& call, const Override& override) {
  using namespace tiling_detail;
  const std::array orders{memory_order_of(call.loops, kSource),
                          memory_order_of(call.loops, kTarget)};
  const int64_t bytes = point_count(call.loops) * call.word_bytes;
  int64_t max_bytes = std::max(bytes / kEnoughTiles, kSmallestTileBytes);
  // The tests' extents of 2 to 17 give about 16 to 2 tiles.
  if (override.tile_extent > 0) {
    max_bytes = scale(bytes, std::min<int64_t>(override.tile_extent, 32), 32, true);
  }
  // Short rows need so much padding that the tile has to be smaller.
  for (max_bytes = std::min(max_bytes, kLargestTileBytes);; max_bytes /= 2) {
    PermuteTiling tiling{
        extents_within(call, orders, std::max<int64_t>(max_bytes / call.word_bytes, 1)), {}};
    for (const int side : {kSource, kTarget}) {
      tiling.shared_tiles[side] = shared_tile_of(call, side, orders[side], tiling.extents);
    }
    if (tiling.shared_tiles[kSource].bytes + tiling.shared_tiles[kTarget].bytes <=
        kPlainSharedBytes) {
      return tiling;
    }
  }
}

}  // namespace poolkit::cuda
