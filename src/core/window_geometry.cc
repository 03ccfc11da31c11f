#include "core/window_geometry.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/shape.h"

namespace poolkit {
namespace {

Status check_arguments(const WindowAxis& axis, int dimension) {
  for (const auto& [argument, value] : {std::pair<std::string_view, int64_t>{"window", axis.window},
                                        {"strides", axis.stride},
                                        {"dilation", axis.dilation}}) {
    POOLKIT_RETURN_IF_ERROR(check_positive(argument, dimension, value));
    POOLKIT_RETURN_IF_ERROR(check_limit(argument, dimension, value));
  }
  for (const int64_t cells : {axis.before, axis.after}) {
    if (cells < 0) return invalid({"padding", dimension, cells}, "must not be negative");
    POOLKIT_RETURN_IF_ERROR(check_limit("padding", dimension, cells));
  }
  return {};
}

void pad_to_same(WindowAxis& axis, bool odd_cell_first) {
  if (axis.input == 0) return;
  const int64_t last_start = (axis.input - 1) / axis.stride * axis.stride;
  const int64_t total = std::max<int64_t>(axis.span() - (axis.input - last_start), 0);
  axis.before = odd_cell_first ? total - total / 2 : total / 2;
  axis.after = total - axis.before;
}

int64_t output_extent(const WindowAxis& axis, bool ceil_mode) {
  const int64_t room = axis.input + axis.before + axis.after - axis.span();
  int64_t last = floor_divide(room, axis.stride);
  if (ceil_mode && room % axis.stride != 0 && (last + 1) * axis.stride < axis.input + axis.before) {
    ++last;
  }
  return std::max<int64_t>(last + 1, 0);
}

}  // namespace

Result<WindowGeometry> WindowGeometry::create(WindowAxes axes, DType dtype, Padding::Mode mode,
                                              bool ceil_mode) {
  WindowGeometry geometry;
  geometry.input_shape_.reserve(axes.size());
  geometry.output_shape_.reserve(axes.size());
  for (int dimension = 0; dimension < axes.size(); ++dimension) {
    POOLKIT_RETURN_IF_ERROR(check_arguments(axes[dimension], dimension));
    geometry.input_shape_.push_back(axes[dimension].input);
  }
  POOLKIT_RETURN_IF_ERROR(check_shape("input shape", geometry.input_shape_, dtype));

  const bool same = mode == Padding::Mode::same || mode == Padding::Mode::same_lower;
  for (int dimension = 0; dimension < axes.size(); ++dimension) {
    WindowAxis& axis = axes[dimension];
    if (same) pad_to_same(axis, mode == Padding::Mode::same_lower);
    if (Wide{axis.input} + axis.before + axis.after + axis.stride > INT64_MAX) {
      return invalid({"padding", dimension}, "makes the padded extent overflow 63 bits");
    }
    axis.output = output_extent(axis, ceil_mode && !same);
    geometry.output_shape_.push_back(axis.output);
  }
  POOLKIT_RETURN_IF_ERROR(check_shape("output shape", geometry.output_shape_, dtype));
  geometry.axes_ = axes;
  geometry.dtype_ = dtype;
  return geometry;
}

}  // namespace poolkit
