// From a problem's options to the checked geometry that its engine takes. The families plan with
// these, and the graph's rewrites inspect ops with them.
#pragma once

#include <string_view>

#include "core/geometry/permute_geometry.h"
#include "core/geometry/window_desc.h"
#include "core/geometry/window_geometry.h"
#include "poolkit/problem.h"

namespace poolkit {

/// The windows of a forward or backward window op.
Result<WindowGeometry> window_geometry_of(const Problem& problem);

/// What a window op computes over that geometry. It also checks the dtype.
Result<WindowDesc> window_desc_of(const Problem& problem, const WindowGeometry& geometry);

/// Indices count over one plane, so the window must stay inside it.
Status check_indices_possible(std::string_view argument, const WindowGeometry& geometry);

/// Compact indices count a window's taps in one byte.
Status check_compact_indices_possible(std::string_view argument, const WindowGeometry& geometry);

/// For a problem of `depth_to_space` or `space_to_depth` that has `BlockOptions`.
Result<PermuteGeometry> permute_geometry_of(const Problem& problem);

}  // namespace poolkit
