// The emulated runtime's memory, which is the host's.

#include <sanitizer/asan_interface.h>

#include <cstdlib>
#include <cstring>

#include "state.h"

namespace emulator {
namespace {

constexpr size_t kAlignment = 256;
constexpr size_t kDeviceBytes = size_t{16} << 30;
// Larger allocations are left untouched, so that a sparse one costs next to nothing.
constexpr size_t kGuardedBytes = 32 << 20;

void expose(const char* memory, const Allocation& allocation, bool exposed) {
  if (allocation.bytes > kGuardedBytes) return;
  ASAN_UNPOISON_MEMORY_REGION(memory, allocation.bytes);
  if (!exposed) ASAN_POISON_MEMORY_REGION(memory, allocation.bytes);
}

void fill_with_garbage(void* memory, size_t bytes) {
  if (bytes <= kGuardedBytes) std::memset(memory, 0x7D, bytes);
}

cudaError_t allocate(void** memory, size_t bytes) {
  State& all = state();
  if (all.failed_allocation.strikes() || bytes > kDeviceBytes ||
      posix_memalign(memory, kAlignment, bytes) != 0) {
    return cudaErrorMemoryAllocation;
  }
  ++all.call_counts.allocations;
  fill_with_garbage(*memory, bytes);
  const auto* start = static_cast<const char*>(*memory);
  expose(start, all.memory[start] = {bytes, this_thread().device}, false);
  return cudaSuccess;
}

bool is_allocation(const void* memory) {
  return state().memory.contains(static_cast<const char*>(memory));
}

void release(void* memory) {
  const auto entry = state().memory.extract(static_cast<const char*>(memory));
  expose(entry.key(), entry.mapped(), true);
  std::free(memory);
}

const Allocation* allocation_at(const void* address) {
  const auto* byte = static_cast<const char*>(address);
  auto after = state().memory.upper_bound(byte);
  if (after == state().memory.begin()) return nullptr;
  const auto& [start, allocation] = *--after;
  return std::less<>()(byte, start + allocation.bytes) ? &allocation : nullptr;
}

}  // namespace

void expose_memory(bool exposed) {
  for (const auto& [memory, allocation] : state().memory) expose(memory, allocation, exposed);
}

int64_t live_allocations() {
  const std::lock_guard lock(state().mutex);
  return std::ssize(state().memory);
}

}  // namespace emulator

using emulator::call_in_context;
using emulator::enqueue;
using emulator::state;

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return call_in_context([&] {
    const cudaError_t result = emulator::disturb_captures();
    return result != cudaSuccess ? result : emulator::allocate(memory, bytes);
  });
}

cudaError_t cudaFree(void* memory) {
  return call_in_context([&] {
    if (memory == nullptr) return cudaSuccess;
    if (!emulator::is_allocation(memory)) return cudaErrorInvalidValue;
    if (const cudaError_t result = emulator::disturb_captures(); result != cudaSuccess)
      return result;
    ++state().call_counts.waits;
    emulator::finish_all_work();
    emulator::release(memory);
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* /*properties*/) {
  return call_in_context([&] {
    if (!state().machine.has_memory_pools) return cudaErrorNotSupported;
    *pool = reinterpret_cast<cudaMemPool_t>(&state());
    return emulator::disturb_captures();
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/,
                                    void* /*value*/) {
  return call_in_context(emulator::disturb_captures);
}

cudaError_t cudaMallocFromPoolAsync(void** memory, size_t bytes, cudaMemPool_t /*pool*/,
                                    cudaStream_t stream) {
  return call_in_context([&] {
    if (!state().machine.has_memory_pools) return cudaErrorNotSupported;
    ++state().call_counts.memory_nodes;
    cudaError_t result = emulator::allocate(memory, bytes);
    if (result != cudaSuccess) return result;
    // Again in the stream's order, so that each replay of a graph finds garbage too.
    result =
        enqueue(stream, [start = *memory, bytes] { emulator::fill_with_garbage(start, bytes); });
    if (result != cudaSuccess) emulator::release(*memory);
    if (result == cudaSuccess) emulator::find_stream(stream)->captured_allocation = true;
    return result;
  });
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  return call_in_context([&] {
    if (!emulator::is_allocation(memory)) return cudaErrorInvalidValue;
    if (!state().machine.has_memory_pools) return cudaErrorNotSupported;
    ++state().call_counts.memory_nodes;
    // It goes with the last copy of this work: once that has run, or with its graph.
    return enqueue(stream, [owner = std::shared_ptr<void>(memory, emulator::release)] {});
  });
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  return call_in_context([&] {
    if (emulator::allocation_at(memory) == nullptr) return cudaErrorInvalidValue;
    ++state().call_counts.fills;
    return enqueue(stream, [=] { std::memset(memory, value, bytes); });
  });
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  return call_in_context([&] {
    return enqueue(stream, [=] {
      if (state().sticky == cudaSuccess) std::memcpy(target, source, bytes);
    });
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  emulator::count_query();
  return call_in_context([&] {
    const emulator::Allocation* allocation = emulator::allocation_at(address);
    *attributes = {cudaMemoryTypeUnregistered, -2};
    if (allocation != nullptr) *attributes = {cudaMemoryTypeDevice, allocation->device};
    return cudaSuccess;
  });
}
