// Cutting work into tiles and sharing them among threads. Each tile owns its part of the output.
// Where tiling affects rounding, the tile size depends on the geometry alone, so the thread count
// cannot change a result.
#pragma once

#include <cstddef>

#include "core/arithmetic.h"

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

}  // namespace poolkit::cpu
