// Device memory: allocation for tensors and for scratch, fills, and copies to and from the host.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "cuda/runtime/context.h"

namespace poolkit::cuda {

/// Memory that any stream may use.
Result<void*> allocate(int device, size_t bytes);
/// Waits for the device.
void release(int device, void* memory);

/// Temporary memory for the kernels that are queued on the context's stream while this object
/// lives. It comes from the caller's allocator, or else from a stream-ordered pool. Only on a
/// device that has neither does it come from `cudaMalloc`, which makes freeing wait and cannot be
/// captured.
class Scratch {
 public:
  /// Uninitialized, and aligned to 16 bytes. It must not outlive `context`.
  static Result<Scratch> allocate(const Context& context, int64_t count, size_t element_bytes);

  template <class T>
  static Result<Scratch> of(const Context& context, int64_t count) {
    return allocate(context, count, sizeof(T));
  }

  template <class T>
  T* as() const {
    return static_cast<T*>(memory_.get());
  }

 private:
  struct Release {
    void operator()(void* memory) const;

    const Context* context;
    size_t bytes;
  };

  Scratch(const Context& context, void* memory, size_t bytes)
      : memory_(memory, Release{&context, bytes}) {}

  std::unique_ptr<void, Release> memory_;
};

/// Queues setting every byte to `value`.
Status fill_bytes(const Context& context, void* target, int value, size_t bytes);

/// Copies after the work on the stream, and waits. Either side may be the host's memory.
Status copy_and_wait(const Context& context, void* target, const void* source, size_t bytes);

/// Refuses an address that the device cannot reach. A kernel would fault on it, which would break
/// the context for the whole process.
Status check_address(const Context& context, std::string_view argument, const void* address);

}  // namespace poolkit::cuda
