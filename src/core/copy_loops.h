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

/// The loops may be in any order, and write no element of the target twice. An empty list copies
/// one element.
using CopyLoops = SmallVector<CopyLoop, kMaxRank>;

}  // namespace poolkit
