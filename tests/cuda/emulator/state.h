// What the parts of the emulated runtime share. All of it is guarded by the lock that `call` takes.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "emulator.h"

namespace emulator {

using Work = std::function<void()>;

struct Stream {
  int device = 0;
  /// Whether it was created without `cudaStreamNonBlocking`.
  bool blocking = false;
  std::deque<Work> queue{};
  /// How much work it has ever started.
  int64_t started = 0;
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  std::vector<Work> captured{};
  bool captured_allocation = false;
};

struct Allocation {
  size_t bytes;
  int device;
};

/// Counts calls down to the one that is to fail.
struct Injection {
  bool strikes() { return std::exchange(calls_left, std::max<int64_t>(calls_left - 1, -1)) == 0; }

  int64_t calls_left = -1;
};

struct State {
  std::recursive_mutex mutex;
  Machine machine;
  CallCounts call_counts;
  cudaError_t sticky = cudaSuccess;
  Injection failed_launch;
  Injection failed_allocation;
  Injection fault;

  /// By handle. The default stream of device i has the handle -1 - i.
  std::map<intptr_t, std::shared_ptr<Stream>> streams;
  std::map<const char*, Allocation, std::less<>> memory;
  std::map<const void*, int> granted_shared_bytes;
};

struct ThreadState {
  cudaError_t last_error = cudaSuccess;
  int device = -1;
  cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
};

State& state();
ThreadState& this_thread();

/// Runs the body of a function of the runtime, and leaves its failure pending.
cudaError_t call(const std::function<cudaError_t()>& body);
/// The same for one that needs a context: it takes device 0 if the thread has none, and fails in a
/// broken one.
cudaError_t call_in_context(const std::function<cudaError_t()>& body);

void count_query();

/// Null if there is no such stream.
std::shared_ptr<Stream> find_stream(cudaStream_t handle);
/// Queues or captures work on a stream of the current device.
cudaError_t enqueue(cudaStream_t handle, Work work);
void finish_all_work();
/// For a call that invalidates a capture, unless the thread's mode is relaxed.
cudaError_t disturb_captures();

/// Lets the host touch device memory, or forbids it again.
void expose_memory(bool exposed);

}  // namespace emulator
