// Floats whose exponent cannot overflow, for the powers in an Lp norm.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace poolkit::cpu {

/// `mantissa` times 2 to the `exponent`, which is an integer. The mantissa is not normalized, and
/// it alone says whether the number is infinite or NaN.
struct alignas(16) ExtendedFloat {
  static ExtendedFloat of(double value) {
    if (value == 0) return {};
    int exponent = 0;
    const double mantissa = std::frexp(value, &exponent);
    return {mantissa, std::isfinite(value) ? static_cast<double>(exponent) : 0};
  }

  double rounded() const {
    return std::ldexp(mantissa, static_cast<int>(std::clamp(exponent, -5000.0, 5000.0)));
  }

  ExtendedFloat operator+(const ExtendedFloat& other) const {
    const double larger = std::max(exponent, other.exponent);
    const auto aligned = [&](const ExtendedFloat& term) {
      const auto shift = static_cast<int64_t>(std::max(term.exponent - larger, -900.0));
      return term.mantissa * std::bit_cast<double>((shift + 1023) << 52);
    };
    return {aligned(*this) + aligned(other), larger};
  }
  ExtendedFloat operator*(const ExtendedFloat& other) const {
    return {mantissa * other.mantissa, exponent + other.exponent};
  }
  ExtendedFloat operator/(const ExtendedFloat& other) const {
    return {mantissa / other.mantissa, exponent - other.exponent};
  }

  /// The magnitude to the power `p`, or with `is_root` to 1 / p. The exponent's product is carried
  /// in two doubles, or its rounding would swamp the mantissa's.
  ExtendedFloat raised(double p, bool is_root) const {
    if (mantissa == 0 || !std::isfinite(mantissa))
      return {std::abs(mantissa), mantissa == 0 ? kZeroExponent : 0};
    const double logarithm = std::log2(std::abs(mantissa));
    const double high = is_root ? exponent / p : exponent * p;
    const double low = is_root ? (std::fma(-high, p, exponent) + logarithm) / p
                               : std::fma(exponent, p, -high) + logarithm * p;
    const double whole = std::round(high + low);
    return {std::exp2(high - whole + low), whole};
  }

  static constexpr double kZeroExponent = -0x1p100;

  double mantissa = 0;
  double exponent = kZeroExponent;
};

}  // namespace poolkit::cpu
