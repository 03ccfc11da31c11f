// Overrides of kernel dispatch and tiling.
#pragma once

#include <cstdint>
#include <string_view>

namespace poolkit {

/// Lets the tests and the kernel benchmark overrule dispatch. The default overrules nothing.
struct Override {
  /// The name of the one kernel to consider.
  std::string_view kernel{};
  /// If positive, no tile is longer than this along any axis, and all threads are used.
  int64_t tile_extent = 0;
  /// The largest offset or count that a CUDA kernel may hold in 32 bits. Lowering it makes small
  /// problems take the 64-bit path of huge ones.
  int64_t narrow_limit = INT32_MAX;
};

}  // namespace poolkit
