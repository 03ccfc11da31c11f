// What the engines that follow indices have in common.
#pragma once

#include <cstddef>

#include "core/shape.h"
#include "poolkit/dtype.h"

namespace poolkit::cpu {

/// A tensor's memory, with steps in elements. The data of an empty one is null.
struct StridedData {
  std::byte* data;
  DType dtype;
  Steps steps;

  int64_t byte_step(int axis) const { return steps[axis] * size_of(dtype); }
};

/// How a run ended that did all its work. The caller decides whether a stray index is an error.
enum class IndexVerdict { in_range, stray };

}  // namespace poolkit::cpu
