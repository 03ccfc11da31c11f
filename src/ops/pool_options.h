// From a pool's options to its checked geometry, for forward and backward ops alike.
#pragma once

#include "core/window_geometry.h"
#include "cpu/window_problem.h"
#include "poolkit/problem.h"

namespace poolkit {

struct CheckedPool {
  WindowGeometry geometry;
  cpu::WindowJob job;
};

Result<CheckedPool> check_pool(const Problem& problem, const PoolOptions& options);

/// Indices count over one plane, so the window must stay inside it.
Status check_indices_possible(std::string_view argument, const WindowGeometry& geometry);

}  // namespace poolkit
