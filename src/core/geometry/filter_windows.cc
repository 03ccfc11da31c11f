#include "core/geometry/filter_windows.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/geometry/select_geometry.h"

namespace poolkit {
namespace {

using AxisList = SmallVector<int, kMaxRank>;

int64_t saturated_product(int64_t a, int64_t b) {
  return static_cast<int64_t>(std::min<Wide>(Wide{a} * b, INT64_MAX));
}

FilterWindows single_elements(const Shape& input) {
  FilterWindows windows;
  for (const int64_t extent : input) windows.axes.push_back({.input = extent, .output = extent});
  return windows;
}

Result<AxisList> filtered_axes(const std::optional<PerAxis>& given, int64_t rank) {
  AxisList axes;
  for (int axis = 0; !given && axis < rank; ++axis) axes.push_back(axis);
  for (const int64_t number : given.value_or(PerAxis())) {
    const Result<int> axis = axis_within("axes", number, rank);
    if (!axis.ok()) return axis.status();
    if (std::ranges::count(axes, *axis) > 0) {
      return invalid({"axes"}, "must name each axis once but are " + list_text(*given));
    }
    axes.push_back(*axis);
  }
  return axes;
}

std::string axes_text(const AxisList& axes) {
  return "each of the axes " + list_text(PerAxis(axes.begin(), axes.end()));
}

Status check_list_length(std::string_view argument, int64_t length, const AxisList& axes) {
  if (length == 1 || length == axes.size()) return {};
  return invalid({std::string(argument)}, "must have 1 value, or one for " + axes_text(axes) +
                                              ", but has " + std::to_string(length));
}

template <class T>
T value_for(const std::vector<T>& list, int i) {
  return list[list.size() == 1 ? 0 : i];
}

Status check_window_or_footprint(const WindowFilterOptions& options, const AxisList& axes) {
  if (!options.footprint) {
    if (options.window.empty() && !axes.empty())
      return invalid({"window"}, "or footprint is required");
    return check_list_length("window", std::ssize(options.window), axes);
  }
  if (!options.window.empty()) return invalid({"window"}, "and footprint cannot both be given");
  const Footprint& footprint = *options.footprint;
  POOLKIT_RETURN_IF_ERROR(check_footprint(footprint));
  if (std::ssize(footprint.shape) != axes.size()) {
    return invalid({"footprint"}, "must have an axis for " + axes_text(axes) + " but has shape " +
                                      list_text(footprint.shape) + ". Choose others with axes");
  }
  if (std::ranges::count(footprint.taps, 0) == std::ssize(footprint.taps)) {
    return invalid({"footprint"}, "must have a true element");
  }
  return {};
}

// The footprint's axes follow `axes`, which may be in any order.
std::vector<uint8_t> in_tensor_order(const Footprint& footprint, const AxisList& axes) {
  const StrideArray strides = row_major_strides(footprint.shape);
  AxisList inner_first;
  for (int i = 0; i < axes.size(); ++i) inner_first.push_back(i);
  inner_first.sort([&](int a, int b) { return axes[a] > axes[b]; });

  std::vector<uint8_t> taps(footprint.taps.size());
  StrideArray place{};
  int64_t source = 0;
  for (uint8_t& tap : taps) {
    tap = footprint.taps[source] != 0 ? 1 : 0;
    for (const int i : inner_first) {
      source += strides[i];
      if (++place[i] < footprint.shape[i]) break;
      source -= std::exchange(place[i], 0) * strides[i];
    }
  }
  return taps;
}

struct TapRange {
  int64_t begin;
  int64_t end;
};

// The taps along an axis of an output's window that are not ignored.
TapRange counted_taps(const FilterAxis& axis, int64_t output) {
  if (axis.border != Border::ignore) return {0, axis.window};
  const Wide start = Wide{output} * axis.stride - axis.before;
  return {static_cast<int64_t>(std::max<Wide>(-start, 0)),
          static_cast<int64_t>(std::min<Wide>(axis.input - start, axis.window))};
}

// Replaces the innermost axis of `counts` by an outermost one, which has the sum over each range
// of taps that a window along `axis` can have.
std::vector<int64_t> sum_over_ranges(const std::vector<int64_t>& counts, const FilterAxis& axis) {
  std::vector<int64_t> prefix(counts.size() + 1);
  std::partial_sum(counts.begin(), counts.end(), prefix.begin() + 1);
  std::vector<int64_t> sums;
  // In a longer axis the windows have the same ranges, and repeat the whole one.
  FilterAxis shortened = axis;
  shortened.input = axis.border == Border::ignore ? std::min(axis.input, axis.window) : 1;
  for (int64_t output = 0; output < shortened.input; ++output) {
    const TapRange taps = counted_taps(shortened, output);
    for (size_t row = 0; row < counts.size(); row += axis.window) {
      sums.push_back(prefix[row + taps.end] - prefix[row + taps.begin]);
    }
  }
  return sums;
}

}  // namespace

Status check_footprint(const Footprint& footprint) {
  POOLKIT_RETURN_IF_ERROR(check_shape("footprint", footprint.shape, DType::boolean));
  if (std::ssize(footprint.taps) == element_count(footprint.shape)) return {};
  return invalid({"footprint"}, "must have a value for each element of its shape " +
                                    list_text(footprint.shape) + " but has " +
                                    std::to_string(footprint.taps.size()));
}

int64_t FilterWindows::taps() const {
  if (!footprint.empty()) return std::ranges::count(footprint, 1);
  int64_t product = 1;
  for (const FilterAxis& axis : axes) product = saturated_product(product, axis.window);
  return product;
}

int64_t FilterWindows::fewest_taps() const {
  if (!footprint.empty()) {
    std::vector<int64_t> counts(footprint.begin(), footprint.end());
    for (int axis = axes.size(); axis-- > 0;) counts = sum_over_ranges(counts, axes[axis]);
    return std::ranges::min(counts);
  }
  int64_t product = 1;
  for (const FilterAxis& axis : axes) {
    const TapRange first = counted_taps(axis, 0);
    const TapRange last = counted_taps(axis, axis.output - 1);
    product = saturated_product(product, std::min(first.end - first.begin, last.end - last.begin));
  }
  return product;
}

void FilterWindows::clip() {
  if (!footprint.empty()) return;
  for (FilterAxis& axis : axes) {
    if (axis.border != Border::ignore) continue;
    const int64_t farthest = std::max<int64_t>(axis.input - 1, 0);
    const int64_t after = std::min(axis.window - 1 - axis.before, farthest);
    axis.before = std::min(axis.before, farthest);
    axis.window = axis.before + 1 + after;
    axis.stride = std::min(axis.stride, axis.window);
  }
}

Result<FilterWindows> place_windows(const Shape& input, const WindowFilterOptions& options) {
  const Result<AxisList> axes = filtered_axes(options.axes, std::ssize(input));
  if (!axes.ok()) return axes.status();
  POOLKIT_RETURN_IF_ERROR(check_window_or_footprint(options, *axes));
  POOLKIT_RETURN_IF_ERROR(check_list_length("border", std::ssize(options.border), *axes));
  POOLKIT_RETURN_IF_ERROR(check_list_length("origin", std::ssize(options.origin), *axes));
  for (const Border border : options.border) {
    if (border < Border::reflect || border > Border::ignore) {
      return invalid({"border", {}, static_cast<int>(border)}, "must be a Border");
    }
  }

  FilterWindows windows = single_elements(input);
  for (int i = 0; i < axes->size(); ++i) {
    const int dimension = (*axes)[i];
    FilterAxis& axis = windows.axes[dimension];
    axis.window = options.footprint ? options.footprint->shape[i] : value_for(options.window, i);
    POOLKIT_RETURN_IF_ERROR(check_positive("window", dimension, axis.window));
    const int64_t origin = value_for(options.origin, i);
    const int64_t middle = axis.window / 2;
    if (origin < -middle || origin >= axis.window - middle) {
      return invalid({"origin", dimension, origin},
                     "must be from " + std::to_string(-middle) + " to " +
                         std::to_string(axis.window - middle - 1) + " for a window of " +
                         std::to_string(axis.window));
    }
    axis.before = middle + origin;
    if (axis.window > 1) axis.border = value_for(options.border, i);
  }
  if (options.footprint && std::ranges::count(options.footprint->taps, 0) > 0) {
    windows.footprint = in_tensor_order(*options.footprint, *axes);
  }
  return windows;
}

Result<FilterWindows> place_windows(const Shape& input, const RollingOptions& options) {
  if (input.empty()) return invalid({"input shape"}, "must have at least 1 axis but has 0");
  const Result<int> dimension = axis_within("axis", options.axis, std::ssize(input));
  if (!dimension.ok()) return dimension.status();
  if (!options.window) return invalid({"window"}, "is required");
  POOLKIT_RETURN_IF_ERROR(check_positive("window", {}, *options.window));
  FilterWindows windows = single_elements(input);
  FilterAxis& axis = windows.axes[*dimension];
  axis.window = *options.window;
  axis.before = options.center ? axis.window / 2 : axis.window - 1;
  return windows;
}

Result<FilterWindows> place_windows(const Shape& input, const BlockReduceOptions& options) {
  const Result<AxisList> axes = filtered_axes(options.axes, std::ssize(input));
  if (!axes.ok()) return axes.status();
  if (options.block.empty() && !axes->empty()) return invalid({"block"}, "is required");
  POOLKIT_RETURN_IF_ERROR(check_list_length("block", std::ssize(options.block), *axes));
  if (options.edge < BlockEdge::partial || options.edge > BlockEdge::exact) {
    return invalid({"edge", {}, static_cast<int>(options.edge)}, "must be a BlockEdge");
  }

  FilterWindows windows = single_elements(input);
  for (int i = 0; i < axes->size(); ++i) {
    const int dimension = (*axes)[i];
    const int64_t block = value_for(options.block, i);
    POOLKIT_RETURN_IF_ERROR(check_positive("block", dimension, block));
    FilterAxis& axis = windows.axes[dimension];
    if (options.edge == BlockEdge::exact && axis.input % block != 0) {
      return invalid(
          {"block", dimension, block},
          "must divide the extent " + std::to_string(axis.input) + ", since edge is exact,");
    }
    axis.window = axis.stride = block;
    axis.output =
        options.edge == BlockEdge::partial ? ceil_divide(axis.input, block) : axis.input / block;
  }
  return windows;
}

}  // namespace poolkit
