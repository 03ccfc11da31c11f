// The scalar arithmetic of means that both back ends share: rounding those of integers, and keeping
// those of floats from overflowing.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "core/arithmetic.h"
#include "core/host_device.h"

namespace poolkit {

/// Ties round to even. `divisor` must not be 0.
POOLKIT_HOST_DEVICE inline Wide divide_to_nearest_even(Wide sum, Wide divisor) {
  const Wide size = sum < 0 ? -sum : sum;
  const Wide by = divisor < 0 ? -divisor : divisor;
  // Dividing in 128 bits takes ten times as long.
  const Wide whole = ((size | by) >> 64) == 0
                         ? Wide{static_cast<uint64_t>(size) / static_cast<uint64_t>(by)}
                         : size / by;
  const Wide remainder = size - whole * by;
  const Wide rounded = whole + (remainder + (whole & 1) > by - remainder ? 1 : 0);
  return (sum < 0) != (divisor < 0) ? -rounded : rounded;
}

/// Doubles `half`, which is half of a mean. If `half` is finite then so were the mean's terms, and
/// only rounding can take the result out of range, so it is clamped.
template <class Real>
POOLKIT_HOST_DEVICE Real doubled_mean(Real half) {
  constexpr Real kLimit = std::numeric_limits<Real>::max() / 2;
  return 2 * (std::isfinite(half) ? std::fmin(std::fmax(half, -kLimit), kLimit) : half);
}

/// Sums float64 values without overflow, by writing each as a whole number of very large units and
/// a remainder, which are summed apart. A value below 2^960 is all remainder, so it loses nothing.
/// The parts of a larger one are short, so the mean of equal values is that value.
class SplitSum {
 public:
  struct alignas(16) Parts {
    POOLKIT_HOST_DEVICE Parts operator+(const Parts& other) const {
      return {units + other.units, remainder + other.remainder};
    }
    POOLKIT_HOST_DEVICE Parts operator/(double divisor) const {
      return {units / divisor, remainder / divisor};
    }

    double units;
    double remainder;
  };

  /// For sums of up to `terms` values. `is_mean` says that they will be divided by at least their
  /// number, so that the result of finite values is finite.
  SplitSum(int64_t terms, bool is_mean) : is_mean_(is_mean) {
    constexpr int kMinUnitBits = 26;
    const int growth = static_cast<int>(std::bit_width(static_cast<uint64_t>(terms))) + 1;
    unit_ = std::ldexp(1.0, 1024 - std::max(growth, kMinUnitBits));
    inverse_ = 1 / unit_;
  }

  POOLKIT_HOST_DEVICE Parts split(double value) const {
    if (std::fabs(value) < unit_ || !std::isfinite(value)) return {0, value};
    const double units = std::trunc(value * inverse_);
    return {units, value - units * unit_};
  }

  /// Combines parts that have been summed and, for a mean, divided.
  POOLKIT_HOST_DEVICE double join(const Parts& parts) const {
    const double value = std::fma(parts.units, unit_, parts.remainder);
    const bool rounded_out = is_mean_ && std::isinf(value) && std::isfinite(parts.remainder);
    return rounded_out ? std::copysign(std::numeric_limits<double>::max(), value) : value;
  }

 private:
  double unit_;
  double inverse_;
  bool is_mean_;
};

}  // namespace poolkit
