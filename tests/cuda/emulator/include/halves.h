// The two 16-bit floating types, by their number of fraction bits.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace emulator {

template <int kFraction>
struct Float16 {
  uint16_t bits;
};

template <int kFraction>
struct alignas(4) Float16Pair {
  Float16<kFraction> x, y;
};

inline float widened(Float16<7> value) { return std::bit_cast<float>(uint32_t{value.bits} << 16); }

inline float widened(Float16<10> value) {
  const uint32_t shifted = uint32_t{value.bits & 0x7FFFU} << 13;
  const float magnitude = shifted >= 0x7C00U << 13 ? std::bit_cast<float>(shifted | 0x7F800000)
                                                   : std::bit_cast<float>(shifted) * 0x1p112F;
  return value.bits >= 0x8000 ? -magnitude : magnitude;
}

/// To nearest even.
template <int kFraction>
Float16<kFraction> narrowed(double value) {
  constexpr int kBias = (1 << (14 - kFraction)) - 1;
  constexpr int64_t kInfinity = (2 * kBias + 1) << kFraction;
  if (std::isnan(value)) return {0x7FFF};
  const auto bits = std::bit_cast<uint64_t>(value);
  const int exponent = static_cast<int>(bits >> 52 & 0x7FF) - 1023 + kBias;
  const int dropped = 52 - kFraction + (exponent < 1 ? 1 - exponent : 0);
  int64_t magnitude = 0;
  if (dropped < 55) {
    const uint64_t whole = (bits & ((uint64_t{1} << 52) - 1)) | uint64_t{1} << 52;
    const uint64_t rounded =
        (whole + (uint64_t{1} << (dropped - 1)) - 1 + (whole >> dropped & 1)) >> dropped;
    magnitude =
        (int64_t{exponent < 1 ? 0 : exponent - 1} << kFraction) + static_cast<int64_t>(rounded);
  }
  return {static_cast<uint16_t>((magnitude < kInfinity ? magnitude : kInfinity) |
                                (bits >> 48 & 0x8000))};
}

}  // namespace emulator

// NOLINTBEGIN(bugprone-reserved-identifier)
template <int kFraction>
emulator::Float16<kFraction> __hmax_nan(emulator::Float16<kFraction> a,
                                        emulator::Float16<kFraction> b) {
  if (std::isnan(widened(a)) || std::isnan(widened(b))) return {0x7FFF};
  return widened(a) > widened(b) || (widened(a) == widened(b) && a.bits < b.bits) ? a : b;
}

template <int kFraction>
emulator::Float16Pair<kFraction> __hmax2_nan(emulator::Float16Pair<kFraction> a,
                                             emulator::Float16Pair<kFraction> b) {
  return {__hmax_nan(a.x, b.x), __hmax_nan(a.y, b.y)};
}

/// CUDA does not say which NaN comes out, so this gives a negative one.
template <int kFraction>
emulator::Float16Pair<kFraction> __hfma2(emulator::Float16Pair<kFraction> a,
                                         emulator::Float16Pair<kFraction> b,
                                         emulator::Float16Pair<kFraction> c) {
  const auto lane = [](auto left, auto right, auto term) {
    const double sum = double{widened(left)} * widened(right) + widened(term);
    return std::isnan(sum) ? decltype(term){0xFFFF} : emulator::narrowed<kFraction>(sum);
  };
  return {lane(a.x, b.x, c.x), lane(a.y, b.y, c.y)};
}
// NOLINTEND(bugprone-reserved-identifier)
