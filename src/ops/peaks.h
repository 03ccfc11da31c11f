// `where(equal(max_pool(x), x))`, optionally and `greater(x, threshold)`, in one pass and with no
// temporary of the size of x. Graphs are rewritten to it.
#pragma once

#include <functional>
#include <memory>

#include "core/geometry/window_geometry.h"
#include "core/override.h"
#include "poolkit/device.h"
#include "poolkit/options.h"
#include "poolkit/status.h"

namespace poolkit {

/// It is immutable, holds no data pointer and is safe to share between threads.
class PeakFinder {
 public:
  /// Gives memory for that many dense rows of coordinates. It is called once, on the calling
  /// thread.
  using Allocate = std::function<Result<int64_t*>(int64_t rows)>;

  /// Whether one pass is the better way for a max pool that has stride 1 and keeps every extent.
  /// The answer does not depend on the extents.
  static bool suits(const WindowGeometry& geometry, bool has_threshold, Device device);

  /// For such a pool, of any dtype that `max_pool` takes. x may be empty.
  PeakFinder(const WindowGeometry& geometry, Device device, const Override& override = {});

  /// x is row-major, and `threshold` is null or one element of its type. Both are aligned and on
  /// the device. On CUDA this waits for the count, and queues writing the rows.
  Status run(const void* x, const void* threshold, const Allocate& allocate,
             const RunOptions& options) const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

}  // namespace poolkit
