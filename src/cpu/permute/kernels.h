// The permute engine's kernel list. Dispatch, the tests and the kernel benchmark all read it.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "core/geometry/permute_geometry.h"
#include "core/shape.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/base/view.h"
#include "cpu/permute/simd/move.h"

namespace poolkit::cpu {

/// The geometry's factors as loops, in bytes. The tensors must not be empty.
LoopSet factor_loops(const PermuteGeometry& geometry, const StrideArray& input,
                     const StrideArray& output);

/// A permutation lowered onto memory. It knows the size of an element but not its type. Unit axes
/// are dropped, neighbours that are adjacent on both sides are merged, and the rest are in the
/// target's memory order. Strides are in bytes.
struct PermuteProblem {
  /// The loops are in bytes, over elements of `size`.
  PermuteProblem(const LoopSet& loops, int64_t size);

  int rank = 0;
  Index extent{};
  Index source_stride{};
  Index target_stride{};
  /// The longest run that is dense on both sides. It moves as one element.
  int64_t element_bytes = 0;
};

/// The maximum number of planes in one call.
inline constexpr int kMaxPlanes = 64;

/// What a micro-kernel moves at each point of its nest, and the loops that are left for the nest.
struct PermuteSchedule {
  /// From the outermost to the innermost.
  LoopSet loops;
  /// What a point moves: one element, an element of each plane, or the table's run.
  int64_t point_bytes = 0;
  /// One loop may take several steps of its axis at a time. If some are left over, its last
  /// iteration runs again, `remainder` further on, and overlaps itself.
  int stepped_loop = -1;
  Offsets remainder;

  /// As in `MoveCall`.
  int64_t element_bytes = 0;
  SmallVector<int64_t, kMaxPlanes> planes;
  ShuffleTable table;
  Offsets ahead;
};

struct PermuteKernel {
  std::string_view name;
  /// Empty if the kernel cannot do the problem.
  std::optional<PermuteSchedule> (*schedule)(const PermuteProblem& problem);
  void (*move)(const MoveCall& call);
};

/// Fastest first, and ending in the general kernel. Dispatch takes the first that applies.
std::span<const PermuteKernel> permute_kernels();

}  // namespace poolkit::cpu
