// Carving a thread's scratch into buffers.
#pragma once

#include <cstddef>

#include "core/arithmetic.h"
#include "core/memory.h"
#include "cpu/base/nest.h"
#include "cpu/base/view.h"

namespace poolkit::cpu {

/// The bytes that `Scratch::take` uses: whole cache lines, and enough slack that the widest
/// strided load from the last element stays on vectors.
inline size_t scratch_bytes(int64_t elements, DType dtype) {
  const size_t lines = ceil_divide(static_cast<size_t>(elements) * size_of(dtype), kCacheLine);
  return (lines + kMaxLaneStride) * kCacheLine;
}

/// A bump allocator over a thread's scratch.
class Scratch {
 public:
  explicit Scratch(std::byte* memory) : next_(memory) {}

  TypedPointer take(int64_t elements, DType dtype) {
    std::byte* start = next_;
    next_ += scratch_bytes(elements, dtype);
    return {start, dtype, next_};
  }

  /// The start of the memory that has not been taken.
  std::byte* rest() const { return next_; }

 private:
  std::byte* next_;
};

}  // namespace poolkit::cpu
