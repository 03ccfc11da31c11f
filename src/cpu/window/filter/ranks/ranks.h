// The kernels for medians and ranks over sliding windows, in the order in which they are tried.
// Each is null if it cannot do the problem, or is not forced and a later one is faster.
#pragma once

#include <memory>

#include "cpu/window/filter/problem.h"

namespace poolkit::cpu {

/// The median of whole 3 x 3 and 5 x 5 windows, by networks that are unrolled in registers.
std::unique_ptr<FilterKernel> small_median_kernel(const FilterProblem& problem);

/// Any small window, by a network that is built with the plan.
std::unique_ptr<FilterKernel> network_kernel(const FilterProblem& problem);

/// Rectangles of bytes, in constant time, from a histogram for each column.
std::unique_ptr<FilterKernel> histogram_kernel(const FilterProblem& problem);

/// Any window, as a sliding set of positions in the sorted tile.
std::unique_ptr<FilterKernel> ordinal_kernel(const FilterProblem& problem);

/// The cycles for an output that the last two expect, or infinity if they cannot do the problem.
double histogram_cycles(const FilterProblem& problem);
double ordinal_cycles(const FilterProblem& problem);

}  // namespace poolkit::cpu
