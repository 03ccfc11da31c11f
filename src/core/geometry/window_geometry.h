// The checked geometry of a sliding window over a tensor of any rank.
#pragma once

#include <string_view>

#include "core/geometry/layout.h"
#include "core/small_vector.h"
#include "poolkit/options.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// Tap j of output o reads input element `o * stride - before + j * dilation`.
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
  /// If set, window o is instead the elements [floor(o * input / output), ceil((o + 1) * input /
  /// output)). Then `window` is the widest, and `stride` the shortest distance between two starts,
  /// but at least 1.
  bool adaptive = false;
  /// If above 1, input element i stands at `i * base_dilation`, and taps between elements read
  /// nothing.
  int64_t base_dilation = 1;

  /// Adaptive windows, as ordinary ones where they are regular.
  static WindowAxis bins(int64_t input, int64_t output);

  /// Elements from a window's first tap to its last, inclusive.
  int64_t span() const { return (window - 1) * dilation + 1; }
  /// Whether the output is simply the input along this axis.
  bool untouched() const {
    return window == 1 && stride == 1 && before == 0 && output == input && base_dilation == 1;
  }

  /// Whether its one window is the whole input.
  bool is_global() const {
    return output == 1 && before == 0 && window == input && dilation == 1 && base_dilation == 1;
  }

  /// Outputs this far apart meet the gaps of a base dilation in the same way.
  int64_t period() const;
  /// The outputs `first`, `first + period()` and so on, as an axis without base dilation. Its
  /// window is 0 if all their taps fall in gaps.
  WindowAxis phase(int64_t first) const;
};

using WindowAxes = SmallVector<WindowAxis, kMaxRank>;

struct WindowRules {
  Padding::Mode mode = Padding::Mode::valid;
  bool ceil_mode = false;
  bool negative_padding = false;
  /// What error messages call the dilation.
  std::string_view dilation_argument = "dilation";
};

/// The only form in which a back end receives a window. Having one proves that every argument is
/// within its limits, and that every element any tap reads has a 64-bit coordinate.
class WindowGeometry {
 public:
  /// Checks `axes` and fills in their outputs, and their padding unless the mode is `given`.
  static Result<WindowGeometry> create(WindowAxes axes, DType dtype, const WindowRules& rules);
  /// Adaptive windows, which have no limit on their size.
  static Result<WindowGeometry> adaptive(const Shape& shape, DType dtype, const Layout& layout,
                                         const PerAxis& output_size);

  const WindowAxes& axes() const { return axes_; }
  DType dtype() const { return dtype_; }
  const Shape& input_shape() const { return input_shape_; }
  const Shape& output_shape() const { return output_shape_; }
  /// The taps of a window along the axes from `first_axis` on, including those on padding. An
  /// adaptive axis has as many as its widest bin. It saturates at INT64_MAX.
  int64_t tap_count(int first_axis = 0) const;

 private:
  WindowGeometry(const WindowAxes& axes, DType dtype);

  WindowAxes axes_;
  DType dtype_;
  Shape input_shape_;
  Shape output_shape_;
};

}  // namespace poolkit
