// The cache that every plan made from Python goes through.
//
// It keeps the most recently used plans. The GIL is its only lock, so a fork cannot catch it in the
// middle of a change.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "poolkit/plan.h"

namespace poolkit::python {

struct ResultLayout;

/// Only a thread that holds the GIL may read or change `last_layout`, or drop this.
struct CachedPlan {
  Plan plan;
  size_t output_count;
  /// The layout of the last new results, which the next call most likely needs again.
  std::shared_ptr<const ResultLayout> last_layout{};
};

/// `_core.Plan`. It outlives its place in the cache.
struct PlanHandle {
  const Plan* operator->() const { return &cached->plan; }

  std::shared_ptr<CachedPlan> cached;
};

/// Raises the error of an invalid problem, which is not cached.
PlanHandle find_or_make_plan(Op op, const Shape& shape, DType dtype, const nanobind::dict& keywords,
                             const Shape& other_shape);

/// How many plans it holds, and how many it has made so far.
std::pair<size_t, size_t> plan_cache_counts();

}  // namespace poolkit::python
