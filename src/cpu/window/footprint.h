// Which memory a tile of a window problem touches, for the prefetcher.
#pragma once

#include "cpu/base/tiling.h"
#include "cpu/window/cost.h"
#include "cpu/window/problem.h"

namespace poolkit::cpu {

/// Adds what a tile needs for `outputs`. A gradient's `tile` is its part of dx.
void add_footprint(const WindowProblem& problem, const PerTensor<TypedPointer>& tensors,
                   const Box& tile, const Box& outputs, PrefetchList& footprint);

/// `for_each_tile` with a prefetcher. `outputs_of(tile)` gives the windows that a tile visits.
template <class Outputs, class Visit>
Status for_each_window_tile(const WindowProblem& problem, const PerTensor<TypedPointer>& tensors,
                            const Tiling& tiling, const Workload& workload, Executor& executor,
                            const Outputs& outputs_of, const Visit& visit) {
  const auto list_memory = [&](const Box& tile, PrefetchList& footprint) {
    add_footprint(problem, tensors, tile, outputs_of(tile), footprint);
  };
  return for_each_tile(tiling, workload, executor, traffic_bytes(problem), list_memory, visit);
}

}  // namespace poolkit::cpu
