// Sharing out numbered points among threads.
//
// A kernel here has `points`, of which each thread does `kPerThread`. That is a power of two, as
// `kThreads` is, so the numbers of a last block fit any type that `points` does.
#pragma once

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "cuda/device/intrinsics.cuh"
#include "cuda/runtime/launch.cuh"

namespace poolkit::cuda {

/// The thread's point in one round, which is beyond the last for some threads of the last block.
template <class Kernel>
__device__ auto point_in_round(const Kernel& kernel, int64_t block, int round) {
  const auto first = static_cast<decltype(kernel.points)>(block) * Kernel::kPerThread;
  return (first + round) * Kernel::kThreads + thread_index();
}

/// Where the kernel's `nest` has the thread's points. The last point stands in for any beyond it.
/// Loads then need no branch, so that those of all rounds are in flight together.
template <class Kernel>
__device__ auto offsets_of_points(const Kernel& kernel, int64_t block) {
  std::array<decltype(kernel.points), Kernel::kPerThread> points;
  POOLKIT_UNROLL
  for (int i = 0; i < Kernel::kPerThread; ++i) {
    points[i] = std::min(point_in_round(kernel, block, i), kernel.points - 1);
  }
  // nvcc unrolls the nest's loop, against its pragma, if the array has one point.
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
