// The permute engine on CUDA: any copy that a loop nest describes.
#pragma once

#include "core/geometry/permute_geometry.h"
#include "cuda/device/words.cuh"
#include "cuda/runtime/kernel_list.h"

namespace poolkit::cuda {

/// The tensors of a permutation's loops.
enum PermuteSide { kSource, kTarget };

/// Copies elements of any size, at any address, along at most `kMaxRank` loops whose strides are in
/// bytes. No count is 0, and no byte of the target is reached twice.
Status permute_loops(Context& context, const Loops<2>& loops, int64_t element_bytes,
                     const std::byte* source, std::byte* target);

/// A geometry's factors as loops. Strides are multiplied by `units`, such as the bytes in an
/// element.
Loops<2> factor_loops(const PermuteGeometry& geometry, const StrideArray& input,
                      const StrideArray& output, int64_t units);

/// For a geometry that `regroups`, which has one kernel of its own.
Status permute_groups(Context& context, const PermuteGeometry& geometry, const StridedData& x,
                      const StridedData& y);
inline constexpr std::string_view kRegroupName = "regroup";

/// The argument of every kernel except `regroup`.
struct PermuteCall : WordLoops<2> {
  const std::byte* source;
  std::byte* target;
};

extern const KernelEntry<PermuteCall> kInterleaveKernel;
extern const KernelEntry<PermuteCall> kDeinterleaveKernel;
extern const KernelEntry<PermuteCall> kTiledPermuteKernel;

}  // namespace poolkit::cuda
