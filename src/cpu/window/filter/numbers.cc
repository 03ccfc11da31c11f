#include "cpu/window/filter/numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/mean_arithmetic.h"
#include "core/types.h"
#include "cpu/base/words.h"
#include "cpu/window/filter/problem.h"

namespace poolkit::cpu {
namespace {

uint64_t infinity_in(DType dtype) {
  if (is_half(dtype)) return infinity_bits(dtype);
  if (dtype == DType::float32) return std::bit_cast<uint32_t>(HUGE_VALF);
  return dtype == DType::float64 ? std::bit_cast<uint64_t>(HUGE_VAL) : 0;
}

// Unlike `std::nearbyint`, it does not depend on the caller's rounding mode.
double nearest_even(double value) {
  const double away = std::round(value);
  return std::abs(away - value) == 0.5 ? 2 * std::round(value / 2) : away;
}

// An extreme of bytes is true where that of their bools is, so those can be read in place.
bool must_clamp_bools(const FilterDesc& desc) {
  return desc.dtype == DType::boolean &&
         (!is_extreme(desc) || desc.sentinel || desc.result_dtype != DType::boolean);
}

// A double that rounds to the same narrower float as `value` does.
double double_rounded_to_odd(Wide value) {
  const auto near = static_cast<double>(value);
  const Wide error = (static_cast<Wide>(near) - value) * (value < 0 ? -1 : 1);
  if (error == 0) return near;
  return std::bit_cast<double>((std::bit_cast<uint64_t>(near) - (error > 0 ? 1 : 0)) | 1);
}

ResultBits integer_bits(Wide value, DType dtype) {
  const int bits = dtype == DType::boolean ? 1 : 8 * size_of(dtype);
  const Wide lowest = is_signed_integer(dtype) ? -(Wide{1} << (bits - 1)) : 0;
  if (value < lowest || value >= lowest + (Wide{1} << bits)) return std::nullopt;
  return static_cast<uint64_t>(value) & (UINT64_MAX >> (64 - bits));
}

}  // namespace

ElementFormat::ElementFormat(const FilterDesc& desc)
    : bytes(size_of(desc.dtype)),
      sign(uint64_t{1} << (8 * bytes - 1)),
      ones(sign | (sign - 1)),
      highest(must_clamp_bools(desc) ? 1 : ones),
      infinity(infinity_in(desc.dtype)),
      flip((is_float() || is_signed_integer(desc.dtype) ? sign : 0) ^
           (desc.statistic == Statistic::min ? ones : 0)),
      skips_nan(desc.skips_nan && is_float()),
      merges_zeros(desc.statistic == Statistic::mode && is_float()) {
  if (is_float()) lowest_key = ones ^ sign ^ infinity;
  if (desc.dtype == DType::boolean && desc.statistic == Statistic::min) lowest_key = key_of(1);
  if (!desc.sentinel) return;
  compared = is_float() && (*desc.sentinel & (sign - 1)) == 0 ? sign - 1 : ones;
  sentinel = *desc.sentinel & compared;
}

HalfFormat::HalfFormat(DType dtype)
    : infinity_(infinity_bits(dtype)),
      digits_(std::countr_zero(infinity_bits(dtype))),
      bias_((infinity_ >> digits_) / 2),
      least_(std::bit_cast<double>((kBias + 1 - bias_ - digits_) << kDigits)) {}

uint64_t load_element(const TypedPointer& origin, int64_t offset) {
  const int64_t bytes = size_of(origin.dtype);
  return for_word_type(bytes, [&]<class Word>(Word) {
    return static_cast<uint64_t>(load_word<Word>(origin.data + offset * bytes));
  });
}

void store_element(uint64_t bits, const TypedPointer& origin, int64_t offset) {
  const int64_t bytes = size_of(origin.dtype);
  for_word_type(bytes, [&]<class Word>(Word) {
    store_word(static_cast<Word>(bits), origin.data + offset * bytes);
  });
}

double real_value(uint64_t bits, DType dtype) {
  if (dtype == DType::float64) return std::bit_cast<double>(bits);
  if (dtype == DType::float32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return HalfFormat(dtype).value_of(bits);
}

Wide integer_value(uint64_t bits, DType dtype) {
  if (dtype == DType::boolean) return bits != 0 ? 1 : 0;
  return for_integer_type(dtype, [&]<class T>(T) { return Wide{static_cast<T>(bits)}; });
}

ResultBits rounded_real(double value, DType dtype) {
  if (dtype == DType::float64) return std::bit_cast<uint64_t>(value);
  if (dtype == DType::float32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (is_half(dtype)) return HalfFormat(dtype).bits_of(value);
  if (!(std::abs(value) <= 0x1p64)) return std::nullopt;
  return integer_bits(static_cast<Wide>(nearest_even(value)), dtype);
}

ResultBits rounded_ratio(Wide dividend, Wide divisor, DType dtype) {
  if (!is_floating(dtype)) {
    return integer_bits(divisor == 1 ? dividend : divide_to_nearest_even(dividend, divisor), dtype);
  }
  const double rounded =
      dtype == DType::float64 ? static_cast<double>(dividend) : double_rounded_to_odd(dividend);
  return rounded_real(rounded / static_cast<double>(divisor), dtype);
}

ResultBits rounded_midpoint(uint64_t low, uint64_t high, const FilterDesc& desc) {
  if (low == high && desc.dtype == desc.result_dtype) return low;
  if (is_floating(desc.dtype)) {
    return rounded_real(std::midpoint(real_value(low, desc.dtype), real_value(high, desc.dtype)),
                        desc.result_dtype);
  }
  return rounded_ratio(integer_value(low, desc.dtype) + integer_value(high, desc.dtype), 2,
                       desc.result_dtype);
}

}  // namespace poolkit::cpu
