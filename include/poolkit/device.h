// Where tensors live and ops run. docs/cuda.md says how streams and errors behave.
//
// A `stream` is a `cudaStream_t` of the device in question, and null is CUDA's legacy default
// stream. The CPU ignores it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "poolkit/export.h"
#include "poolkit/status.h"

namespace poolkit {

struct Device {
  enum class Kind { cpu, cuda };

  Kind kind = Kind::cpu;
  /// CUDA's number for the device. Always 0 for the CPU.
  int index = 0;

  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int index = 0) { return {Kind::cuda, index}; }

  bool is_cpu() const { return kind == Kind::cpu; }
  bool operator==(const Device&) const = default;
};

/// "cpu", or such as "cuda:0".
POOLKIT_API std::string to_string(Device device);

/// Reads what `to_string` writes. "cuda" means "cuda:0".
POOLKIT_API Result<Device> parse_device(std::string_view name);

/// Whether ops can run on `device`. If not, the error says why: the library was built without
/// CUDA, there is no driver, there is no such device, or a kernel cannot be loaded on it. Loading
/// creates the device's CUDA context, as any op would. `cuda_devices` creates none.
POOLKIT_API Status check_device(Device device);

/// Waits for all work on a stream.
POOLKIT_API Status synchronize(Device device, void* stream = nullptr);

/// Makes later work on `follower` wait for the work that is on `leader` now. The host does not
/// wait.
POOLKIT_API Status order_streams(Device device, void* leader, void* follower);

/// Copies in the order of `stream`, and returns once the copy is done. At most one CUDA device may
/// take part.
POOLKIT_API Status copy_bytes(void* target, Device target_device, const void* source,
                              Device source_device, size_t bytes, void* stream = nullptr);

}  // namespace poolkit
