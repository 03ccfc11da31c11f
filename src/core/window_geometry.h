// The checked geometry of a sliding window over a tensor of any rank.
#pragma once

#include "core/small_vector.h"
#include "poolkit/options.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// Tap j of output o reads input cell `o * stride - before + j * dilation`.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t window = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
  /// Whether the axis is part of the plane that indices count over.
  bool spatial = false;

  /// Cells from a window's first tap to its last, inclusive.
  int64_t span() const { return (window - 1) * dilation + 1; }
  /// Whether the output is simply the input along this axis.
  bool untouched() const { return window == 1 && stride == 1 && before == 0 && output == input; }
};

using WindowAxes = SmallVector<WindowAxis, kMaxRank>;

/// The only form in which a back end receives a window. Having one proves that every argument is
/// within its limits, and that every cell any tap reads has a 64-bit coordinate.
class WindowGeometry {
 public:
  /// Checks `axes` and fills in their outputs, and their padding unless `mode` is `given`.
  static Result<WindowGeometry> create(WindowAxes axes, DType dtype, Padding::Mode mode,
                                       bool ceil_mode);

  const WindowAxes& axes() const { return axes_; }
  DType dtype() const { return dtype_; }
  const Shape& input_shape() const { return input_shape_; }
  const Shape& output_shape() const { return output_shape_; }

 private:
  WindowGeometry() = default;

  WindowAxes axes_;
  DType dtype_ = DType::float32;
  Shape input_shape_;
  Shape output_shape_;
};

}  // namespace poolkit
