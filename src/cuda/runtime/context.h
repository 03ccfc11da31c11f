// The device and stream that one op runs on, and the events that order streams. Headers that end in
// .h need no CUDA toolkit.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "core/override.h"
#include "cuda/runtime/devices.h"
#include "poolkit/scratch.h"
#include "poolkit/status.h"

namespace poolkit::cuda {

/// The shared memory that a block may use on every device without opting in.
inline constexpr int kPlainSharedBytes = 48 << 10;

struct Context {
  int device = 0;
  /// A `cudaStream_t`.
  void* stream = nullptr;
  /// Whether the stream is recording a graph. Nothing may wait for it then.
  bool capturing = false;
  Limits limits{};
  bool has_memory_pools = false;
  /// The caller's, or null.
  ScratchAllocator* scratch = nullptr;
  /// As in `RunOptions`.
  bool indices_from_forward = false;
  Override override{};
  /// The engine records the chosen kernel here, for the verbose log.
  std::string_view kernel{};

  /// Whether a kernel may hold this offset or count in 32 bits.
  bool fits_int32(int64_t value) const { return value <= override.narrow_limit; }
  /// The maximum extent of a tile along any axis.
  int64_t tile_limit() const { return override.tile_extent > 0 ? override.tile_extent : INT32_MAX; }
};

/// Whether a kernel can be loaded on the device, or why not. It creates the device's CUDA context.
Status check_device(int device);

using Body = std::function<Status(Context&)>;

/// Calls `body` with the device current, and then restores the thread's previous CUDA context. For
/// work that involves no stream.
Status use_device(int device, const Body& body);

/// `use_device`, for work on a stream.
Status use_stream(int device, void* stream, const Body& body);

/// Returns `unsupported` if the stream is capturing. This check leaves the capture intact, whereas
/// waiting would invalidate it.
Status check_can_wait(const Context& context);

/// Waits for the stream, if `check_can_wait` allows.
Status synchronize(const Context& context);

/// Makes later work on `waiting_stream` wait for what is on the context's stream now.
Status make_stream_wait(const Context& context, void* waiting_stream);

/// Creates a `cudaEvent_t` in `event`, and records it after the work that is on the stream now.
Status record_event(const Context& context, std::shared_ptr<void>& event);

Result<bool> has_passed(int device, void* event);
Status wait_for_event(int device, void* event);

}  // namespace poolkit::cuda
