// How the tiled kernel cuts a permutation into boxes, and lays one out in shared memory.
#pragma once

#include "cuda/permute.cuh"

namespace poolkit::cuda {

/// One number for each loop of a call.
using PerLoop = std::array<int64_t, kMaxLoops>;

/// A tile as one tensor has it, and an image of that in shared memory. Each step of the image
/// equals the tensor's modulo `kPackBytes`. So if the two start alike, then whatever is an aligned
/// pack in the tensor is one in the image, however odd the rows are.
struct TileImage {
  /// Of a contiguous row.
  int64_t row_bytes;
  /// With steps in bytes: the tensor's, and the image's.
  Loops<2> rows;
  /// The image's, in bytes.
  PerLoop steps;
  /// Whole packs, with room to start anywhere in the first.
  int64_t bytes;
};

/// All tiles have the same extents. Where those do not divide a loop, its last tile is moved back
/// to overlap the one before, and some words are written twice.
struct PermuteTiling {
  PerLoop extents;
  /// By `PermuteSide`. Together they fit `kPlainSharedBytes`.
  std::array<TileImage, 2> images;
};

/// With rows as long as they can be on both sides.
PermuteTiling choose_permute_tiling(const PermuteCall& call, const Override& override);

}  // namespace poolkit::cuda
