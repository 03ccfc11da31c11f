// Cutting work into tiles and sharing them among threads. Each tile owns its part of the output,
// and where that involves rounding its size depends on the geometry alone, so the thread count
// cannot change a result.
#pragma once

#include <cstddef>
#include <utility>

#include "core/arithmetic.h"
#include "cpu/base/prefetch.h"
#include "cpu/base/view.h"
#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::cpu {

/// The tiles of a box, in row-major order.
class Tiling {
 public:
  Tiling(int rank, const Box& whole, const Index& tile);

  int64_t size() const { return size_; }
  Box operator[](int64_t number) const;

 private:
  int rank_;
  Box whole_;
  Index tile_;
  Index tiles_{};
  int64_t size_ = 1;
};

/// The length of the fewest equal parts, of at most `most`, that cover `extent`. Equal parts leave
/// no sliver at the end.
inline int64_t even_part(int64_t extent, int64_t most) {
  return ceil_divide(extent, ceil_divide(extent, most));
}

/// A tile of about `budget` elements, filled from the innermost axis outwards.
Index fill_tile(int rank, const Index& extent, double budget);

/// Halves one axis after another for as long as that lowers `cost(tile)`.
template <class Cost>
Index search_tile(int rank, Index tile, Cost cost) {
  for (double lowest = cost(tile);;) {
    int best = -1;
    for (int axis = 0; axis < rank; ++axis) {
      if (tile[axis] == 1) continue;
      Index smaller = tile;
      smaller[axis] = ceil_divide<int64_t>(tile[axis], 2);
      if (const double candidate = cost(smaller); candidate < lowest) {
        lowest = candidate;
        best = axis;
      }
    }
    if (best < 0) return tile;
    tile[best] = ceil_divide<int64_t>(tile[best], 2);
  }
}

struct Workload {
  /// An estimate for all tiles together. Small work stays on the calling thread.
  double cycles = 0;
  /// What each thread needs. Aligned to a cache line. It keeps the last tile's leavings.
  size_t scratch_bytes = 0;
};

struct TileWork {
  const void* context;
  void (*visit)(const void* context, const Box& box, std::byte* scratch);
  /// Optional. Lists a tile's memory, which is then fetched during the tile before it.
  void (*foresee)(const void* context, const Box& box, Footprint& footprint) = nullptr;
};

Status run_tiles(const Tiling& tiling, const Workload& workload, Executor& executor,
                 const TileWork& work);

/// Calls `visit(box, scratch)` for each tile. Fails only if there is no memory for scratch. An
/// overflow on any thread raises the calling thread's flag.
template <class Visit>
Status for_each_tile(const Tiling& tiling, const Workload& workload, Executor& executor,
                     const Visit& visit) {
  return run_tiles(tiling, workload, executor,
                   {&visit, [](const void* context, const Box& box, std::byte* scratch) {
                      (*static_cast<const Visit*>(context))(box, scratch);
                    }});
}

/// The same with a prefetcher, if the tensors' `bytes` call for one. `foresee(box, footprint)` adds
/// the memory of a tile.
template <class Foresee, class Visit>
Status for_each_tile(const Tiling& tiling, const Workload& workload, Executor& executor,
                     double bytes, const Foresee& foresee, const Visit& visit) {
  if (!needs_prefetching(bytes, workload.scratch_bytes > 0))
    return for_each_tile(tiling, workload, executor, visit);
  using Both = std::pair<const Foresee&, const Visit&>;
  const Both both{foresee, visit};
  return run_tiles(tiling, workload, executor,
                   {&both,
                    [](const void* context, const Box& box, std::byte* scratch) {
                      static_cast<const Both*>(context)->second(box, scratch);
                    },
                    [](const void* context, const Box& box, Footprint& footprint) {
                      static_cast<const Both*>(context)->first(box, footprint);
                    }});
}

}  // namespace poolkit::cpu
