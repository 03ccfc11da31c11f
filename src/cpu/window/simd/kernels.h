// The window micro-kernels of the processor's best SIMD target.
#pragma once

#include "cpu/window/simd/step.h"
#include "poolkit/dtype.h"

namespace poolkit::cpu {

/// A tensor holds elements. Between passes they stand in scratch as lanes, in the type and encoding
/// in which the reducer accumulates them.
enum Form { kAsLanes, kAsElements };

/// One reducer's micro-kernels, by the form of their source and then of their target. Null where
/// there is none.
struct ReducerKernels {
  /// The lanes of a vector.
  int width;
  int lane_bytes;
  /// Whether elements and lanes are the same thing.
  bool lanes_are_elements = false;
  /// Whether an element may be taken twice.
  bool idempotent = false;

  /// Combines `taps`.
  MicroKernel* taps[2][2]{};
  /// The same, with a stride of 2 along a run: in the source, or for a gradient in the target.
  MicroKernel* pairs[2][2]{};
  /// From elements to elements, for disjoint windows of 3 along a run.
  MicroKernel* triples{};
  /// From elements to elements, where each tap starts a run of `windows.window` others.
  MicroKernel* tap_runs{};
  /// Reduces `windows` by van Herk's method, into lanes.
  MicroKernel* scan[2]{};
  /// Reduces each of `windows` to one vector of lanes, taking `length` elements at a time.
  MicroKernel* fold[2]{};

  // Only exact sums have these two, which subtract what leaves a window.

  /// From elements to lanes, one line after another. A sum for each lane is kept in `scratch`. It
  /// gains the `paired_taps`, is stored unless there is no target, and loses the other taps.
  MicroKernel* slide{};
  /// Along a row of lanes, `advance` at a time. The first vector is the sum of `windows.window`
  /// that lie `windows.stride` apart, and each next one gains and loses taps likewise.
  MicroKernel* run_along[2]{};
};

/// A reducer, and the constants that make it serve a type.
struct Reduction {
  const ReducerKernels* kernels = nullptr;
  /// If set, `kernels` drop a NaN but raise the invalid flag, and these keep it.
  const ReducerKernels* exact = nullptr;
  uint64_t flip = 0;
  uint64_t identity = 0;
};

/// The maximum or minimum of any real type.
Reduction extreme_of(DType dtype, bool minimum);
/// The same for floats, with its index, in one pass. A tap's bits are its index. Vectors run along
/// channels if `row_stride` is 0. Otherwise it is 1 to 3, and they run along rows of the work type.
Reduction argmax_of(DType dtype, bool minimum, int64_t row_stride);
/// The maximum of signed keys of 4 or 8 bytes. Those of 8 must read as positive, normal doubles.
Reduction largest_key(int bytes, uint64_t lowest);

/// The sum of floats, which can be divided.
Reduction float_sum_of(DType dtype);
/// The sum of 8 or 16-bit integers in lanes of `lane_bytes`, which must be divided by at least
/// their number. Signed ones are biased, so their divisor must be exactly that. The rounding mode
/// must be to nearest.
Reduction integer_mean_of(DType dtype, int lane_bytes);
// The source of these two is of the work type if it runs `along_rows`.

/// One pass that adds floats times their taps' weights.
Reduction weighted_sum_of(DType dtype, bool along_rows);
/// One pass that adds the floats whose compact index is their tap's number.
Reduction selected_sum_of(DType dtype, bool along_rows);

/// Reducers of lanes of 16 bytes, which take one at a time. The high half of the key's identity is
/// `lowest`, and its low half 0.
Reduction largest_wide_key(uint64_t lowest);
Reduction sum_of_wide_integers();
Reduction sum_of_split_floats();
Reduction sum_of_extended_floats();

/// These move `length` pixels of each phase between a row and its `windows.stride` phases, which
/// `taps` locate. A pixel has `windows.window` bytes, fewer than a vector. All offsets count bytes.
/// They work in scratch, and overrun by up to a strip for each phase.
MicroKernel* deinterleave_kernel(int64_t pixel_bytes, int64_t phases);
MicroKernel* interleave_kernel(int64_t pixel_bytes, int64_t phases);
/// Whether they need a tap for every phase. Otherwise only those that have one are moved.
constexpr bool shuffles_all_phases(int64_t pixel_bytes, int64_t phases) {
  return phases <= 4 && pixel_bytes <= 8 && (pixel_bytes & (pixel_bytes - 1)) == 0;
}

/// Identifies the target that these functions now choose. Tests switch it.
int64_t simd_target();

}  // namespace poolkit::cpu
