#pragma once

#include "core/shape.h"

namespace poolkit {

/// An operand's stride along an axis of the shape that it is broadcast to, counted from the last.
inline int64_t broadcast_stride(const Shape& shape, const StrideArray& strides, size_t from_end) {
  if (from_end >= shape.size()) return 0;
  const size_t axis = shape.size() - 1 - from_end;
  return shape[axis] == 1 ? 0 : strides[axis];
}

}  // namespace poolkit
