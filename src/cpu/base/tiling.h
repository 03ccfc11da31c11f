// Cutting work into tiles and sharing them among threads. Each tile owns its part of the output.
// Where tiling affects rounding, the tile size depends on the geometry alone, so the thread count
// cannot change a result.
#pragma once

#include <cstddef>
#include <utility>

#include "core/arithmetic.h"
#include "cpu/base/prefetch.h"
#include "cpu/base/stop.h"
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

/// The length of a part when `extent` is cut into as few equal parts of at most `max_length` as
/// possible. Equal parts leave no short one at the end.
inline int64_t even_part(int64_t extent, int64_t max_length) {
  return ceil_divide(extent, ceil_divide(extent, max_length));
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
  /// The scratch that each thread needs. It is aligned to a cache line, and is not cleared between
  /// tiles.
  size_t scratch_bytes = 0;
  /// The size of the op's inputs and outputs. Fewer threads are used where their scratch would
  /// exceed this by more than 48 MB, but always one.
  double tensor_bytes = 0;
  /// What each thread may allocate for itself. It counts as scratch towards that bound.
  double allocated_bytes = 0;
};

/// The callbacks of `for_each_tile`, type-erased so that `run_tiles` is compiled once.
struct TileWork {
  const void* context;
  void (*visit)(const void* context, const Box& box, std::byte* scratch);
  /// Optional. Lists a tile's memory, which is then fetched during the tile before it.
  void (*list_memory)(const void* context, const Box& box, PrefetchList& list) = nullptr;
};

Status run_tiles(const Tiling& tiling, const Workload& workload, Executor& executor,
                 const TileWork& work);

/// Calls `visit(box, scratch)` for each tile. Fails only if there is no memory for scratch or the
/// call is interrupted, and then the output must not be read. An overflow on any thread raises the
/// calling thread's flag.
template <class Visit>
Status for_each_tile(const Tiling& tiling, const Workload& workload, Executor& executor,
                     const Visit& visit) {
  return run_tiles(tiling, workload, executor,
                   {&visit, [](const void* context, const Box& box, std::byte* scratch) {
                      (*static_cast<const Visit*>(context))(box, scratch);
                    }});
}

/// The same, with a `TilePrefetcher` if the tensors' total `bytes` call for one. `list_memory(box,
/// list)` adds a tile's memory to a `PrefetchList`.
template <class ListMemory, class Visit>
Status for_each_tile(const Tiling& tiling, const Workload& workload, Executor& executor,
                     double bytes, const ListMemory& list_memory, const Visit& visit) {
  if (!needs_prefetching(bytes, workload.scratch_bytes > 0))
    return for_each_tile(tiling, workload, executor, visit);
  using Both = std::pair<const ListMemory&, const Visit&>;
  const Both both{list_memory, visit};
  return run_tiles(tiling, workload, executor,
                   {&both,
                    [](const void* context, const Box& box, std::byte* scratch) {
                      static_cast<const Both*>(context)->second(box, scratch);
                    },
                    [](const void* context, const Box& box, PrefetchList& list) {
                      static_cast<const Both*>(context)->first(box, list);
                    }});
}

}  // namespace poolkit::cpu
