// The select engine's micro-kernels. They keep the promises in micro.h, and read nothing outside
// their rows. Any byte but 0 is a true bool.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/select_geometry.h"
#include "cpu/nest.h"

namespace poolkit::cpu {

/// target = a <comparison> b, as bytes of 0 or 1. `a` follows the source stream and `b` the index
/// stream. Steps are in bytes, and nothing needs alignment.
struct CompareCall {
  Comparison comparison;
  DType dtype;
  const std::byte* a;
  const std::byte* b;
  std::byte* target;
  /// Where each row starts.
  const Nest& rows;
  /// Along a row the target is dense, and an operand is dense or has the step 0.
  Loop lanes;
};

/// Rows at least this long are compared in place on every target.
inline constexpr int64_t kLongCompareRow = 64;

void compare_rows(const CompareCall& call);

int64_t count_true(const std::byte* mask, int64_t count);

/// The longest mask that `find_true` takes.
inline constexpr int64_t kLongestMask = int64_t{1} << 16;

/// Lists the positions of the true bytes in order, and returns how many there are. `positions` has
/// room for `count` + `kPositionSlack`.
int64_t find_true(const std::byte* mask, int64_t count, uint16_t* positions);

/// The same two for a mask of bits, from the lowest of the first word.
int64_t count_set_bits(std::span<const uint64_t> words);
int64_t find_set_bits(std::span<const uint64_t> words, uint16_t* positions);

inline constexpr int64_t kPositionSlack = 8;

}  // namespace poolkit::cpu
