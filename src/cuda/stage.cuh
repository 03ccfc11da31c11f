// Bringing a stretch of global memory into shared memory, 16 bytes at a time wherever it starts.
#pragma once

#include <cuda_pipeline_primitives.h>

#include <algorithm>

#include "cuda/numbers.cuh"

namespace poolkit::cuda {

/// The shared memory that `stage` needs for this many bytes.
constexpr int64_t staged_bytes(int64_t bytes) { return bytes + kPackBytes; }

/// The whole block copies `count` elements to `buffer`, which is aligned to 16 bytes. Returns where
/// the first has gone. They may be read after `finish_staging`.
template <int kThreads, class T>
__device__ T* stage(void* buffer, const T* source, int count) {
  constexpr int kLength = kPackLength<T>;
  // The copy is as misaligned as the original, so that whole packs line up on both sides.
  const auto skew = static_cast<int>(reinterpret_cast<uintptr_t>(source) % kPackBytes / sizeof(T));
  T* target = static_cast<T*>(buffer) + skew;
  const int head = std::min((kLength - skew) % kLength, count);
  const int tail = count - (count - head) % kLength;
  POOLKIT_NO_UNROLL
  for (int i = head + thread_index() * kLength; i < tail; i += kThreads * kLength) {
    __pipeline_memcpy_async(target + i, source + i, kPackBytes);
  }
  const int odd = thread_index() < head ? thread_index() : tail + thread_index() - head;
  if (odd < count) target[odd] = load_input<T>(source + odd);
  return target;
}

__device__ inline void finish_staging() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

}  // namespace poolkit::cuda
