// Counting and finding the true elements of masks.

#include "cpu/select/simd/mask.h"

#include <array>
#include <bit>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/select/simd/mask.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kWordBits = 64;

// One bit for each of 64 bytes, set where it is true.
HWY_INLINE uint64_t true_bits(const std::byte* mask) {
  const hn::CappedTag<uint8_t, kWordBits> d;
  uint64_t word = 0;
  for (int64_t at = 0; at < kWordBits; at += kLanes<decltype(d)>) {
    std::array<uint8_t, sizeof word> bits{};
    const auto bytes = hn::LoadU(d, reinterpret_cast<const uint8_t*>(mask + at));
    hn::StoreMaskBits(d, hn::Eq(bytes, hn::Zero(d)), bits.data());
    static_assert(std::endian::native == std::endian::little);
    word |= std::bit_cast<uint64_t>(bits) << at;
  }
  return ~word;
}

// Calls `visit(first position, bits)` for each 64 bytes.
template <class Visit>
HWY_INLINE void for_each_mask_word(const std::byte* mask, int64_t count, const Visit& visit) {
  int64_t at = 0;
  for (; at + kWordBits <= count; at += kWordBits) visit(at, true_bits(mask + at));
  if (at == count) return;
  std::array<std::byte, kWordBits> tail{};
  std::memcpy(tail.data(), mask + at, count - at);
  visit(at, true_bits(tail.data()));
}

// For each byte, the numbers of its set bits.
constexpr auto kSetBits = [] {
  std::array<std::array<uint16_t, kPositionSlack>, 256> table{};
  for (size_t byte = 0; byte < table.size(); ++byte) {
    for (size_t bit = 0, found = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) table[byte][found++] = static_cast<uint16_t>(bit);
    }
  }
  return table;
}();

// Lists the set bits, counting from `first`, and returns how many there are. Both ways write more
// positions than they keep, which spares them a branch for each bit.
HWY_INLINE int64_t list_word(int64_t first, uint64_t bits, uint16_t* positions) {
  constexpr int kFew = 4;
  if (bits == 0) return 0;
  if (const int set = std::popcount(bits); set <= kFew) {
    for (int i = 0; i < kFew; ++i, bits &= bits - 1) {
      positions[i] = static_cast<uint16_t>(first + std::countr_zero(bits));
    }
    return set;
  }
  const hn::CappedTag<uint16_t, kPositionSlack> d;
  int64_t found = 0;
  for (int shift = 0; shift < kWordBits; shift += 8) {
    const auto byte = static_cast<uint8_t>(bits >> shift);
    const auto base = hn::Set(d, static_cast<uint16_t>(first + shift));
    for (int64_t i = 0; i < kPositionSlack; i += kLanes<decltype(d)>) {
      hn::StoreU(hn::Add(base, hn::LoadU(d, &kSetBits[byte][i])), d, positions + found + i);
    }
    found += std::popcount(byte);
  }
  return found;
}

}  // namespace

int64_t run_count(const std::byte* mask, int64_t count) {
  int64_t total = 0;
  for_each_mask_word(mask, count,
                     [&](int64_t, uint64_t bits) HWY_ATTR { total += std::popcount(bits); });
  return total;
}

int64_t run_find(const std::byte* mask, int64_t count, uint16_t* positions) {
  int64_t found = 0;
  for_each_mask_word(mask, count, [&](int64_t first, uint64_t bits) HWY_ATTR {
    found += list_word(first, bits, positions + found);
  });
  return found;
}

int64_t run_count_bits(std::span<const uint64_t> words) {
  int64_t total = 0;
  for (const uint64_t bits : words) total += std::popcount(bits);
  return total;
}

int64_t run_find_bits(std::span<const uint64_t> words, uint16_t* positions) {
  int64_t found = 0;
  for (int64_t i = 0; i < std::ssize(words); ++i) {
    found += list_word(i * kWordBits, words[i], positions + found);
  }
  return found;
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(run_count);
HWY_EXPORT(run_find);
HWY_EXPORT(run_count_bits);
HWY_EXPORT(run_find_bits);

int64_t count_true(const std::byte* mask, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(run_count)(mask, count);
}

int64_t find_true(const std::byte* mask, int64_t count, uint16_t* positions) {
  return HWY_DYNAMIC_DISPATCH(run_find)(mask, count, positions);
}

int64_t count_set_bits(std::span<const uint64_t> words) {
  return HWY_DYNAMIC_DISPATCH(run_count_bits)(words);
}

int64_t find_set_bits(std::span<const uint64_t> words, uint16_t* positions) {
  return HWY_DYNAMIC_DISPATCH(run_find_bits)(words, positions);
}

}  // namespace poolkit::cpu
#endif
