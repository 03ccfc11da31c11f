// Checks what a filter computes of its windows, and chooses the result's dtype.

#include "core/geometry/filter_geometry.h"

#include <algorithm>
#include <limits>
#include <string>
#include <type_traits>

#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/geometry/filter_windows.h"
#include "core/geometry/number_bits.h"
#include "core/types.h"

namespace poolkit {
namespace {

// A window that a border fills may have this many elements even if the input has fewer.
constexpr int64_t kMaxPaddedWindow = 1 << 22;

Status check_real(std::string_view argument, DType dtype) {
  if (is_floating(dtype) || is_integer(dtype) || dtype == DType::boolean) return {};
  return unsupported({std::string(argument)},
                     "must be floating, integer or bool but is " + std::string(name_of(dtype)));
}

DType usual_result_dtype(Statistic statistic, DType dtype, bool is_rolling) {
  if (statistic == Statistic::count) return DType::int64;
  if (is_floating(dtype)) return dtype;
  if (is_rolling) return DType::float64;
  switch (statistic) {
    case Statistic::sum:
      return is_signed_integer(dtype) || dtype == DType::boolean ? DType::int64 : DType::uint64;
    case Statistic::mean:
    case Statistic::var:
    case Statistic::std:
    case Statistic::median: return DType::float64;
    default: return dtype;
  }
}

Status check_among_taps(std::string_view argument, int64_t value, int64_t lowest, int64_t highest,
                        int64_t taps) {
  if (value >= lowest && value <= highest) return {};
  return invalid({std::string(argument), {}, value},
                 "must be from " + std::to_string(lowest) + " to " + std::to_string(highest) +
                     " for a window of " + std::to_string(taps) + " elements");
}

// All but `fill` and `short_result`, which depend on the borders.
template <class Struct>
Result<FilterDesc> describe_statistic(const Struct& options, DType dtype, int64_t taps) {
  constexpr bool kIsRolling = std::is_same_v<Struct, RollingOptions>;
  if (!options.reducer) return invalid({"reducer"}, "is required");
  const Statistic statistic = *options.reducer;
  if (statistic < Statistic::max || statistic > Statistic::mode) {
    return invalid({"reducer", {}, static_cast<int>(statistic)}, "must be a Statistic");
  }
  if (options.rank.has_value() != (statistic == Statistic::rank)) {
    return invalid({"rank"}, options.rank ? "applies only to the reducer rank"
                                          : "is required with the reducer rank");
  }
  if (options.ddof != 0 && statistic != Statistic::var && statistic != Statistic::std) {
    return invalid({"ddof"}, "applies only to the reducers var and std");
  }
  if (options.ddof < 0) return invalid({"ddof", {}, options.ddof}, "must not be negative");

  FilterDesc desc{.statistic = statistic,
                  .rank = options.rank.value_or(0),
                  .ddof = options.ddof,
                  .min_count = options.min_count.value_or(kIsRolling ? taps : 1),
                  .dtype = dtype,
                  .result_dtype = options.result_dtype.value_or(
                      usual_result_dtype(statistic, dtype, kIsRolling))};
  POOLKIT_RETURN_IF_ERROR(check_among_taps("rank", desc.rank, -taps, taps - 1, taps));
  POOLKIT_RETURN_IF_ERROR(check_among_taps("min_count", desc.min_count, 0, taps, taps));
  POOLKIT_RETURN_IF_ERROR(check_real("result_dtype", desc.result_dtype));
  if (options.missing && options.missing->is_nan()) {
    desc.skips_nan = is_floating(dtype);
  } else if (options.missing) {
    desc.sentinel = bits_of(*options.missing, dtype);
  }
  return desc;
}

bool are_equal_elements(uint64_t a, uint64_t b, DType dtype) {
  const uint64_t sign = uint64_t{1} << (8 * size_of(dtype) - 1);
  return a == b || (is_floating(dtype) && (a | b) == sign);
}

// A fill that would be skipped makes its borders ignored.
Status lower_fill(const Number& fill, FilterWindows& windows, FilterDesc& desc) {
  for (FilterAxis& axis : windows.axes) {
    if (axis.border != Border::constant) continue;
    const std::optional<uint64_t> bits = bits_of(fill, desc.dtype);
    if (!bits) {
      return invalid({"fill"}, "must be a value of " + std::string(name_of(desc.dtype)) +
                                   " but is " + number_text(fill));
    }
    desc.fill = *bits;
    if (desc.sentinel ? are_equal_elements(*bits, *desc.sentinel, desc.dtype)
                      : desc.skips_nan && fill.is_nan()) {
      axis.border = Border::ignore;
    }
  }
  return {};
}

// What short windows give must fit the result's dtype, unless only a mask can make one short.
Status lower_short_result(const std::optional<Number>& missing, const FilterWindows& windows,
                          FilterDesc& desc) {
  const Number value = missing.value_or(std::numeric_limits<double>::quiet_NaN());
  const std::optional<uint64_t> bits = bits_of(value, desc.result_dtype);
  desc.short_result = bits.value_or(0);
  const int64_t required = min_valid_elements(desc);
  if (bits || required == 0 || std::ranges::count(windows.axes, 0, &FilterAxis::output) > 0)
    return {};
  if (!desc.skips_nan && !desc.sentinel && windows.fewest_taps() >= required) return {};

  const std::string dtype(name_of(desc.result_dtype));
  if (missing) {
    return invalid({"missing"}, "must be a value of the result's " + dtype +
                                    ", since a window with too few elements gives it, but is " +
                                    number_text(value) + ". Choose another result_dtype");
  }
  const char* culprit = required == desc.min_count ? "min_count" : desc.ddof > 0 ? "ddof" : "rank";
  return invalid({culprit}, "needs more elements than the " +
                                std::to_string(windows.fewest_taps()) +
                                " of some window, which gives NaN, and " + dtype +
                                " has none. Lower it, or give missing or a floating result_dtype");
}

// Elements beyond the border cost time and memory that the tensors do not bound.
Status check_padded_size(const FilterWindows& windows, int64_t elements) {
  const int64_t limit = std::max(elements, kMaxPaddedWindow);
  if (elements == 0) return {};
  Wide size = 1;
  for (const FilterAxis& axis : windows.axes) {
    size *= axis.border == Border::ignore ? std::min(axis.window, axis.input) : axis.window;
    if (size > limit) {
      return unsupported({windows.footprint.empty() ? "window" : "footprint"},
                         "must have at most " + std::to_string(limit) +
                             " elements for this input, unless the border is ignore");
    }
  }
  return {};
}

}  // namespace

int64_t source_coordinate(const FilterAxis& axis, int64_t padded) {
  const int64_t extent = axis.input;
  if (padded >= 0 && padded < extent) return padded;
  // A reflection runs up and down the axis in turn, and is symmetric about its start.
  const auto folded = [&](int64_t distance, int64_t half_period) {
    const int64_t rest = distance % half_period;
    return distance / half_period % 2 == 0 ? rest : extent - 1 - rest;
  };
  switch (axis.border) {
    case Border::reflect: return folded(padded < 0 ? -1 - padded : padded, extent);
    case Border::mirror: return extent == 1 ? 0 : folded(std::abs(padded), extent - 1);
    case Border::nearest: return padded < 0 ? 0 : extent - 1;
    case Border::wrap: return floor_modulo(padded, extent);
    default: return -1;
  }
}

int64_t min_valid_elements(const FilterDesc& desc) {
  if (desc.statistic == Statistic::count) return 0;
  if (desc.statistic == Statistic::sum) return desc.min_count;
  // The reducers that take no rank or ddof have 0 for it.
  const int64_t for_rank = desc.rank < 0 ? -desc.rank : desc.rank + 1;
  return std::max({desc.min_count, for_rank, std::min(desc.ddof, INT64_MAX - 1) + 1});
}

template <class Struct>
Result<FilterGeometry> FilterGeometry::lower(const Shape& input, DType dtype,
                                             const Struct& options) {
  POOLKIT_RETURN_IF_ERROR(check_shape("input shape", input, dtype));
  POOLKIT_RETURN_IF_ERROR(check_real("dtype", dtype));
  Result<FilterWindows> windows = place_windows(input, options);
  if (!windows.ok()) return std::move(windows).status();
  Result<FilterDesc> desc = describe_statistic(options, dtype, windows->taps());
  if (!desc.ok()) return std::move(desc).status();
  if constexpr (requires { options.fill; }) {
    POOLKIT_RETURN_IF_ERROR(lower_fill(options.fill, *windows, *desc));
  }
  POOLKIT_RETURN_IF_ERROR(check_padded_size(*windows, element_count(input)));
  POOLKIT_RETURN_IF_ERROR(lower_short_result(options.missing, *windows, *desc));
  windows->clip();

  FilterGeometry geometry;
  geometry.axes_ = windows->axes;
  geometry.desc_ = *desc;
  geometry.footprint_ = std::move(windows->footprint);
  POOLKIT_RETURN_IF_ERROR(check_shape("output shape", geometry.output_shape(), desc->result_dtype));
  return geometry;
}

Result<FilterGeometry> FilterGeometry::create(const Shape& input, DType dtype,
                                              const WindowFilterOptions& options) {
  return lower(input, dtype, options);
}

Result<FilterGeometry> FilterGeometry::create(const Shape& input, DType dtype,
                                              const RollingOptions& options) {
  return lower(input, dtype, options);
}

Result<FilterGeometry> FilterGeometry::create(const Shape& input, DType dtype,
                                              const BlockReduceOptions& options) {
  return lower(input, dtype, options);
}

Shape FilterGeometry::input_shape() const {
  Shape shape;
  for (const FilterAxis& axis : axes_) shape.push_back(axis.input);
  return shape;
}

Shape FilterGeometry::output_shape() const {
  Shape shape;
  for (const FilterAxis& axis : axes_) shape.push_back(axis.output);
  return shape;
}

}  // namespace poolkit
