// The emulated runtime's errors, devices and launches, and the functions by which tests control it.

#include <algorithm>
#include <array>
#include <string_view>

#include "blocks.h"
#include "cuda/runtime/devices.h"
#include "state.h"

namespace emulator {
namespace {

struct ErrorText {
  cudaError_t error;
  const char* name;
  const char* text;
};

const ErrorText& text_of(cudaError_t error) {
  static constexpr std::array<ErrorText, 9> kTexts{{
      {cudaSuccess, "cudaSuccess", "no error"},
      {cudaErrorInvalidValue, "cudaErrorInvalidValue", "invalid argument"},
      {cudaErrorMemoryAllocation, "cudaErrorMemoryAllocation", "out of memory"},
      {cudaErrorInvalidConfiguration, "cudaErrorInvalidConfiguration",
       "invalid configuration argument"},
      {cudaErrorNoKernelImageForDevice, "cudaErrorNoKernelImageForDevice",
       "no kernel image is available for execution on the device"},
      {cudaErrorInvalidResourceHandle, "cudaErrorInvalidResourceHandle", "invalid resource handle"},
      {cudaErrorIllegalAddress, "cudaErrorIllegalAddress",
       "an illegal memory access was encountered"},
      {cudaErrorLaunchOutOfResources, "cudaErrorLaunchOutOfResources",
       "too many resources requested for launch"},
      {cudaErrorLaunchFailure, "cudaErrorUnknown", "unknown error"},
  }};
  return *std::find_if(kTexts.begin(), kTexts.end() - 1,
                       [&](const ErrorText& entry) { return entry.error == error; });
}

cudaError_t check_driver() {
  const Machine& machine = state().machine;
  if (machine.driver_version < CUDART_VERSION) return cudaErrorInsufficientDriver;
  return machine.devices == 0 ? cudaErrorNoDevice : cudaSuccess;
}

void enter_device(int device) {
  this_thread().device = device;
  state().call_counts.devices_used |= 1U << device;
}

// A context is a pointer into this, at its device's number.
std::array<char, 32> contexts;

int get_context(void** context) {
  count_query();
  *context = this_thread().device < 0 ? nullptr : &contexts[this_thread().device];
  return 0;
}

int set_context(void* context) {
  this_thread().device =
      context == nullptr ? -1 : static_cast<int>(static_cast<char*>(context) - contexts.data());
  return 0;
}

template <class Change>
void control(const Change& change) {
  const std::lock_guard lock(state().mutex);
  change(state());
}

}  // namespace

State& state() {
  static State& instance = *new State;
  return instance;
}

ThreadState& this_thread() {
  thread_local ThreadState instance;
  return instance;
}

cudaError_t call(const std::function<cudaError_t()>& body) {
  const std::lock_guard lock(state().mutex);
  cudaError_t result = check_driver();
  if (result == cudaSuccess) result = body();
  if (result != cudaSuccess && result != cudaErrorNotReady) this_thread().last_error = result;
  return result;
}

cudaError_t call_in_context(const std::function<cudaError_t()>& body) {
  return call([&] {
    enter_device(std::max(this_thread().device, 0));
    return state().sticky != cudaSuccess ? state().sticky : body();
  });
}

void count_query() {
  control([](State& all) { ++all.call_counts.queries; });
}

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel,
                   std::function<void()> thread) {
  return call_in_context([&] {
    State& all = state();
    if (!all.machine.loads_kernels) return cudaErrorNoKernelImageForDevice;
    // The top bit of multiples of the golden ratio. It has no period, so no test can meet the same
    // order every time.
    const bool backwards =
        (static_cast<uint64_t>(all.call_counts.launches) * 0x9E3779B97F4A7C15) >> 63 != 0;
    const Grid grid{config.gridDim.x, config.blockDim.x, config.dynamicSmemBytes, backwards};
    if (grid.blocks == 0 || grid.blocks > static_cast<unsigned>(all.machine.grid_blocks) ||
        grid.threads == 0 || grid.threads > static_cast<unsigned>(all.machine.block_threads)) {
      return cudaErrorInvalidConfiguration;
    }
    if (grid.shared_bytes > std::max<size_t>(48 << 10, all.granted_shared_bytes[kernel])) {
      return cudaErrorInvalidValue;
    }
    if (all.failed_launch.strikes()) return cudaErrorLaunchOutOfResources;
    ++all.call_counts.launches;
    if (all.fault.strikes()) {
      return enqueue(config.stream, [] { state().sticky = cudaErrorIllegalAddress; });
    }
    return enqueue(config.stream, [grid, body = std::move(thread)] {
      if (state().sticky == cudaSuccess) run_grid(grid, body);
    });
  });
}

void reset(const Machine& machine) {
  control([&](State& all) {
    finish_all_work();
    all.machine = machine;
    all.call_counts = {};
    all.sticky = cudaSuccess;
    all.failed_launch = all.failed_allocation = all.fault = {};
    all.granted_shared_bytes.clear();
    this_thread() = {};
  });
  poolkit::cuda::forget_devices();
}

CallCounts call_counts() {
  const std::lock_guard lock(state().mutex);
  return state().call_counts;
}

int current_device() { return this_thread().device; }

void fail_launch(int64_t skipped) {
  control([&](State& all) { all.failed_launch = {skipped}; });
}

void fail_allocation(int64_t skipped) {
  control([&](State& all) { all.failed_allocation = {skipped}; });
}

void fault_kernel() {
  control([](State& all) { all.fault = {0}; });
}

}  // namespace emulator

using emulator::call;
using emulator::state;
using emulator::this_thread;

const char* cudaGetErrorName(cudaError_t error) { return emulator::text_of(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return emulator::text_of(error).text; }
cudaError_t cudaGetLastError() { return std::exchange(this_thread().last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return this_thread().last_error; }

cudaError_t cudaDriverGetVersion(int* version) {
  emulator::control([&](emulator::State& all) { *version = all.machine.driver_version; });
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             void* /*outcome*/) {
  return call([&] {
    *function = nullptr;
    if (name == std::string_view("cuCtxGetCurrent"))
      *function = reinterpret_cast<void*>(emulator::get_context);
    if (name == std::string_view("cuCtxSetCurrent"))
      *function = reinterpret_cast<void*>(emulator::set_context);
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceCount(int* count) {
  emulator::count_query();
  return call([&] {
    *count = state().machine.devices;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDevice(int* device) {
  emulator::count_query();
  return call([&] {
    *device = std::max(this_thread().device, 0);
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int device) {
  return call([&] {
    if (device < 0 || device >= state().machine.devices) return cudaErrorInvalidDevice;
    emulator::enter_device(device);
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  emulator::count_query();
  return call([&] {
    const emulator::Machine& machine = state().machine;
    if (device < 0 || device >= machine.devices) return cudaErrorInvalidDevice;
    switch (attribute) {
      case cudaDevAttrMaxThreadsPerBlock: *value = machine.block_threads; break;
      case cudaDevAttrMaxGridDimX: *value = machine.grid_blocks; break;
      case cudaDevAttrComputeCapabilityMajor: *value = machine.architecture / 10; break;
      case cudaDevAttrComputeCapabilityMinor: *value = machine.architecture % 10; break;
      case cudaDevAttrMemoryPoolsSupported: *value = machine.has_memory_pools ? 1 : 0; break;
      case cudaDevAttrMaxSharedMemoryPerBlockOptin: *value = machine.shared_bytes; break;
    }
    return cudaSuccess;
  });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* /*attributes*/, const void* /*kernel*/) {
  emulator::count_query();
  return emulator::call_in_context(
      [] { return state().machine.loads_kernels ? cudaSuccess : cudaErrorNoKernelImageForDevice; });
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute /*attribute*/, int value) {
  return emulator::call_in_context([&] {
    if (value > state().machine.shared_bytes) return cudaErrorInvalidValue;
    state().granted_shared_bytes[kernel] = value;
    return cudaSuccess;
  });
}
