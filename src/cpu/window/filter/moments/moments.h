// Sums, means, variances and counts of windows.
#pragma once

#include <memory>

#include "cpu/window/filter/problem.h"

namespace poolkit::cpu {

// Entries of the kernel list.

std::unique_ptr<FilterKernel> block_sums_kernel(const FilterProblem& problem);
std::unique_ptr<FilterKernel> moments_kernel(const FilterProblem& problem);

}  // namespace poolkit::cpu
