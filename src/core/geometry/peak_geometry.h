// The neighbours that an element is compared with to tell whether it is a peak.
#pragma once

#include <cstdint>
#include <functional>

#include "core/geometry/window_geometry.h"
#include "core/small_vector.h"

namespace poolkit {

/// Allocates that many dense rows of coordinates.
using AllocateRows = std::function<Result<int64_t*>(int64_t rows)>;

/// A window's axis in row-major memory, with all distances in elements. Tap j of element c is
/// element `c + shift(j)`, which is in bounds if `c % period + shift(j)` is in [0, period).
struct PeakAxis {
  int64_t shift(int64_t tap) const { return first + tap * stride; }

  int64_t period = 1;
  /// Taps that are out of bounds for every element are left out, so there may be none.
  int64_t taps = 1;
  int64_t first = 0;
  /// The distance in memory between taps. The window's own stride is always 1.
  int64_t stride = 0;
};

/// A max pool of stride 1 that keeps every extent, on a row-major tensor.
struct PeakGeometry {
  explicit PeakGeometry(const WindowGeometry& geometry);

  Shape shape;
  DType dtype;
  int64_t elements;
  /// From the innermost axis. Axes along which an element has no neighbour are left out.
  SmallVector<PeakAxis, kMaxRank> axes;
  /// Whether an element is in its own window. A dilated window can skip it.
  bool holds_centre = true;
};

}  // namespace poolkit
