// `PeakFinder` on CUDA.
#pragma once

#include "core/geometry/peak_geometry.h"
#include "cuda/runtime/context.h"

namespace poolkit::cuda {

/// x is not empty, and `threshold` may be null. Waits for the count, and queues writing the rows.
Status find_peaks(const Context& context, const PeakGeometry& geometry, const void* x,
                  const void* threshold, const AllocateRows& allocate);

}  // namespace poolkit::cuda
