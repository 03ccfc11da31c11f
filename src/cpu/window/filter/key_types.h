// The types of keys.
#pragma once

#include <cstdint>

namespace poolkit::cpu {

/// Calls `visit(Key())` with the unsigned type of `bytes`: 1, 2, 4 or 8.
template <class Visit>
decltype(auto) for_key_type(int64_t bytes, const Visit& visit) {
  switch (bytes) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    default: return visit(uint64_t{});
  }
}

}  // namespace poolkit::cpu
