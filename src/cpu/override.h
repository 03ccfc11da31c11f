#pragma once

#include <cstdint>
#include <string_view>

namespace poolkit::cpu {

/// Lets the tests and the kernel benchmark overrule dispatch. The default overrules nothing.
struct Override {
  /// The name of the one kernel to consider.
  std::string_view kernel{};
  /// If positive, no tile is longer than this along any axis, and all threads are used.
  int64_t tile_extent = 0;
};

}  // namespace poolkit::cpu
