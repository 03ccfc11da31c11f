#pragma once

#include <cstddef>

#include "poolkit/scratch.h"
#include "xla/ffi.h"

namespace poolkit::xla {

/// XLA's device memory, for the length of one call. XLA reuses it in the order of the call's
/// stream.
class LentMemory final : public ScratchAllocator {
 public:
  explicit LentMemory(const ffi::CallFrame& frame) : api_(*frame.api), context_(frame.context) {}

  void* allocate(size_t bytes, int /*device*/, void* /*stream*/) override {
    ffi::Allocate arguments{{sizeof(arguments)}, context_, bytes, kAlignment, nullptr};
    return ffi::succeeded(api_, api_.allocate(&arguments)) ? arguments.data : nullptr;
  }

  void deallocate(void* memory, size_t bytes, int /*device*/, void* /*stream*/) noexcept override {
    ffi::Deallocate arguments{{sizeof(arguments)}, context_, bytes, memory};
    ffi::succeeded(api_, api_.deallocate(&arguments));
  }

 private:
  const ffi::Api& api_;
  ffi::Context* context_;
};

}  // namespace poolkit::xla
