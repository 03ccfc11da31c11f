// One op's use of a CUDA device. The headers that end in .h need no CUDA toolkit.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "core/override.h"
#include "poolkit/status.h"

namespace poolkit::cuda {

/// What a device allows. Nothing that affects a result may depend on these.
struct Limits {
  int64_t grid_blocks = 0;
  int block_threads = 0;
  int shared_bytes = 0;
};

/// What every device gives a block without being asked.
inline constexpr int kPlainSharedBytes = 48 << 10;

struct Context {
  int device = 0;
  /// A `cudaStream_t`.
  void* stream = nullptr;
  /// Whether the stream is recording a graph. Nothing may wait for it then.
  bool capturing = false;
  Limits limits{};
  Override override{};
  /// The engine notes its choice here, for the verbose log.
  std::string_view kernel{};

  /// Whether a kernel may hold this offset or count in 32 bits.
  bool is_narrow(int64_t value) const { return value <= override.narrow_limit; }
  /// The most that a tile may have along any axis.
  int64_t tile_limit() const { return override.tile_extent > 0 ? override.tile_extent : INT32_MAX; }
};

/// 0 if there is no driver.
int device_count();

/// Whether kernels can run on the device, or why not. It creates no CUDA context.
Status check_device(int device);

using Body = std::function<Status(Context&)>;

/// Calls `body` with the device current, and then gives the thread back the context that it had.
/// For work that involves no stream.
Status use_device(int device, const Body& body);

/// `use_device`, for work on a stream.
Status use_stream(int device, void* stream, const Body& body);

/// Unsupported under capture. Asking leaves the capture intact, whereas waiting would ruin it.
Status check_can_wait(const Context& context);

/// Waits for the stream, if `check_can_wait` allows.
Status synchronize(const Context& context);

/// Makes later work on `follower` wait for what is on the context's stream now.
Status lead(const Context& context, void* follower);

}  // namespace poolkit::cuda
