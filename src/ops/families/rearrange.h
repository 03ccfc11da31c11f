#pragma once

#include "core/geometry/permute_geometry.h"
#include "poolkit/problem.h"

namespace poolkit {

/// Checks a problem of `depth_to_space` or `space_to_depth` that has `BlockOptions`.
Result<PermuteGeometry> permute_geometry_of(const Problem& problem);

}  // namespace poolkit
