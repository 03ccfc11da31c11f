// Finds the devices, and keeps their properties.

#include "cuda/runtime/devices.h"

#include <map>
#include <mutex>

#include "core/errors.h"
#include "core/fork.h"
#include "cuda/runtime/errors.cuh"

namespace poolkit::cuda {
namespace {

std::string version_text(int major, int minor) {
  return std::to_string(major) + "." + std::to_string(minor);
}

std::string cuda_version_text(int version) {
  return version_text(version / 1000, version % 1000 / 10);
}

std::string why_no_devices(cudaError_t error) {
  int driver = 0;
  if (error == cudaErrorStubLibrary || !succeeded(cudaDriverGetVersion(&driver)) || driver == 0) {
    return "no NVIDIA driver is installed";
  }
  if (error == cudaErrorInsufficientDriver) {
    return "the driver is for CUDA " + cuda_version_text(driver) + ", but poolkit was built with " +
           cuda_version_text(CUDART_VERSION);
  }
  if (error == cudaErrorNoDevice) return "the driver shows no device (see CUDA_VISIBLE_DEVICES)";
  return error_text(error);
}

Result<DeviceProperties> query_properties(int device) {
  int count = 0;
  if (const cudaError_t result = cudaGetDeviceCount(&count); !succeeded(result)) {
    return unavailable(device, why_no_devices(result));
  }
  if (device >= count) {
    return unavailable(device, "the driver shows " + std::to_string(count) +
                                   (count == 1 ? " device" : " devices"));
  }
  Status status;
  const auto read = [&](cudaDeviceAttr attribute) {
    int value = 0;
    if (status.ok())
      status = checked(cudaDeviceGetAttribute(&value, attribute, device), "query the device");
    return value;
  };
  const int major = read(cudaDevAttrComputeCapabilityMajor);
  const int minor = read(cudaDevAttrComputeCapabilityMinor);
  const DeviceProperties properties{
      {read(cudaDevAttrMaxGridDimX), read(cudaDevAttrMaxThreadsPerBlock),
       read(cudaDevAttrMaxSharedMemoryPerBlockOptin)},
      read(cudaDevAttrMemoryPoolsSupported) != 0};
  POOLKIT_RETURN_IF_ERROR(status);
  const int oldest = oldest_architecture();
  if (10 * major + minor >= oldest) return properties;
  return unavailable(device, "its compute capability is " + version_text(major, minor) +
                                 ", and this build of poolkit needs " +
                                 version_text(oldest / 10, oldest % 10) + " or later");
}

std::map<int, DeviceProperties>& known_devices() {
  return made_once([] { return std::map<int, DeviceProperties>(); });
}

}  // namespace

int device_count() {
  int count = 0;
  return succeeded(cudaGetDeviceCount(&count)) ? count : 0;
}

Result<DeviceProperties> properties_of(int device) {
  auto& known = known_devices();
  {
    const std::lock_guard lock(fork_safe_mutex(&known));
    if (const auto found = known.find(device); found != known.end()) return found->second;
  }
  // The first query starts the driver, which is too slow to hold a lock for.
  Result<DeviceProperties> properties = query_properties(device);
  const std::lock_guard lock(fork_safe_mutex(&known));
  if (properties.ok()) known.emplace(device, *properties);
  return properties;
}

void note_loaded_kernel(int device) {
  auto& known = known_devices();
  const std::lock_guard lock(fork_safe_mutex(&known));
  known.at(device).has_loaded_kernel = true;
}

void forget_devices() {
  auto& known = known_devices();
  const std::lock_guard lock(fork_safe_mutex(&known));
  known.clear();
}

Status unavailable(int device, const std::string& reason) {
  return {StatusCode::device_error,
          "cuda:" + std::to_string(device) + " is not available: " + reason,
          {"device", {}, device}};
}

}  // namespace poolkit::cuda
