// The element-wise arithmetic that graphs need between ops, on dense tensors of one shape: how a
// map is described, and the scalar functions that both back ends compute it with.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/host_device.h"
#include "core/small_vector.h"
#include "poolkit/dtype.h"

namespace poolkit {

inline constexpr int kMaxMapInputs = 3;

/// abs(v) to the power `exponent`, times the sign of v if `is_odd`. At v = 0 it is 0, unless the
/// exponent is 0 and it is not odd. So {1, true} is v itself.
struct Power {
  double exponent = 1;
  bool is_odd = true;
};

struct ElementMap {
  enum class Kind {
    /// One input, between any two of the floating types, the integer types and bool. A floating
    /// result is rounded once, to nearest even. From floating to integer it truncates and
    /// saturates, and NaN gives 0. Between integers it wraps. Anything but 0 is true, NaN included.
    cast,
    /// Two inputs and the result have one floating type. The sum is rounded once.
    add,
    /// `scale` times one power of each input. All are float64.
    power_product,
  };

  Kind kind = Kind::cast;
  DType source = DType::float32;
  DType target = DType::float32;
  double scale = 1;
  SmallVector<Power, kMaxMapInputs> powers{};
};

/// Inputs that a map does not use are null.
using MapInputs = std::array<const void*, kMaxMapInputs>;

/// Truncates and saturates. NaN gives 0.
template <class Integer, class Real>
POOLKIT_HOST_DEVICE Integer saturated(Real value) {
  constexpr Integer kLowest = std::numeric_limits<Integer>::min();
  constexpr Integer kHighest = std::numeric_limits<Integer>::max();
  // `kHighest` may round up in `Real`, to the first value that does not fit.
  if (value >= static_cast<Real>(kHighest)) return kHighest;
  if (value > static_cast<Real>(kLowest)) return static_cast<Integer>(value);
  return value < 0 ? kLowest : 0;
}

/// Truncates an integer to the 24 bits of a float, and sets the last bit if any were lost. Rounding
/// the result to a half type gives what rounding the integer would, with no double rounding.
/// `leading_zeros` counts those of `magnitude`.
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
