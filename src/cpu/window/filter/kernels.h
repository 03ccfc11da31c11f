// The entries of the kernel list. Each returns null if it cannot do the problem or, unless the
// problem is forced, if it is not the best way.
#pragma once

#include <memory>

#include "cpu/window/filter/problem.h"

namespace poolkit::cpu {

/// Any problem, one window at a time.
std::unique_ptr<FilterKernel> general_kernel(const FilterProblem& problem);

}  // namespace poolkit::cpu
