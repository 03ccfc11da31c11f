// A hash table that numbers distinct keys, for counting them.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace poolkit::cpu {

class KeyNumbers {
 public:
  /// The memory for so many distinct keys.
  static size_t bytes_for(int64_t capacity) {
    return capacity * (sizeof(uint64_t) + sizeof(int32_t)) + slots_for(capacity) * sizeof(uint32_t);
  }

  KeyNumbers(int64_t capacity, std::byte* memory)
      : keys(reinterpret_cast<uint64_t*>(memory)),
        counts(reinterpret_cast<int32_t*>(keys + capacity)),
        slots_(reinterpret_cast<uint32_t*>(counts + capacity)),
        mask_(slots_for(capacity) - 1),
        shift_(std::countl_zero(mask_)) {
    std::fill_n(slots_, mask_ + 1, kFree);
  }

  /// Numbers run from 0, in the order in which keys are first seen. A new key's count is 0.
  uint32_t number_of(uint64_t key) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    for (uint64_t slot = (key ^ (key >> 32)) * kGoldenRatio >> shift_;; slot = (slot + 1) & mask_) {
      if (slots_[slot] == kFree) {
        keys[size] = key;
        counts[size] = 0;
        return slots_[slot] = size++;
      }
      if (keys[slots_[slot]] == key) return slots_[slot];
    }
  }

  /// Of equally common keys, the lower wins.
  bool is_commoner(uint32_t a, uint32_t b) const {
    return counts[a] > counts[b] || (counts[a] == counts[b] && keys[a] < keys[b]);
  }

  /// The number of the commonest key, of which there must be one.
  uint32_t commonest() const {
    uint32_t best = 0;
    for (uint32_t number = 1; number < size; ++number) {
      if (is_commoner(number, best)) best = number;
    }
    return best;
  }

  /// By number.
  uint64_t* keys;
  int32_t* counts;
  uint32_t size = 0;

 private:
  static constexpr uint32_t kFree = UINT32_MAX;

  static uint64_t slots_for(int64_t capacity) { return std::bit_ceil<uint64_t>(2 * capacity); }

  uint32_t* slots_;
  uint64_t mask_;
  int shift_;
};

}  // namespace poolkit::cpu
