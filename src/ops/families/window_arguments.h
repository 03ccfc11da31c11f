// From each window op's options to its checked geometry, for forward and backward ops alike.
#pragma once

#include "core/geometry/window_geometry.h"
#include "poolkit/problem.h"

namespace poolkit {

Result<WindowGeometry> window_geometry_of(const Problem& problem);

}  // namespace poolkit
