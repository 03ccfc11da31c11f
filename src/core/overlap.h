// Which bytes a strided tensor occupies.
#pragma once

#include <optional>

#include "core/shape.h"

namespace poolkit {

/// The offsets of a tensor's lowest and highest elements from its element [0, ..., 0].
struct OffsetRange {
  int64_t lowest = 0;
  int64_t highest = 0;
};

/// Empty if the distance between the two, in bytes, overflows.
std::optional<OffsetRange> offset_range(const Shape& shape, const StrideArray& strides,
                                        DType dtype);

/// A non-empty tensor that has an `offset_range`.
struct TensorMemory {
  const void* data;
  DType dtype;
  const Shape& shape;
  const StrideArray& strides;
};

/// Whether two tensors share a byte. Interleaved slices of one buffer do not. The search is
/// bounded, and returns true if it gives up.
bool overlap(const TensorMemory& a, const TensorMemory& b);

/// Whether the axes fail to nest, so that two elements may share an address.
bool overlaps_itself(const Shape& shape, const StrideArray& strides);

}  // namespace poolkit
