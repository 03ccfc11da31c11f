// Fast integer division by a divisor that the host knows, as a multiplication and a shift. A GPU
// has no instruction for integer division.
#pragma once

#include <cuda_runtime.h>

#include <bit>
#include <cstdint>
#include <type_traits>

#include "core/arithmetic.h"

namespace poolkit::cuda {

/// `Index` is int32_t or int64_t. Divisors are positive, and dividends are not negative.
template <class Index>
class Divider {
 public:
  struct Parts {
    Index quotient;
    Index remainder;
  };

  Divider() = default;
  explicit Divider(int64_t divisor)
      : divisor_(static_cast<Index>(divisor)),
        shift_(static_cast<int>(std::bit_width(static_cast<uint64_t>(divisor - 1)))),
        magic_(static_cast<Bits>(
            (((Wide{1} << shift_) - divisor) << (8 * sizeof(Index))) / divisor + 1)) {}

  __host__ __device__ Index divisor() const { return divisor_; }

  __device__ Index divide(Index value) const {
    const auto bits = static_cast<Bits>(value);
    if constexpr (sizeof(Index) == 4) {
      return static_cast<Index>((__umulhi(bits, magic_) + bits) >> shift_);
    } else {
      return static_cast<Index>((__umul64hi(bits, magic_) + bits) >> shift_);
    }
  }

  __device__ Parts divmod(Index value) const {
    const Index quotient = divide(value);
    return {quotient, value - quotient * divisor_};
  }

  /// Returns `value % divisor`, and replaces `value` by the quotient. Repeated calls decompose a
  /// linear index into coordinates, from the innermost.
  __device__ Index take_remainder(Index& value) const {
    const Parts parts = divmod(value);
    value = parts.quotient;
    return parts.remainder;
  }

 private:
  using Bits = std::make_unsigned_t<Index>;

  Index divisor_ = 1;
  int shift_ = 0;
  Bits magic_ = 1;
};

}  // namespace poolkit::cuda
