

#include "cpu/window/filter/moments/simd/packed_sums.h"

#include <algorithm>
#include <bit>

#include "core/types.h"
#include "cpu/window/filter/moments/simd/values.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/filter/moments/simd/packed_sums.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/simd/reducer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

using Words = Full<uint32_t>;

uint32_t bias_of(const PackedFormat& format) {
  return is_signed_integer(format.dtype) ? static_cast<uint32_t>(format.elements.sign) : 0;
}

template <class Word>
void add_packed_words(const PackedFormat& format, const Word* HWY_RESTRICT row, int64_t length,
                      uint32_t* HWY_RESTRICT sums) {
  const auto sentinel =
      format.elements.compared == 0 ? UINT32_MAX : static_cast<uint32_t>(format.elements.sentinel);
  const uint32_t highest = format.dtype == DType::boolean ? 1 : UINT32_MAX;
  // It sets the count's lowest bit, and adds the bias.
  const uint32_t flip = 1U << format.count_shift | bias_of(format);
  const auto add = [&]<class D>(D d, int64_t at) HWY_ATTR {
    const auto bits =
        hn::Min(hn::PromoteTo(d, hn::LoadU(hn::Rebind<Word, D>(), row + at)), hn::Set(d, highest));
    const auto term =
        hn::IfThenZeroElse(hn::Eq(bits, hn::Set(d, sentinel)), hn::Xor(bits, hn::Set(d, flip)));
    hn::StoreU(hn::Add(hn::LoadU(d, sums + at), term), d, sums + at);
  };
  int64_t at = 0;
  for (; at + kLanes<Words> <= length; at += kLanes<Words>) add(Words(), at);
  for (; at < length; ++at) add(Single<uint32_t>(), at);
}

}  // namespace

void add_packed(const PackedFormat& format, const std::byte* row, int64_t length, uint32_t* sums) {
  if (format.elements.bytes == 1)
    return add_packed_words(format, reinterpret_cast<const uint8_t*>(row), length, sums);
  add_packed_words(format, reinterpret_cast<const uint16_t*>(row), length, sums);
}

void finish_packed(const PackedFormat& format, const RowWindows& windows, const Finish& finish,
                   uint32_t* sums, double* HWY_RESTRICT results) {
  const int64_t columns = windows.columns;
  const int64_t outputs = windows.outputs;
  int64_t window = windows.window;
  // Each halving moves to the room after the row, or back.
  uint32_t* halves = sums + outputs * window * columns;
  for (; columns == 1 && window % 2 == 0; std::swap(sums, halves)) {
    window /= 2;
    for (int64_t at = 0; at < outputs * window; at += kLanes<Words>) {
      const auto low = hn::LoadU(Words(), sums + 2 * at);
      const auto high = hn::LoadU(Words(), sums + 2 * at + kLanes<Words>);
      hn::StoreU(hn::Add(even_lanes(Words(), low, high), odd_lanes(Words(), low, high)), Words(),
                 halves + at);
    }
  }
  for (int64_t i = 0; i < outputs && window > 1; ++i) {
    for (int64_t column = 0; column < columns; ++column) {
      uint32_t sum = 0;
      for (int64_t tap = 0; tap < window; ++tap) sum += sums[(i * window + tap) * columns + column];
      sums[i * columns + column] = sum;
    }
  }

  const int shift = format.count_shift;
  const uint32_t bias = bias_of(format);
  const uint32_t takes_sum = finish.statistic == Statistic::count ? 0 : UINT32_MAX;
  const auto min_count = static_cast<uint32_t>(std::min(finish.min_count, 0x1p30));
  const uint32_t max_divisor = finish.statistic == Statistic::mean ? UINT32_MAX : 1;
  for (int64_t i = 0; i < outputs * columns; ++i) {
    const uint32_t count = sums[i] >> shift;
    const uint32_t sum = sums[i] - (count << shift) - count * bias;
    const auto dividend = static_cast<int32_t>((sum & takes_sum) | (count & ~takes_sum));
    const auto divisor = static_cast<int32_t>(std::min(std::max(count, 1U), max_divisor));
    const auto result = std::bit_cast<uint64_t>(static_cast<double>(dividend) / divisor);
    const uint64_t is_short = -uint64_t{count < min_count};
    results[i] = std::bit_cast<double>((result & ~is_short) | (kShortResult & is_short));
  }
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(add_packed);
HWY_EXPORT(finish_packed);

void add_packed_row(const PackedFormat& format, const std::byte* row, int64_t length,
                    uint32_t* sums) {
  HWY_DYNAMIC_DISPATCH(add_packed)(format, row, length, sums);
}

void finish_packed_row(const PackedFormat& format, const RowWindows& windows, const Finish& finish,
                       uint32_t* sums, double* results) {
  HWY_DYNAMIC_DISPATCH(finish_packed)(format, windows, finish, sums, results);
}

}  // namespace poolkit::cpu
#endif
