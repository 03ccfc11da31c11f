// The permute engine's kernel list. Dispatch, the tests and the kernel benchmark all read it.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "core/geometry/permute_geometry.h"
#include "core/shape.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/base/view.h"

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

/// Axes whose elements lie side by side on one side, from the outermost to the innermost.
using AxisGroup = SmallVector<int, kMaxRank>;

/// The axes that a kernel handles itself. Its loop nest has the rest.
struct PermuteSchedule {
  AxisGroup dense_in_target{};
  AxisGroup dense_in_source{};
  /// The axis that vectors run along, if any.
  int lanes = -1;
};

struct MoveCall;

struct PermuteKernel {
  std::string_view name;
  /// Empty if the kernel cannot do the problem.
  std::optional<PermuteSchedule> (*schedule)(const PermuteProblem& problem);
  void (*move)(const MoveCall& call);
};

/// The maximum number of elements in a group, in one call.
inline constexpr int64_t kMaxGroup = 256;

/// Fastest first, and ending in the general kernel. Dispatch takes the first that applies.
std::span<const PermuteKernel> permute_kernels();

}  // namespace poolkit::cpu
