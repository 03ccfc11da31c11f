// Between elements of any type and the doubles that moments are taken of.
#pragma once

#include "cpu/base/nest.h"
#include "cpu/window/filter/numbers.h"

namespace poolkit::cpu {

/// The bits of a skipped value: -0, which changes no sum. An element that is -0 is loaded as +0.
inline constexpr uint64_t kSkippedValue = uint64_t{1} << 63;
/// The bits of a short window's result: a signalling NaN, which no arithmetic gives.
inline constexpr uint64_t kShortResult = 0x7FF4'0000'0000'0000;

/// What a tile's values hold, as bits.
enum Found : unsigned {
  kFoundSkipped = 1,
  /// An integer beyond `exact_bits`, or a finite float whose square may overflow.
  kFoundHuge = 2,
  /// A float whose square may vanish.
  kFoundTiny = 4,
};

inline constexpr int kLimbBits = 22;
inline constexpr int kLimbs = 3;

struct ValueFormat {
  ElementFormat elements;
  DType dtype;
  /// Integers of up to this many bits, beside the sign, have exact sums and means.
  int exact_bits;
  /// If not negative, only this limb of each integer is loaded. The highest has the sign.
  int limb = -1;
};

/// The target's lanes are dense. Returns a set of `Found`.
unsigned load_values(const ValueFormat& format, const std::byte* source, const Nest& nest,
                     double* target);

/// Skips the values whose byte in the mask is set, and returns whether there are any.
bool skip_masked(const std::byte* mask, const Nest& nest, double* values);

/// Rounds to the result's dtype, and returns whether all fit. The source's lanes are dense, and the
/// rounding mode is to nearest.
bool store_results(const FilterDesc& desc, const double* source, const Nest& nest,
                   const TypedPointer& target);

}  // namespace poolkit::cpu
