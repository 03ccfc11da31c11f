// A copy of elements as loops over flat memory, in a form that both back ends take.
#pragma once

#include <cstdint>

#include "core/small_vector.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// Strides are in elements. Those of the source may be 0 or negative.
struct CopyLoop {
  int64_t count;
  int64_t source_stride;
  int64_t target_stride;
};

/// In any order. They reach no element of the target twice. With none, one element is copied.
using CopyLoops = SmallVector<CopyLoop, kMaxRank>;

}  // namespace poolkit
