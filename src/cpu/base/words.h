// For scalar code that moves bits and follows indices: elements as unsigned words of their size,
// and bounds checks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "poolkit/dtype.h"

namespace poolkit::cpu {

__extension__ using Word16 = unsigned __int128;

/// Calls `visit(Word())` with the unsigned type of `bytes`: 1, 2, 4, 8 or 16.
template <class Visit>
decltype(auto) for_word_type(int64_t bytes, const Visit& visit) {
  switch (bytes) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    case 8: return visit(uint64_t{});
    default: return visit(Word16{});
  }
}

/// Calls `visit(T())` with the type of int32 or int64 indices.
template <class Visit>
decltype(auto) for_indices_type(DType dtype, const Visit& visit) {
  return dtype == DType::int32 ? visit(int32_t{}) : visit(int64_t{});
}

/// Loads and stores need no alignment.
template <class Word>
Word load_word(const std::byte* from) {
  Word word;
  std::memcpy(&word, from, sizeof word);
  return word;
}

template <class Word>
void store_word(Word word, std::byte* to) {
  std::memcpy(to, &word, sizeof word);
}

/// Whether `index` is in [0, end), in one comparison. `end` is not negative.
inline bool is_below(int64_t index, int64_t end) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(end);
}

/// What a run that completed found of its indices. The caller decides whether one that is out of
/// range is an error.
enum class BoundsCheck { in_range, out_of_range };

}  // namespace poolkit::cpu
