// The temporary device memory of ops on CUDA. docs/cuda.md says where it comes from by default.
#pragma once

#include <cstddef>

#include "poolkit/export.h"

namespace poolkit {

/// Implement this to lend poolkit your own device memory, through `RunOptions::scratch`.
///
/// Both functions are called on the thread that runs the op, with the op's device current, and all
/// memory is given back before the run returns. The op's kernels are then only queued, so that
/// memory may be used again only by work that is ordered after them on `stream`. The caching
/// allocators of PyTorch, XLA and CuPy work in this way.
class POOLKIT_API ScratchAllocator {
 public:
  static constexpr size_t kAlignment = 16;

  ScratchAllocator() = default;
  ScratchAllocator(const ScratchAllocator&) = delete;
  ScratchAllocator& operator=(const ScratchAllocator&) = delete;
  virtual ~ScratchAllocator() = default;

  /// Uninitialized memory of `cuda:device`, or null if there is not enough. `bytes` is never 0.
  virtual void* allocate(size_t bytes, int device, void* stream) = 0;
  virtual void deallocate(void* memory, size_t bytes, int device, void* stream) noexcept = 0;
};

}  // namespace poolkit
