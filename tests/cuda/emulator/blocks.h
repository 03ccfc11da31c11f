// The emulator's interface for running the blocks of a launch.
#pragma once

#include <cstddef>
#include <functional>

namespace emulator {

struct Grid {
  unsigned blocks;
  unsigned threads;
  size_t shared_bytes;
  /// Whether the last block and thread go first.
  bool backwards;
};

/// Calls `thread` once for each thread of each block. One grid runs at a time.
void run_grid(const Grid& grid, const std::function<void()>& thread);

}  // namespace emulator
