// The only place that starts a kernel.
//
// A kernel is a trivially copyable struct of its arguments, with
//
//     static constexpr std::string_view kName;
//     static constexpr int kThreads;                    // Per block, in whole warps.
//     __device__ void operator()(int64_t block) const;  // With threadIdx.x in [0, kThreads).
//
// It may also have `kResidentBlocks`: how many blocks should fit a multiprocessor, which sets its
// budget of registers. Without that the compiler chooses, and may spill to fit one block more.
//
// It uses the `block` argument and never `blockIdx`, so one launch can span several grids.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "cuda/runtime/context.h"

namespace poolkit::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kWholeWarp = 0xFFFFFFFF;

/// A kernel launch with the kernel's type erased.
struct Launch {
  std::string_view name;
  int64_t blocks;
  int threads;
  size_t shared_bytes;
  const void* entry;
  const void* kernel;
  cudaError_t (*start)(const cudaLaunchConfig_t& config, const void* kernel, int64_t first_block);
};

Status launch_erased(const Context& context, const Launch& launch);

template <class Kernel>
constexpr int resident_blocks() {
  if constexpr (requires { Kernel::kResidentBlocks; }) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
    // A multiprocessor of sm_75 holds only this many threads.
    return std::min(Kernel::kResidentBlocks, 1024 / Kernel::kThreads);
#else
    return Kernel::kResidentBlocks;
#endif
  } else {
    return 0;
  }
}

template <class Kernel>
__global__ void __launch_bounds__(Kernel::kThreads, resident_blocks<Kernel>())
    entry(const __grid_constant__ Kernel kernel, const int64_t first_block) {
  kernel(first_block + blockIdx.x);
}

/// Queues any number of blocks, including zero, on the context's stream. The status is that of this
/// launch alone, and no error stays pending. It waits only if `POOLKIT_CUDA_SYNC` is set.
template <class Kernel>
Status launch(const Context& context, const Kernel& kernel, int64_t blocks,
              size_t shared_bytes = 0) {
  static_assert(std::is_trivially_copyable_v<Kernel> && sizeof(Kernel) <= 4000);
  static_assert(Kernel::kThreads > 0 && Kernel::kThreads % kWarp == 0);
  const auto start = [](const cudaLaunchConfig_t& config, const void* erased, int64_t first_block) {
    return cudaLaunchKernelEx(&config, entry<Kernel>, *static_cast<const Kernel*>(erased),
                              first_block);
  };
  return launch_erased(context, {Kernel::kName, blocks, Kernel::kThreads, shared_bytes,
                                 reinterpret_cast<const void*>(&entry<Kernel>), &kernel, start});
}

}  // namespace poolkit::cuda
