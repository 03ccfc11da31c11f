// Elements of any real type as bits in the low end of a word: their order, their values, and
// results rounded into them.
#pragma once

#include <cstdint>
#include <optional>

#include "core/arithmetic.h"
#include "core/geometry/filter_geometry.h"
#include "cpu/base/view.h"

namespace poolkit::cpu {

/// What a filter must know of its elements' bits.
struct ElementFormat {
  explicit ElementFormat(const FilterDesc& desc);

  bool is_float() const { return infinity != 0; }
  bool is_nan(uint64_t bits) const { return is_float() && (bits & ~sign) > infinity; }
  bool is_missing(uint64_t bits) const {
    return (bits & compared) == sentinel || (skips_nan && is_nan(bits));
  }

  /// Keys are unsigned integers in the order of the values, or for a minimum in the reverse order.
  /// For a mode, -0 has the key of +0.
  uint64_t key_of(uint64_t bits) const {
    if (merges_zeros && bits == sign) bits = 0;
    return bits ^ flip ^ (is_float() && (bits & sign) != 0 ? sign - 1 : 0);
  }
  uint64_t bits_of(uint64_t key) const {
    key ^= flip;
    return key ^ (is_float() && (key & sign) != 0 ? sign - 1 : 0);
  }

  int bytes;
  /// The top bit, and all bits.
  uint64_t sign;
  uint64_t ones;
  /// 0 for integers.
  uint64_t infinity;
  uint64_t flip;
  /// That of the value which no extreme prefers. For floats, the keys below it are NaNs.
  uint64_t lowest_key = 0;
  /// An element is missing if its `compared` bits are the sentinel. With no sentinel, none can be.
  uint64_t compared = 0;
  uint64_t sentinel = 1;
  bool skips_nan;
  bool merges_zeros;
};

uint64_t load_element(const TypedPointer& origin, int64_t offset);
void store_element(uint64_t bits, const TypedPointer& origin, int64_t offset);

/// `dtype` is floating for the one, and an integer type or bool for the other.
double real_value(uint64_t bits, DType dtype);
Wide integer_value(uint64_t bits, DType dtype);

/// A result's bits, or nothing if it does not fit an integer type or bool.
using ResultBits = std::optional<uint64_t>;

/// These round to nearest, and ties to even. `divisor` is positive.
ResultBits rounded_real(double value, DType dtype);
ResultBits rounded_ratio(Wide dividend, Wide divisor, DType dtype);
/// The mean of two elements, which may be the same one, in the result's dtype.
ResultBits rounded_midpoint(uint64_t low, uint64_t high, const FilterDesc& desc);

}  // namespace poolkit::cpu
