// What each window op computes over its geometry, and on which types.
#pragma once

#include "core/geometry/window_desc.h"
#include "core/geometry/window_geometry.h"
#include "poolkit/problem.h"

namespace poolkit {

Result<WindowDesc> window_desc_of(const Problem& problem, const WindowGeometry& geometry);

/// Indices count over one plane, so the window must stay inside it.
Status check_indices_possible(std::string_view argument, const WindowGeometry& geometry);

}  // namespace poolkit
