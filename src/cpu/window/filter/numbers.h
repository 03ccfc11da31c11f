// Elements of any real type as bits in the low end of a word: their order, their values, and
// results rounded into them.
#pragma once

#include <algorithm>
#include <bit>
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
    return (std::min(bits, highest) & compared) == sentinel || (skips_nan && is_nan(bits));
  }

  /// Keys are unsigned integers in the order of the values, or for a minimum in the reverse order.
  /// For a mode, -0 has the key of +0.
  uint64_t key_of(uint64_t bits) const {
    if (merges_zeros && bits == sign) bits = 0;
    return std::min(bits, highest) ^ flip ^ (is_float() && (bits & sign) != 0 ? sign - 1 : 0);
  }
  uint64_t bits_of(uint64_t key) const {
    key ^= flip;
    return key ^ (is_float() && (key & sign) != 0 ? sign - 1 : 0);
  }

  int bytes;
  /// The top bit, and all bits.
  uint64_t sign;
  uint64_t ones;
  /// Higher bits count as these. Any byte but 0 is a true bool, and Pillow's are 255. It is `ones`
  /// where that makes no difference.
  uint64_t highest;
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

/// Between doubles and float16 or bfloat16. It has no branches, so that loops of it are vectorized,
/// and does not depend on the rounding mode.
class HalfFormat {
 public:
  explicit HalfFormat(DType dtype);

  double value_of(uint64_t bits) const {
    const auto magnitude = static_cast<int64_t>(bits & 0x7FFF);
    const auto subnormal = std::bit_cast<int64_t>(static_cast<int32_t>(magnitude) * least_);
    const int64_t normal = (magnitude << (kDigits - digits_)) + ((kBias - bias_) << kDigits);
    const int64_t is_subnormal = -int64_t{magnitude >> digits_ == 0};
    const int64_t finite = (subnormal & is_subnormal) | (normal & ~is_subnormal);
    const int64_t special = (-int64_t{magnitude >= infinity_} & kInfinity) |
                            (-int64_t{magnitude > infinity_} & kLeadingOne / 2);
    return std::bit_cast<double>(static_cast<uint64_t>(finite | special) | (bits >> 15) << 63);
  }

  /// Rounds to nearest, and ties to even.
  uint64_t bits_of(double value) const {
    const int64_t magnitude = std::bit_cast<int64_t>(value) & INT64_MAX;
    const int64_t exponent = (magnitude >> kDigits) - kBias + bias_;
    const int64_t kept_exponent = std::max<int64_t>(exponent, 1);
    const int64_t dropped = std::min<int64_t>(kDigits - digits_ + kept_exponent - exponent, 63);
    const uint64_t mantissa = (magnitude & (kLeadingOne - 1)) | kLeadingOne;
    const uint64_t below_half = uint64_t{INT64_MAX} >> (64 - dropped);
    const auto rounded =
        static_cast<int64_t>((mantissa + below_half + ((mantissa >> dropped) & 1)) >> dropped);
    const int64_t quiet = -int64_t{magnitude > kInfinity} & (int64_t{1} << (digits_ - 1));
    return (std::bit_cast<uint64_t>(value) >> 63) << 15 |
           std::min(((kept_exponent - 1) << digits_) + rounded, infinity_) | quiet;
  }

 private:
  // Those of a double.
  static constexpr int64_t kDigits = 52;
  static constexpr int64_t kBias = 1023;
  static constexpr int64_t kLeadingOne = int64_t{1} << kDigits;
  static constexpr int64_t kInfinity = (2 * kBias + 1) << kDigits;

  int64_t infinity_;
  int64_t digits_;
  int64_t bias_;
  // The least subnormal.
  double least_;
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
