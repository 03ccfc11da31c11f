// The micro-kernels that find true elements. They read nothing outside their masks. Any byte but 0
// is true.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace poolkit::cpu {

int64_t count_true(const std::byte* mask, int64_t count);

/// The longest mask that `find_true` takes.
inline constexpr int64_t kMaxMaskLength = int64_t{1} << 16;

/// Lists the positions of the true bytes in order, and returns how many there are. `positions` has
/// room for `count` + `kPositionSlack`.
int64_t find_true(const std::byte* mask, int64_t count, uint16_t* positions);

/// `count_true` and `find_true` for a mask of bits, which starts at the lowest bit of the first
/// word.
int64_t count_set_bits(std::span<const uint64_t> words);
int64_t find_set_bits(std::span<const uint64_t> words, uint16_t* positions);

inline constexpr int64_t kPositionSlack = 8;

}  // namespace poolkit::cpu
