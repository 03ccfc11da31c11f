// `PeakFinder` on the CPU.
#pragma once

#include "core/geometry/peak_geometry.h"
#include "core/override.h"
#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::cpu {

/// x is not empty, and `threshold` may be null.
Status find_peaks(const PeakGeometry& geometry, const void* x, const void* threshold,
                  const AllocateRows& allocate, const Override& override, Executor& executor);

}  // namespace poolkit::cpu
