// The scalar strides of an `ElementMap`, which both back ends share.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/element_map.h"
#include "core/host_device.h"

namespace poolkit {

/// Truncates and saturates. NaN gives 0.
template <class Integer, class Real>
POOLKIT_HOST_DEVICE Integer saturated(Real value) {
  constexpr Integer kLowest = std::numeric_limits<Integer>::min();
  constexpr Integer kHighest = std::numeric_limits<Integer>::max();
  // The highest may round up, to the first value that does not fit.
  if (value >= static_cast<Real>(kHighest)) return kHighest;
  if (value > static_cast<Real>(kLowest)) return static_cast<Integer>(value);
  return value < 0 ? kLowest : 0;
}

/// Cuts an integer to the 24 bits of a float, and sets the last if any were lost. Rounding that to
/// a half type gives what rounding the integer would. `leading_zeros` is that of the magnitude.
POOLKIT_HOST_DEVICE inline float rounded_to_odd(bool is_negative, uint64_t magnitude,
                                                int leading_zeros) {
  constexpr int kSpareBits = 64 - std::numeric_limits<float>::digits;
  const uint64_t last = uint64_t{1}
                        << (leading_zeros < kSpareBits ? kSpareBits - leading_zeros : 0);
  const uint64_t lost = magnitude & (last - 1);
  const auto kept = static_cast<float>((magnitude - lost) | (lost != 0 ? last : 0));
  return is_negative ? -kept : kept;
}

POOLKIT_HOST_DEVICE inline double raised(double value, const Power& power) {
  if (power.exponent == 0 && !power.is_odd) return 1;
  if (value == 0 || std::isnan(value)) return power.is_odd ? value : std::fabs(value);
  double magnitude = std::fabs(value);
  if (power.exponent != 1) magnitude = std::pow(magnitude, power.exponent);
  return power.is_odd && value < 0 ? -magnitude : magnitude;
}

}  // namespace poolkit
