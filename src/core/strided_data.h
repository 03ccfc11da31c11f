#pragma once

#include <cstddef>

#include "core/shape.h"
#include "poolkit/dtype.h"

namespace poolkit {

/// A tensor's memory, with strides in elements. The data of an empty one is null.
struct StridedData {
  std::byte* data = nullptr;
  DType dtype = DType::float32;
  StrideArray strides{};

  int64_t byte_stride(int axis) const { return strides[axis] * size_of(dtype); }
};

}  // namespace poolkit
