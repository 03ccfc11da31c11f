// Sorting a tile's keys, in a time that hardly depends on them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace poolkit::cpu {

/// The low half is the index of a key. The high half is the sort's own.
using SortItem = uint64_t;

inline uint32_t index_of(SortItem item) { return static_cast<uint32_t>(item); }

/// Sorts `items` by their keys, stably. `spare` holds as many. Returns false, with the items
/// unspecified, if `stop_requested()` ends it.
bool argsort(const std::byte* keys, int key_bytes, std::span<SortItem> items, SortItem* spare);

}  // namespace poolkit::cpu
