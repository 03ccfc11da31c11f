// Integer division that rounds the same way on both sides of zero. Divisors and moduli are
// positive.
#pragma once

#include <array>
#include <cstdint>

namespace poolkit {

/// Holds any product of two 64-bit values, so that planning can compute first and check after.
__extension__ using Wide = __int128;

template <class T>
constexpr T floor_divide(T value, T divisor) {
  if (divisor == 1) return value;
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

template <class T>
constexpr T ceil_divide(T value, T divisor) {
  if (divisor == 1) return value;
  return value / divisor + (value % divisor > 0 ? 1 : 0);
}

/// The remainder in [0, modulus), for negative values too.
constexpr int64_t floor_modulo(int64_t value, int64_t modulus) {
  return value % modulus + (value % modulus < 0 ? modulus : 0);
}

/// a * b / divisor, rounded down or up, for a and b that are not negative and a result that fits.
constexpr int64_t scale(int64_t a, int64_t b, int64_t divisor, bool up) {
  const Wide product = Wide{a} * b + (up ? divisor - 1 : 0);
  // Dividing in 128 bits is a library call.
  return product <= INT64_MAX ? static_cast<int64_t>(product) / divisor
                              : static_cast<int64_t>(product / divisor);
}

/// The x in [0, modulus) with value * x = 1, for coprime arguments.
constexpr int64_t modular_inverse(int64_t value, int64_t modulus) {
  std::array<int64_t, 2> remainder{modulus, value % modulus};
  std::array<int64_t, 2> multiple{0, 1};
  while (remainder[1] != 0) {
    const int64_t quotient = remainder[0] / remainder[1];
    remainder = {remainder[1], remainder[0] - quotient * remainder[1]};
    multiple = {multiple[1], multiple[0] - quotient * multiple[1]};
  }
  return (multiple[0] + modulus) % modulus;
}

}  // namespace poolkit
