#include "core/geometry/number_bits.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/types.h"

namespace poolkit {
namespace {

int fraction_bits_of(DType dtype) {
  switch (dtype) {
    case DType::float16: return 10;
    case DType::bfloat16: return 7;
    case DType::float32: return 23;
    default: return 52;
  }
}

// An integer that no double holds is rounded to the neighbour whose last bit is set. Rounding that
// to a narrower type gives what rounding the integer would.
double rounded_to_odd(Wide value) {
  const auto size = static_cast<uint64_t>(value < 0 ? -value : value);
  const int dropped = std::max(static_cast<int>(std::bit_width(size)) - 53, 0);
  const uint64_t kept = size >> dropped;
  const uint64_t sticky = kept << dropped == size ? 0 : 1;
  return std::ldexp(static_cast<double>(kept | sticky), dropped) * (value < 0 ? -1 : 1);
}

std::optional<uint64_t> floating_bits(double value, DType dtype) {
  const int width = 8 * size_of(dtype);
  const int fraction = fraction_bits_of(dtype);
  const int exponent_bits = width - 1 - fraction;
  const uint64_t infinity = ((uint64_t{1} << exponent_bits) - 1) << fraction;
  if (std::isnan(value)) return infinity | uint64_t{1} << (fraction - 1);
  const uint64_t sign = std::signbit(value) ? uint64_t{1} << (width - 1) : 0;
  if (value == 0) return sign;
  if (std::isinf(value)) return sign | infinity;

  // The leading bit of the significand, and any carry from rounding, add to the exponent.
  const int min_exponent = 2 - (1 << (exponent_bits - 1));
  const int exponent = std::max(std::ilogb(value), min_exponent);
  const auto significand = std::llrint(std::ldexp(std::fabs(value), fraction - exponent));
  const uint64_t bits = (static_cast<uint64_t>(exponent - min_exponent) << fraction) + significand;
  return bits < infinity ? std::optional(sign | bits) : std::nullopt;
}

std::optional<uint64_t> integer_bits(Wide value, DType dtype) {
  const Wide count = dtype == DType::boolean ? 2 : Wide{1} << (8 * size_of(dtype));
  const Wide lowest = is_signed_integer(dtype) ? -count / 2 : 0;
  if (value < lowest || value >= lowest + count) return std::nullopt;
  return static_cast<uint64_t>(value & (count - 1));
}

}  // namespace

std::optional<uint64_t> bits_of(const Number& number, DType dtype) {
  return std::visit(
      [&]<class T>(T value) -> std::optional<uint64_t> {
        if constexpr (std::is_integral_v<T>) {
          if (!is_floating(dtype)) return integer_bits(value, dtype);
          if (dtype != DType::float64) return floating_bits(rounded_to_odd(value), dtype);
        }
        if (is_floating(dtype)) return floating_bits(static_cast<double>(value), dtype);
        // The only whole number within 64 bits that is held as a double is -0.0.
        return value == 0 ? std::optional<uint64_t>(0) : std::nullopt;
      },
      number.value());
}

std::string number_text(const Number& number) {
  return std::visit(
      []<class T>(T value) {
        if constexpr (std::is_integral_v<T>) {
          return std::to_string(value);
        } else {
          // "-0" would be read as an integer.
          return value == 0 ? "-0.0" : number_text(value);
        }
      },
      number.value());
}

}  // namespace poolkit
