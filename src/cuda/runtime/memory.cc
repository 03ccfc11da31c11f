// Allocates, fills, copies and checks device memory.

#include "cuda/runtime/memory.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <string>

#include "core/errors.h"
#include "cuda/runtime/errors.cuh"
#include "cuda/runtime/relaxed_capture.cuh"

namespace poolkit::cuda {
namespace {

// The pool keeps this much between ops. It releases the rest when a stream is synchronized, so that
// the host program can use it.
constexpr uint64_t kKeptScratchBytes = uint64_t{256} << 20;

Status checked_allocation(cudaError_t result, size_t bytes, int device) {
  if (result == cudaSuccess) return {};
  return checked(result, "allocate",
                 std::to_string(bytes) + " bytes on cuda:" + std::to_string(device));
}

// poolkit has its own pool, because the settings of the default pool belong to the host program.
Result<cudaMemPool_t> scratch_pool(int device) {
  static std::mutex mutex;
  // Never destroyed, since another thread may still run an op while the process exits.
  static auto& pools = *new std::map<int, cudaMemPool_t>;
  const std::lock_guard lock(mutex);
  cudaMemPool_t& pool = pools[device];
  if (pool != nullptr) return pool;

  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  cudaMemPool_t created = nullptr;
  POOLKIT_RETURN_IF_ERROR(
      checked(cudaMemPoolCreate(&created, &properties), "create a pool for scratch memory"));
  uint64_t kept = kKeptScratchBytes;
  // A failure is ignored, since it only makes the pool slower.
  succeeded(cudaMemPoolSetAttribute(created, cudaMemPoolAttrReleaseThreshold, &kept));
  return pool = created;
}

Result<void*> allocate_from_pool(const Context& context, size_t bytes) {
  const RelaxedCapture relaxed;
  const auto pool = scratch_pool(context.device);
  if (!pool.ok()) return pool.status();
  void* memory = nullptr;
  POOLKIT_RETURN_IF_ERROR(checked_allocation(
      cudaMallocFromPoolAsync(&memory, bytes, *pool, static_cast<cudaStream_t>(context.stream)),
      bytes, context.device));
  return memory;
}

Result<void*> allocate_unordered(const Context& context, size_t bytes) {
  if (!context.capturing) return allocate(context.device, bytes);
  return unsupported({"scratch"}, "must be given while a graph is captured, since cuda:" +
                                      std::to_string(context.device) + " has no memory pools");
}

Result<void*> allocate_from_caller(const Context& context, size_t bytes) {
  void* memory = context.scratch->allocate(bytes, context.device, context.stream);
  if (memory != nullptr) return memory;
  return Status(StatusCode::out_of_memory,
                "could not allocate " + std::to_string(bytes) +
                    " bytes of scratch on cuda:" + std::to_string(context.device));
}

Status check_lent_memory(const Context& context, const std::byte* memory, size_t bytes) {
  if (reinterpret_cast<uintptr_t>(memory) % ScratchAllocator::kAlignment != 0) {
    return invalid({"scratch"}, "must give memory that is aligned to " +
                                    std::to_string(ScratchAllocator::kAlignment) + " bytes");
  }
  POOLKIT_RETURN_IF_ERROR(check_address(context, "scratch", memory));
  return check_address(context, "scratch", memory + bytes - 1);
}

}  // namespace

Result<void*> allocate(int device, size_t bytes) {
  void* memory = nullptr;
  POOLKIT_RETURN_IF_ERROR(use_device(device, [&](Context&) {
    const RelaxedCapture relaxed;
    return checked_allocation(cudaMalloc(&memory, std::max<size_t>(bytes, 1)), bytes, device);
  }));
  return memory;
}

void release(int device, void* memory) {
  // It fails only if the context is gone, and the memory with it.
  static_cast<void>(guarded({}, [&] {
    return use_device(device, [&](Context&) {
      const RelaxedCapture relaxed;
      succeeded(cudaFree(memory));
      return Status();
    });
  }));
}

Result<Scratch> Scratch::allocate(const Context& context, int64_t count, size_t element_bytes) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(std::max<int64_t>(count, 1), element_bytes, &bytes)) {
    return out_of_memory();
  }
  const bool is_lent = context.scratch != nullptr;
  const Result<void*> memory = is_lent                    ? allocate_from_caller(context, bytes)
                               : context.has_memory_pools ? allocate_from_pool(context, bytes)
                                                          : allocate_unordered(context, bytes);
  if (!memory.ok()) return memory.status();
  Scratch scratch(context, *memory, bytes);
  if (is_lent) POOLKIT_RETURN_IF_ERROR(check_lent_memory(context, scratch.as<std::byte>(), bytes));
  return scratch;
}

void Scratch::Release::operator()(void* memory) const {
  if (context->scratch != nullptr) {
    return context->scratch->deallocate(memory, bytes, context->device, context->stream);
  }
  const RelaxedCapture relaxed;
  auto* stream = static_cast<cudaStream_t>(context->stream);
  if (context->has_memory_pools) {
    succeeded(cudaFreeAsync(memory, stream));
  } else {
    // `cudaFree` may wait, but does not promise to.
    succeeded(cudaStreamSynchronize(stream));
    succeeded(cudaFree(memory));
  }
}

Status fill_bytes(const Context& context, void* target, int value, size_t bytes) {
  if (bytes == 0) return {};
  return checked(cudaMemsetAsync(target, value, bytes, static_cast<cudaStream_t>(context.stream)),
                 "fill device memory");
}

Status copy_and_wait(const Context& context, void* target, const void* source, size_t bytes) {
  POOLKIT_RETURN_IF_ERROR(check_can_wait(context));
  // A copy to or from pageable memory may itself wait.
  const RelaxedCapture relaxed;
  POOLKIT_RETURN_IF_ERROR(checked(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault,
                                                  static_cast<cudaStream_t>(context.stream)),
                                  "copy memory"));
  return synchronize(context);
}

Status check_address(const Context& context, std::string_view argument, const void* address) {
  // Memory that a graph allocates does not exist until the graph runs.
  if (context.capturing) return {};
  cudaPointerAttributes memory{};
  POOLKIT_RETURN_IF_ERROR(
      checked(cudaPointerGetAttributes(&memory, address), "look up the memory of", argument));
  const bool elsewhere = memory.type == cudaMemoryTypeDevice && memory.device != context.device;
  if (memory.type != cudaMemoryTypeUnregistered && !elsewhere) return {};
  return invalid({std::string(argument)},
                 "is said to be on cuda:" + std::to_string(context.device) + " but its data is " +
                     (elsewhere ? "on cuda:" + std::to_string(memory.device)
                                : std::string("not CUDA's memory")));
}

}  // namespace poolkit::cuda
