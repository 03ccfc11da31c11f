// Integer division that rounds the same way on both sides of zero. Divisors are positive.
#pragma once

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

}  // namespace poolkit
