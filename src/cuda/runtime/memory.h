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
/// lives. Neither allocating nor freeing it waits, and both can be captured in a graph.
class Scratch {
 public:
  /// Uninitialized, and aligned to 256 bytes.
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

    void* stream;
  };

  Scratch(void* memory, void* stream) : memory_(memory, Release{stream}) {}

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
