// The entries of the kernel list. Each returns null if it cannot do the problem or, unless the
// problem is forced, if it is not the best way.
#pragma once

#include <memory>

#include "cpu/window/filter/selection.h"

namespace poolkit::cpu {

/// Extremes and means that a pooling gives.
std::unique_ptr<FilterKernel> pool_kernel(const FilterProblem& problem);
/// Extremes of sliding windows.
std::unique_ptr<FilterKernel> chords_kernel(const FilterProblem& problem);
/// Extremes along one axis, with windows of any length.
std::unique_ptr<FilterKernel> van_herk_kernel(const FilterProblem& problem);
/// Order statistics and modes of blocks.
std::unique_ptr<FilterKernel> blocks_kernel(const FilterProblem& problem);
/// Modes of sliding windows.
std::unique_ptr<FilterKernel> modes_kernel(const FilterProblem& problem);
/// Any problem, one window at a time.
std::unique_ptr<FilterKernel> general_kernel(const FilterProblem& problem);

/// Sorts each window on its own, for two of those. Null if a window has too many taps.
std::unique_ptr<Selection> sorting_selection(const FilterProblem& problem);

}  // namespace poolkit::cpu
