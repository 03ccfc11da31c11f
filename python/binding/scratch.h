// Scratch on CUDA from a Python function, such as one that calls PyTorch's allocator.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>
#include <map>

#include "poolkit/scratch.h"

namespace poolkit::python {

/// For one run, which may call it without the GIL. call.h describes the function.
class PythonScratch final : public ScratchAllocator {
 public:
  explicit PythonScratch(nanobind::handle function) : function_(function) {}

  void* allocate(size_t bytes, int device, void* stream) override;
  void deallocate(void* memory, size_t bytes, int device, void* stream) noexcept override;

  /// Raises what the function raised, unless that was a `MemoryError`, which the op reports itself.
  void raise_any_error() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  nanobind::handle function_;
  std::map<void*, nanobind::object> owners_;
  std::exception_ptr error_;
};

}  // namespace poolkit::python
