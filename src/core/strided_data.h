#pragma once

#include <cstddef>

#include "core/shape.h"
#include "poolkit/dtype.h"

namespace poolkit {

/// A tensor's memory, with steps in elements. The data of an empty one is null.
struct StridedData {
  std::byte* data = nullptr;
  DType dtype = DType::float32;
  Steps steps{};

  int64_t byte_step(int axis) const { return steps[axis] * size_of(dtype); }
};

}  // namespace poolkit
