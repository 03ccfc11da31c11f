// Copies a contiguous range between global and shared memory, 16 bytes at a time wherever it
// starts. The copy has the same misalignment as the original, so packs are aligned on both sides.
#pragma once

#include <cuda_pipeline_primitives.h>

#include <algorithm>

#include "core/arithmetic.h"
#include "cuda/device/numbers.cuh"

namespace poolkit::cuda {

/// The shared memory that a copy of this many bytes needs, in whole packs.
constexpr int64_t staged_bytes(int64_t bytes) {
  return (ceil_divide<int64_t>(bytes, kPackBytes) + 1) * kPackBytes;
}

/// Where a copy of `original` starts in `buffer`, which is aligned to 16 bytes.
template <class T>
__device__ T* staged_address(void* buffer, const T* original) {
  const auto misalignment =
      static_cast<unsigned>(reinterpret_cast<uintptr_t>(original) % kPackBytes);
  return reinterpret_cast<T*>(static_cast<std::byte*>(buffer) + misalignment);
}

/// Distributes `count` elements from `first` on over the block's threads. Calls `pack(i)` for each
/// aligned pack that starts at element i, and `single(i)` for the elements before and after those.
template <int kThreads, class T, class OnPack, class OnSingle>
__device__ void for_each_pack(const T* first, int count, const OnPack& pack,
                              const OnSingle& single) {
  constexpr int kLength = kPackLength<T>;
  const auto to_pack =
      static_cast<int>(-reinterpret_cast<uintptr_t>(first) % kPackBytes / sizeof(T));
  const int head = std::min(to_pack, count);
  const int tail = count - ((count - head) & (kLength - 1));
  POOLKIT_NO_UNROLL
  for (int i = head + thread_index() * kLength; i < tail; i += kThreads * kLength) pack(i);
  const int edge = thread_index() < head ? thread_index() : tail + thread_index() - head;
  if (edge < count) single(edge);
}

/// The whole block copies `count` elements to their `staged_address`, and returns that. They may be
/// read after `finish_staging`.
template <int kThreads, class T>
__device__ T* stage(void* buffer, const T* source, int count) {
  T* target = staged_address(buffer, source);
  for_each_pack<kThreads>(
      source, count, [=](int i) { __pipeline_memcpy_async(target + i, source + i, kPackBytes); },
      [=](int i) {
        if constexpr (sizeof(T) >= 4) {
          __pipeline_memcpy_async(target + i, source + i, sizeof(T));
        } else {
          target[i] = load_input<T>(source + i);
        }
      });
  return target;
}

__device__ inline void finish_staging() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

/// Waits until all threads have written `copy`, which is the `staged_address` of `target`, and
/// copies it out. The whole block must call this.
template <int kThreads, class T>
__device__ void unstage(T* target, const T* copy, int count) {
  __syncthreads();
  for_each_pack<kThreads>(
      target, count, [=](int i) { store(target + i, load<uint4>(copy + i)); },
      [=](int i) { target[i] = copy[i]; });
}

}  // namespace poolkit::cuda
