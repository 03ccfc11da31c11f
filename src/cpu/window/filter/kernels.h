// The entries of the kernel list, and what they share. An entry returns null if it cannot do the
// problem or, unless the problem is forced, if it is not the best way.
#pragma once

#include <atomic>
#include <memory>

#include "core/errors.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/window/axis.h"
#include "cpu/window/filter/numbers.h"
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

/// What that kernel gives for one output, if the statistic needs no sorting.
ResultBits moment_of_window(const FilterProblem& problem,
                            const FilterTensors<TypedPointer>& tensors, const Index& output);

/// Sorts each window on its own, for two of those. Null if a window has too many taps.
std::unique_ptr<Selection> sorting_selection(const FilterProblem& problem);

/// Calls `visit(box, scratch)` for each tile of the result. It returns whether its results fit.
template <class Visit>
Status for_each_result_tile(const FilterProblem& problem, const Index& tile,
                            double cycles_per_output, size_t scratch_bytes, Executor& executor,
                            const Visit& visit) {
  const double cycles = cycles_per_output * real_volume(problem.rank(), problem.output);
  const Workload workload{overridden_cycles(cycles, problem.override), scratch_bytes,
                          problem.tensor_bytes};
  std::atomic<bool> all_fit = true;
  POOLKIT_RETURN_IF_ERROR(for_each_tile(Tiling(problem.rank(), {{}, problem.output}, tile),
                                        workload, executor,
                                        [&](const Box& box, std::byte* scratch) {
                                          if (!visit(box, scratch)) all_fit = false;
                                        }));
  return all_fit ? Status() : result_does_not_fit(problem.desc);
}

}  // namespace poolkit::cpu
