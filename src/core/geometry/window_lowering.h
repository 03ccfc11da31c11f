// A window geometry in the terms of its tensors' memory.
#pragma once

#include "core/geometry/window_desc.h"
#include "core/geometry/window_geometry.h"
#include "core/shape.h"

namespace poolkit {

struct LoweredAxis {
  WindowAxis axis;
  /// Strides in memory, in elements. The window's own stride is `axis.stride`.
  PerTensor<int64_t> stride;
  /// What one element along this axis adds to an index. 0 unless the op has indices that are not
  /// compact.
  int64_t plane_stride = 0;
  /// One of the tensor's axes that were merged into this one. An argmax breaks ties in the order of
  /// these numbers.
  int dimension = 0;
  /// What one tap along this axis adds to a tap number, saturating at INT64_MAX. 0 unless the op
  /// finds an argmax or has compact indices.
  int64_t tap_stride = 0;
};

using LoweredAxes = SmallVector<LoweredAxis, kMaxRank>;

/// Drops unit axes, merges neighbours that behave as one, and sorts the rest from the outermost in
/// memory to the innermost. There is always at least one.
LoweredAxes lower_axes(const WindowGeometry& geometry, const WindowDesc& desc,
                       const PerTensor<StrideArray>& strides);

}  // namespace poolkit
