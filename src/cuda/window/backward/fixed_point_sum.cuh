// A fixed-point accumulator. Threads add to it with integer atomics, so the result has the same
// bits in any order.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/arithmetic.h"
#include "cuda/device/numbers.cuh"

namespace poolkit::cuda {

/// It must start with all bits zero. Floating terms take two passes: `measure` finds the largest
/// exponent, and `add` then adds them in 128-bit fixed point, scaled so that the largest term has
/// `spare_bits` zeros below it.
class FixedPointSum {
 public:
  /// The maximum number of spare bits that leaves room for the sum of `terms` terms.
  static int spare_bits_for(int64_t terms) {
    return 126 - (kFractionBits + 1) - static_cast<int>(std::bit_width<uint64_t>(terms));
  }

  __device__ void measure(double term) {
    if (std::isfinite(term)) {
      atomicMax(&exponent_, exponent_of(term));
    } else {
      atomicOr(&infinities_, (term < 0 ? 0 : kPositive) | (term > 0 ? 0 : kNegative));
    }
  }

  __device__ void add(double term, int spare_bits) {
    const int below = exponent_ - exponent_of(term);
    // A term is above the largest only if it is not finite, or if its index has changed since.
    if (below < 0 || below > spare_bits + kFractionBits) return;
    constexpr uint64_t kOne = uint64_t{1} << kFractionBits;
    const auto bits = cast_bits<uint64_t>(std::abs(term));
    const Wide size = Wide{bits < kOne ? bits : kOne + bits % kOne} << spare_bits >> below;
    const Wide fixed = term < 0 ? -size : size;
    const auto low = static_cast<Limb>(fixed);
    const Limb carry = low != 0 && atomicAdd(&low_, low) + low < low ? 1 : 0;
    atomicAdd(&high_, static_cast<Limb>(fixed >> 64) + carry);
  }

  __device__ double sum(int spare_bits) const {
    if (infinities_ != 0) {
      return infinities_ == kPositive ? INFINITY : infinities_ == kNegative ? -INFINITY : NAN;
    }
    const Wide fixed = Wide{static_cast<int64_t>(high_)} << 64 | low_;
    return std::ldexp(static_cast<double>(fixed), exponent_ - kBias - kFractionBits - spare_bits);
  }

  /// Integers take one pass, and wrap around.
  __device__ void add_integer(uint64_t term) { atomicAdd(&low_, Limb{term}); }
  __device__ uint64_t integer_sum() const { return low_; }

 private:
  // CUDA's atomics take this type, and not uint64_t.
  using Limb = unsigned long long;
  static constexpr int kFractionBits = 52;
  static constexpr int kBias = 1023;
  // The flags of `infinities_`. A NaN sets both.
  static constexpr unsigned kPositive = 1;
  static constexpr unsigned kNegative = 2;

  __device__ static int exponent_of(double term) {
    return std::max(static_cast<int>(cast_bits<uint64_t>(std::abs(term)) >> kFractionBits), 1);
  }

  Limb low_ = 0;
  Limb high_ = 0;
  int exponent_ = 0;
  unsigned infinities_ = 0;
};

}  // namespace poolkit::cuda
