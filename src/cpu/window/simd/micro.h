// The window engine's micro-kernels. They keep the contract in nest.h.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "cpu/base/nest.h"
#include "cpu/base/view.h"
#include "cpu/simd/convert.h"
#include "poolkit/options.h"

namespace poolkit::cpu {

/// The most taps in one call. An f32 sum of this many is within 4e-6 of exact.
inline constexpr int kMaxTaps = 64;

/// The bytes that every target can permute at will.
inline constexpr int64_t kBlockBytes = 16;

/// Extremes of bytes take this many short rows at once, such as the pixels of a picture, if the
/// rows are `stride` apart in the source and follow one another in the target.
constexpr int64_t rows_per_block(int64_t length, int64_t stride) {
  const bool packs = length > 0 && length < kBlockBytes && stride > length;
  return packs ? (kBlockBytes - length) / stride + 1 : 1;
}

struct Taps {
  int count = 0;
  /// From the nest's source offset.
  std::array<int64_t, kMaxTaps> offset;
  /// For argmax positions: what to report for the tap.
  std::array<int32_t, kMaxTaps> position;

  int64_t furthest() const { return *std::max_element(offset.begin(), offset.begin() + count); }

  void add(int64_t tap_offset, int64_t tap_position = 0) {
    offset[count] = tap_offset;
    position[count++] = static_cast<int32_t>(tap_position);
  }
};

/// target = reduce(source[tap] for each tap) / divisor.
/// The target has the source's type, or for a sum its work type. Sums are of floating types only.
struct ReduceCall {
  Reducer reducer;
  TypedPointer source;
  TypedPointer target;
  const Nest& nest;
  const Taps& taps;
  /// For sums only.
  double divisor = 1;
};

void reduce_to_sums(const ReduceCall& call, int64_t length);
void reduce_to_min_max(const ReduceCall& call, int64_t length);

/// Each tap is `length` adjacent elements, however many, and vectors run along them.
inline void reduce_spans(const ReduceCall& call, int64_t length) {
  (call.reducer == Reducer::sum ? reduce_to_sums : reduce_to_min_max)(call, length);
}
/// Vectors run along the outputs.
inline void reduce_taps(const ReduceCall& call) { reduce_spans(call, 0); }

/// Windows of adjacent elements along one axis, of which only elements 0 to `elements` - 1 are
/// real.
struct Sliding {
  /// The first element of the first window.
  int64_t first = 0;
  int64_t elements = 0;
  int64_t outputs = 0;
};

/// Overlapping windows along an axis that is not in the nest, in a time that does not grow with
/// them. Types are as for a `ReduceCall`, but a sum's target always has the work type.
struct ScanCall {
  Reducer reducer;
  TypedPointer source;  ///< At element 0.
  TypedPointer target;
  const Nest& nest;
  Sliding axis;
  Offsets axis_stride;
  /// At most `kMaxTaps`.
  int64_t window;
  int64_t stride;
  double divisor = 1;
};

void scan(const ScanCall& call);

/// Small square windows on planes whose rows are dense, padding included. The source and target
/// have one type.
struct MarchCall {
  Reducer reducer;
  TypedPointer source;  ///< At element 0 of the first plane's row 0.
  /// Anything from here to the source's end may be loaded.
  const std::byte* readable;
  TypedPointer target;
  const Nest& planes;
  int64_t window;
  int64_t stride;
  Sliding rows;
  Offsets row_stride;
  /// In elements, of which an element has `channels`: more than one only with stride 1.
  Sliding lanes;
  int64_t channels;
  /// A sum is divided by the product of these at its output. If it `weighs`, each term is instead
  /// multiplied by them at its element, counted from `first`. Lanes need a vector of slack.
  const float* row_factors = nullptr;
  const float* lane_factors = nullptr;
  bool weighs = false;
};

/// Whether `march` has this case. It weighs only with stride 1.
constexpr bool can_march(DType dtype, Reducer reducer, int64_t window, int64_t stride) {
  const bool bytes = dtype == DType::int8 || dtype == DType::uint8;
  const bool floats =
      dtype == DType::float32 || dtype == DType::float16 || dtype == DType::bfloat16;
  return (floats || (bytes && reducer != Reducer::sum)) &&
         ((window == 3 && stride <= 2) || (window == 5 && stride == 1));
}

void march(const MarchCall& call);

/// target = the first NaN among the taps, else the first maximum; positions = where it stands.
/// Floating types only.
struct ArgmaxCall {
  TypedPointer source;
  TypedPointer target;  ///< Of the source's type.
  /// Follows the nest's index stream. If int64, it gets `origin` + the nest's value + the
  /// argmax's position. Otherwise it has the work type's width and gets the position alone.
  TypedPointer positions;
  const Nest& nest;
  const Taps& taps;
  int64_t origin = 0;
  /// Positions from an earlier call, laid out like the source, to add to the taps' own.
  const void* carried = nullptr;
};

void find_argmax(const ArgmaxCall& call);

inline constexpr int64_t kRouteLanes = 4;

/// sums[tap] += gradient, for the tap whose position plus `origin` plus the nest's value is the one
/// in `positions`. All those fit in 31 bits. The lanes are dense, a multiple of `kRouteLanes` long,
/// and have one value.
struct RouteCall {
  const float* gradients;
  TypedPointer positions;  ///< int32 or int64, along the nest's index stream.
  float* sums;
  const Nest& nest;
  const Taps& taps;
  int64_t origin;
};

/// Returns how many gradients found their tap.
int64_t route(const RouteCall& call);

}  // namespace poolkit::cpu
