// A prefix sum over the threads of a block.
#pragma once

#include "cuda/device/intrinsics.cuh"
#include "cuda/runtime/launch.cuh"

namespace poolkit::cuda {

template <class T>
struct BlockSums {
  /// Of the threads with lower numbers.
  T before;
  T total;
};

/// Adds up the threads' integers. `warps` is shared memory with one for each warp. All threads must
/// call this, and meet again before `warps` is next written.
template <int kWarps, class T>
__device__ BlockSums<T> sum_over_block(T value, T* warps) {
  const int lane = thread_index() % kWarp;
  T through = value;
  POOLKIT_UNROLL
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const T lower = __shfl_up_sync(kWholeWarp, through, distance);
    if (lane >= distance) through += lower;
  }
  if (lane == kWarp - 1) warps[thread_index() / kWarp] = through;
  __syncthreads();
  BlockSums<T> sums{through - value, 0};
  POOLKIT_UNROLL
  for (int warp = 0; warp < kWarps; ++warp) {
    if (warp < thread_index() / kWarp) sums.before += warps[warp];
    sums.total += warps[warp];
  }
  return sums;
}

}  // namespace poolkit::cuda
