// A window geometry in the terms of its tensors' memory.
#pragma once

#include "core/geometry/window_desc.h"
#include "core/geometry/window_geometry.h"
#include "core/shape.h"

namespace poolkit {

struct LoweredAxis {
  WindowAxis axis;
  /// In elements.
  PerTensor<int64_t> stride;
  /// What one element along this axis adds to an index. 0 unless the task has indices.
  int64_t plane_stride = 0;
  /// An axis of the tensor that this one holds. Argmax positions settle ties in the order of these.
  int dimension = 0;
};

using LoweredAxes = SmallVector<LoweredAxis, kMaxRank>;

/// Drops unit axes, merges neighbours that behave as one, and sorts the rest from the outermost in
/// memory to the innermost. There is always at least one.
LoweredAxes lower_axes(const WindowGeometry& geometry, const WindowDesc& desc,
                       const PerTensor<StrideArray>& strides);

}  // namespace poolkit
