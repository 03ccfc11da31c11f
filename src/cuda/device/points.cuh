// Distributes the points of a loop nest over threads.
//
// A kernel that uses this has a member `points`, and each thread handles `kPerThread` of them, one
// in each round. `kPerThread` and `kThreads` are powers of two, so the indices of the last block
// fit any type that `points` fits.
#pragma once

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "cuda/device/intrinsics.cuh"
#include "cuda/runtime/launch.cuh"

namespace poolkit::cuda {

/// The index of the thread's point in one round. It is out of range for some threads of the last
/// block.
template <class Kernel>
__device__ auto point_in_round(const Kernel& kernel, int64_t block, int round) {
  const auto first = static_cast<decltype(kernel.points)>(block) * Kernel::kPerThread;
  return (first + round) * Kernel::kThreads + thread_index();
}

/// The offsets of the thread's points in the kernel's `nest`. Points out of range are clamped to
/// the last one. Loads then need no branch, so those of all rounds are in flight together.
template <class Kernel>
__device__ auto offsets_of_points(const Kernel& kernel, int64_t block) {
  std::array<decltype(kernel.points), Kernel::kPerThread> points;
  POOLKIT_UNROLL
  for (int i = 0; i < Kernel::kPerThread; ++i) {
    points[i] = std::min(point_in_round(kernel, block, i), kernel.points - 1);
  }
  // If the array has one point, nvcc unrolls the nest's loop in spite of its pragma.
  if constexpr (Kernel::kPerThread == 1) {
    return decltype(kernel.nest.at(points)){kernel.nest.at(points[0])};
  } else {
    return kernel.nest.at(points);
  }
}

template <class Kernel>
__device__ bool has_point(const Kernel& kernel, int64_t block, int round) {
  return point_in_round(kernel, block, round) < kernel.points;
}

template <class Kernel>
Status launch_points(const Context& context, const Kernel& kernel, size_t shared_bytes = 0) {
  return launch(context, kernel,
                ceil_divide<int64_t>(kernel.points, Kernel::kThreads * Kernel::kPerThread),
                shared_bytes);
}

}  // namespace poolkit::cuda
