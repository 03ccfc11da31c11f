// The kernels of `where`, for a condition that another kernel has left as bits.
#pragma once

#include <cstdint>

#include "core/geometry/peak_geometry.h"
#include "cuda/runtime/context.h"

namespace poolkit::cuda {

/// Element n of `shape`, which is not empty, is bit n % 32 of word n / 32, and any further bits
/// are clear. Waits for the count, and queues writing the rows.
Status list_set_bits(const Context& context, const Shape& shape, const uint32_t* bits,
                     const AllocateRows& allocate);

}  // namespace poolkit::cuda
