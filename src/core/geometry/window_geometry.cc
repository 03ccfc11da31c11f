// Checks a window's arguments, and computes its padding and output extents.

#include "core/geometry/window_geometry.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/shape.h"

namespace poolkit {
namespace {

Status check_arguments(const WindowAxis& axis, int dimension, const WindowRules& rules) {
  for (const auto& [argument, value] : {std::pair<std::string_view, int64_t>{"window", axis.window},
                                        {"strides", axis.stride},
                                        {"base_dilation", axis.base_dilation},
                                        {rules.dilation_argument, axis.dilation}}) {
    POOLKIT_RETURN_IF_ERROR(check_positive(argument, dimension, value));
    POOLKIT_RETURN_IF_ERROR(check_limit(argument, dimension, value));
  }
  for (const int64_t padding : {axis.before, axis.after}) {
    if (padding < 0 && !rules.negative_padding) {
      return invalid({"padding", dimension, padding}, "must not be negative");
    }
    if (padding < -kMaxArgument) {
      return invalid({"padding", dimension, padding},
                     "must be at least " + std::to_string(-kMaxArgument));
    }
    POOLKIT_RETURN_IF_ERROR(check_limit("padding", dimension, padding));
  }
  return {};
}

void pad_to_same(WindowAxis& axis, bool extra_at_start) {
  if (axis.input == 0) return;
  const int64_t last_start = (axis.input - 1) / axis.stride * axis.stride;
  const int64_t total = std::max<int64_t>(axis.span() - (axis.input - last_start), 0);
  axis.before = extra_at_start ? total - total / 2 : total / 2;
  axis.after = total - axis.before;
}

Wide dilated_extent(const WindowAxis& axis) {
  return axis.input == 0 ? 0 : Wide{axis.input - 1} * axis.base_dilation + 1;
}

int64_t output_extent(const WindowAxis& axis, bool ceil_mode) {
  const auto room =
      static_cast<int64_t>(dilated_extent(axis) + axis.before + axis.after - axis.span());
  int64_t last = floor_divide(room, axis.stride);
  if (ceil_mode && room % axis.stride != 0 && (last + 1) * axis.stride < axis.input + axis.before) {
    ++last;
  }
  return std::max<int64_t>(last + 1, 0);
}

}  // namespace

WindowAxis WindowAxis::bins(int64_t input, int64_t output) {
  WindowAxis axis{.input = input, .output = output, .spatial = true};
  if (input == 0 || output == 0) return axis;
  axis.adaptive = input % output != 0;
  axis.stride = std::max<int64_t>(input / output, 1);
  axis.window =
      axis.adaptive ? ceil_divide(input - std::gcd(input, output), output) + 1 : axis.stride;
  return axis;
}

int64_t WindowAxis::period() const { return base_dilation / std::gcd(base_dilation, stride); }

WindowAxis WindowAxis::phase(int64_t first) const {
  const int64_t common = std::gcd(base_dilation, dilation);
  const int64_t tap_period = base_dilation / common;
  const int64_t start = first * stride - before;
  const int64_t first_tap = floor_modulo(-start / common, tap_period) *
                            modular_inverse(dilation / common, tap_period) % tap_period;
  if (start % common != 0 || first_tap >= window) return {.window = 0};
  return {.input = input,
          .output = ceil_divide(output - first, period()),
          .window = ceil_divide(window - first_tap, tap_period),
          .stride = stride / std::gcd(base_dilation, stride),
          .dilation = dilation / common,
          .before = -(start + first_tap * dilation) / base_dilation};
}

WindowGeometry::WindowGeometry(const WindowAxes& axes, DType dtype)
    : axes_(axes), dtype_(dtype), input_shape_(axes.size()), output_shape_(axes.size()) {
  for (int i = 0; i < axes.size(); ++i) {
    input_shape_[i] = axes[i].input;
    output_shape_[i] = axes[i].output;
  }
}

Result<WindowGeometry> WindowGeometry::create(WindowAxes axes, DType dtype,
                                              const WindowRules& rules) {
  for (int dimension = 0; dimension < axes.size(); ++dimension) {
    POOLKIT_RETURN_IF_ERROR(check_arguments(axes[dimension], dimension, rules));
  }
  WindowGeometry geometry(axes, dtype);
  POOLKIT_RETURN_IF_ERROR(check_shape("input shape", geometry.input_shape_, dtype));

  const bool same = rules.mode == Padding::Mode::same || rules.mode == Padding::Mode::same_lower;
  for (int dimension = 0; dimension < axes.size(); ++dimension) {
    WindowAxis& axis = geometry.axes_[dimension];
    if (same && axis.base_dilation != 1) {
      return invalid({"base_dilation", dimension, axis.base_dilation},
                     "must be 1 with same padding");
    }
    if (same) pad_to_same(axis, rules.mode == Padding::Mode::same_lower);
    if (dilated_extent(axis) + std::abs(axis.before) + std::abs(axis.after) + axis.stride >
        INT64_MAX) {
      return invalid({axis.base_dilation == 1 ? "padding" : "base_dilation", dimension},
                     "makes the padded extent overflow 63 bits");
    }
    axis.output = output_extent(axis, rules.ceil_mode && !same);
    geometry.output_shape_[dimension] = axis.output;
  }
  POOLKIT_RETURN_IF_ERROR(check_shape("output shape", geometry.output_shape_, dtype));
  return geometry;
}

Result<WindowGeometry> WindowGeometry::adaptive(const Shape& shape, DType dtype,
                                                const Layout& layout, const PerAxis& output_size) {
  POOLKIT_RETURN_IF_ERROR(layout.check_rank(shape));
  const auto output = layout.resized(shape, "output_size", output_size);
  if (!output.ok()) return output.status();
  POOLKIT_RETURN_IF_ERROR(check_shape("input shape", shape, dtype));
  POOLKIT_RETURN_IF_ERROR(check_shape("output shape", *output, dtype));
  WindowAxes axes;
  for (int i = 0; i < layout.rank; ++i) {
    // As for any window, one stride past the last element must have a coordinate.
    if (Wide{shape[i]} + shape[i] + (*output)[i] > INT64_MAX) {
      return invalid({"input shape", i, shape[i]}, "must leave room for its bins in 63 bits");
    }
    axes.push_back(WindowAxis::bins(shape[i], (*output)[i]));
    axes.back().spatial = layout.is_spatial(i);
  }
  return WindowGeometry(axes, dtype);
}

int64_t WindowGeometry::tap_count(int first_axis) const {
  Wide taps = 1;
  for (int i = first_axis; i < axes_.size(); ++i) {
    taps = std::min<Wide>(taps * axes_[i].window, INT64_MAX);
  }
  return static_cast<int64_t>(taps);
}

}  // namespace poolkit
