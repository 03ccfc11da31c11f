// CUDA on the host, for tests only. The kernels and launch code in src/cuda are compiled unchanged
// against the headers in include/. It is as unforgiving as CUDA's rules allow:
//
// - Work stays queued until something waits for its stream, and no stream waits for another
//   unasked.
// - A thread runs alone until it meets a barrier. Launches vary the order of blocks and threads.
// - New global and shared memory holds garbage. Under AddressSanitizer both end where they should,
//   and the host cannot touch device memory.
// - A launch beyond the device's limits fails, and its error stays pending until it is fetched.
// - A barrier that only some threads reach ends the process.
//
// It shows nothing about speed, or about what nvcc makes of the source.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace emulator {

/// The default is two devices with the limits of an sm_86.
struct Machine {
  /// 0 for none.
  int driver_version = CUDART_VERSION;
  int devices = 2;
  /// The compute capability, as in sm_86.
  int architecture = 86;
  int grid_blocks = INT32_MAX;
  int block_threads = 1024;
  int shared_bytes = 99 << 10;
  bool has_memory_pools = true;
  /// Whether the library has code that the devices can load.
  bool loads_kernels = true;
};

/// Since the last reset.
struct CallCounts {
  int64_t launches = 0;
  int64_t allocations = 0;
  /// Allocations and frees in a stream's order, each of which would be a node of a captured graph.
  int64_t memory_nodes = 0;
  int64_t fills = 0;
  /// Questions about devices, contexts, streams and pointers.
  int64_t queries = 0;
  /// Times that the host waited for a stream or device.
  int64_t waits = 0;
  /// Bit i is set if device i has had a context.
  unsigned devices_used = 0;
};

/// Finishes all work, and then forgets errors, injections, the counts and this thread's context.
/// The library forgets what it knew of the devices.
void reset(const Machine& machine = {});

CallCounts call_counts();
/// Allocations that have not been freed.
int64_t live_allocations();
/// The device of this thread's context, or -1 if it has none.
int current_device();

/// Makes one call fail, after letting `skipped` others through.
void fail_launch(int64_t skipped = 0);
void fail_allocation(int64_t skipped = 0);
/// The next launch succeeds, but its kernel faults when it runs, and breaks the context.
void fault_kernel();

}  // namespace emulator
