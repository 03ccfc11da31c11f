// Running a selection network on vectors, each of whose lanes is another group of windows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/window/filter/ranks/network.h"

namespace poolkit::cpu {

/// Each comparator is applied to this much at a time, which pays for reading it.
inline constexpr int64_t kStripBytes = 128;

/// An input's address is this plus the offset of its first lane.
inline constexpr uint32_t kInputBase = uint32_t{1} << 31;

/// A network, and the memory that its addresses refer to. A slot holds one strip.
struct NetworkRun {
  const Network& network;
  int key_bytes;
  std::byte* slots;
  const std::byte* inputs;
  /// Each window has a plane of results in each of these, at its offset. `high` may be null.
  std::byte* low;
  std::byte* high;
  std::span<const int64_t> offsets;
  /// If not 0, the ranks differ from lane to lane, and `low` first holds what `counts_to_lanes`
  /// makes. The rank rises by one for so many valid elements: 1, or 2 for a median.
  int counts_per_rank;
};

/// Does the strips from byte `begin` of the planes until they cover `end`, and returns where they
/// end.
int64_t run_network(const NetworkRun& run, int64_t begin, int64_t end);

/// Writes by how much each of `length` counts exceeds `first`, in lanes as wide as a key.
void counts_to_lanes(const uint32_t* counts, int64_t length, uint32_t first, int key_bytes,
                     std::byte* lanes);

}  // namespace poolkit::cpu
