// The part of `launch` that does not depend on the kernel's type: limits, splitting into grids, and
// POOLKIT_CUDA_SYNC. Also whether the library's kernels can be launched on a device at all.

#include "cuda/runtime/launch.cuh"

#include <algorithm>
#include <string>

#include "core/environment.h"
#include "core/errors.h"
#include "cuda/runtime/errors.cuh"
#include "cuda/runtime/relaxed_capture.cuh"

namespace poolkit::cuda {
namespace {

// It is compiled for the same architectures as every other kernel, but is quick to load.
struct Probe {
  [[maybe_unused]] static constexpr int kThreads = kWarp;

  __device__ void operator()(int64_t /*block*/) const {}
};

bool waits_for_launches() {
  static const bool enabled = is_switched_on("POOLKIT_CUDA_SYNC");
  return enabled;
}

Status check_limits(const Limits& limits, const Launch& launch) {
  if (launch.threads <= limits.block_threads &&
      launch.shared_bytes <= static_cast<size_t>(limits.shared_bytes)) {
    return {};
  }
  return {StatusCode::device_error,
          "kernel " + std::string(launch.name) + " needs blocks of " +
              std::to_string(launch.threads) + " threads and " +
              std::to_string(launch.shared_bytes) + " bytes of shared memory, but the device has " +
              std::to_string(limits.block_threads) + " and " + std::to_string(limits.shared_bytes)};
}

Status start_grids(const Context& context, const Launch& launch) {
  cudaLaunchConfig_t config{};
  config.blockDim = dim3(launch.threads);
  config.dynamicSmemBytes = launch.shared_bytes;
  config.stream = static_cast<cudaStream_t>(context.stream);
  int64_t first = 0;
  do {
    const int64_t blocks = std::min(launch.blocks - first, context.limits.grid_blocks);
    config.gridDim = dim3(blocks);
    POOLKIT_RETURN_IF_ERROR(
        checked(launch.start(config, launch.kernel, first), "launch kernel", launch.name));
    first += blocks;
  } while (first < launch.blocks);
  return {};
}

}  // namespace

int oldest_architecture() { return std::min({__CUDA_ARCH_LIST__}) / 10; }

Status check_device(int device) {
  const Result<DeviceProperties> properties = properties_of(device);
  if (!properties.ok()) return properties.status();
  if (properties->has_loaded_kernel) return {};
  return use_device(device, [device](Context&) {
    const RelaxedCapture relaxed;
    cudaFuncAttributes attributes{};
    const cudaError_t result =
        cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(&entry<Probe>));
    const Status loaded = checked(result, "load a kernel");
    if (!loaded.ok()) return unavailable(device, loaded.message());
    note_loaded_kernel(device);
    return Status();
  });
}

Status launch_erased(const Context& context, const Launch& launch) {
  // CUDA refuses an empty grid.
  if (launch.blocks == 0) return {};
  POOLKIT_RETURN_IF_ERROR(check_limits(context.limits, launch));
  if (launch.shared_bytes > kPlainSharedBytes) {
    // Always request the maximum, so that host threads that launch the same kernel do not undo each
    // other's request.
    POOLKIT_RETURN_IF_ERROR(
        checked(cudaFuncSetAttribute(launch.entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                     context.limits.shared_bytes),
                "reserve shared memory for kernel", launch.name));
  }
  if (!waits_for_launches() || context.capturing) return start_grids(context, launch);

  // Waiting before the launch too tells a fault in this kernel from one in earlier work on the
  // stream.
  POOLKIT_RETURN_IF_ERROR(synchronize(context));
  POOLKIT_RETURN_IF_ERROR(start_grids(context, launch));
  const RelaxedCapture relaxed;
  const cudaError_t result = cudaStreamSynchronize(static_cast<cudaStream_t>(context.stream));
  if (succeeded(result)) return {};
  return {StatusCode::device_error,
          "kernel " + std::string(launch.name) + " faulted: " + error_text(result)};
}

}  // namespace poolkit::cuda
