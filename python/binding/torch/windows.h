// The windows of an ATen pool. Reading them allocates nothing, since every call does it.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>

#include "poolkit/options.h"
#include "torch/aten.h"

namespace poolkit::pytorch {

struct WindowAxis {
  int64_t extent;
  int64_t stride;
  int64_t padding;
  int64_t dilation;

  /// How many windows there are along `input` elements.
  int64_t count(int64_t input, bool ceil_mode) const {
    const int64_t room =
        input - ((extent - 1) * dilation) - 1 + (2 * padding) + (ceil_mode ? stride - 1 : 0);
    if (room < 0) return 0;
    const int64_t last = room / stride;
    return ceil_mode && last * stride >= input + padding ? last : last + 1;
  }
};

class Windows {
 public:
  /// Nothing if stock may refuse the arguments.
  static std::optional<Windows> read(const AtenOp& op, const Arguments& arguments) {
    // It is -1 unless there is one value or one for each axis, and this fits stock's `int`.
    const auto on_axis = [&](IntList values, size_t axis) -> int64_t {
      if (values.size() != 1 && values.size() != op.rank) return -1;
      const int64_t value = values[values.size() == 1 ? 0 : axis];
      return value <= std::numeric_limits<int32_t>::max() ? value : -1;
    };
    const IntList strides = arguments.strides.empty() ? arguments.window : arguments.strides;
    Windows windows;
    windows.size_ = op.rank;
    for (size_t i = 0; i < op.rank; ++i) {
      const WindowAxis axis{on_axis(arguments.window, i), on_axis(strides, i),
                            on_axis(arguments.padding, i),
                            op.is_average() ? 1 : on_axis(arguments.dilation, i)};
      if (axis.extent < 1 || axis.stride < 1 || axis.dilation < 1 || axis.padding < 0 ||
          axis.padding > axis.extent / 2) {
        return std::nullopt;
      }
      windows.axes_[i] = axis;
    }
    return windows;
  }

  size_t size() const { return size_; }
  const WindowAxis& operator[](size_t axis) const { return axes_[axis]; }

  PerAxis values(int64_t WindowAxis::* field) const {
    PerAxis values(size_);
    for (size_t axis = 0; axis < size_; ++axis) values[axis] = axes_[axis].*field;
    return values;
  }

  double taps() const {
    double taps = 1;
    for (size_t axis = 0; axis < size_; ++axis) taps *= static_cast<double>(axes_[axis].extent);
    return taps;
  }

  /// Whether the taps are few enough for compact indices.
  bool fit_a_byte() const { return taps() <= 255; }

 private:
  std::array<WindowAxis, 3> axes_{};
  size_t size_ = 0;
};

}  // namespace poolkit::pytorch
