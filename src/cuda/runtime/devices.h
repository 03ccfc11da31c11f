// What each device can do. None of it changes while a process runs, so CUDA is asked only once.
#pragma once

#include <cstdint>
#include <string>

#include "poolkit/status.h"

namespace poolkit::cuda {

/// A device's launch limits. Nothing that affects a result may depend on these.
struct Limits {
  int64_t grid_blocks = 0;
  int block_threads = 0;
  int shared_bytes = 0;
};

struct DeviceProperties {
  Limits limits{};
  /// Whether it has stream-ordered allocation, which virtual GPUs may lack.
  bool has_memory_pools = false;
  /// Whether `check_device` has passed it.
  bool has_loaded_kernel = false;
};

/// Returns 0 if there is no driver.
int device_count();

/// The oldest architecture that the kernels were compiled for, such as 75 for sm_75.
int oldest_architecture();

/// Says why if there is no such device, or if it is older than all of the library's code. It
/// creates no CUDA context.
Result<DeviceProperties> properties_of(int device);

/// `properties_of` must have succeeded for the device.
void note_loaded_kernel(int device);

/// For the tests, whose emulated machine does change.
void forget_devices();

/// The error for a device that cannot be used.
Status unavailable(int device, const std::string& reason);

}  // namespace poolkit::cuda
