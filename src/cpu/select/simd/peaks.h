// The micro-kernels that find peaks. They keep one bit for each element of a strip, which is up to
// 64 words of 64 consecutive elements, and read nothing outside x.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "poolkit/dtype.h"

namespace poolkit::cpu {

inline constexpr int64_t kWordElements = 64;
inline constexpr int64_t kStripWords = 64;

using StripBits = std::array<uint64_t, kStripWords>;

struct Strip {
  DType dtype;
  /// The whole tensor, and its number of elements.
  const std::byte* x;
  int64_t elements;
  int64_t first;
  /// The elements that are still candidates.
  uint64_t* bits;
  /// A bit for each word that has any candidates. The other words are skipped.
  uint64_t live;
};

struct Neighbour {
  int64_t shift;
  /// A bit for each element whose neighbour, `shift` further on, is in bounds.
  StripBits in_bounds;
};

/// Keeps the candidates that are greater than the element at `floor`.
void keep_above(Strip& strip, const void* floor);

/// Keeps the candidates that are at least as great as each in-bounds neighbour, or with `strictly`
/// greater. A NaN on either side fails.
void keep_maxima(Strip& strip, std::span<const Neighbour> neighbours, bool strictly);

}  // namespace poolkit::cpu
