// What each window op computes over its geometry, and on which dtypes.

#include <cmath>
#include <string>

#include "core/errors.h"
#include "core/shape.h"
#include "core/types.h"
#include "ops/families/geometry.h"
#include "ops/op_table.h"

namespace poolkit {
namespace {

// Such as "max_pool and min_pool".
std::string ops_with_indices(std::string_view struct_name) {
  std::string names;
  for (const OpRow& row : kOpTable) {
    if (row.options.struct_name != struct_name || !row.takes_extra_field("return_indices"))
      continue;
    names.append(names.empty() ? "" : " and ").append(row.name);
  }
  return names;
}

Status ask_for_indices(const OpRow& row, const auto& options, WindowDesc& desc) {
  if (!options.return_indices && !options.compact_indices) return {};
  if (!row.takes_extra_field("return_indices")) {
    return invalid({options.return_indices ? "return_indices" : "compact_indices"},
                   "applies only to " + ops_with_indices(row.options.struct_name));
  }
  if (!options.return_indices) return invalid({"compact_indices"}, "needs return_indices");
  desc.kind = WindowKind::argmax;
  desc.compact = options.compact_indices;
  return {};
}

Status read_options(const OpRow& row, const PoolOptions& options, WindowDesc& desc) {
  POOLKIT_RETURN_IF_ERROR(ask_for_indices(row, options, desc));
  if ((options.divisor && !row.takes_extra_field("divisor")) ||
      (options.count_include_pad && !row.takes_extra_field("count_include_pad"))) {
    return invalid({options.divisor ? "divisor" : "count_include_pad"}, "applies only to averages");
  }
  if (options.divisor == 0) return invalid({"divisor", {}, 0}, "must be non-zero");
  desc.count_padding = options.count_include_pad;
  desc.divisor = options.divisor.value_or(0);

  if (!row.takes_extra_field("p")) {
    return options.p ? invalid({"p"}, "applies only to lp_pool and its gradient") : Status();
  }
  if (!options.p) return invalid({"p"}, "is required");
  desc.p = *options.p;
  if (desc.p > 0 && std::isfinite(desc.p)) return {};
  return invalid({"p"}, "must be finite and positive but is " + number_text(desc.p));
}

Status read_options(const OpRow& row, const AdaptiveOptions& options, WindowDesc& desc) {
  return ask_for_indices(row, options, desc);
}

Status read_options(const OpRow& /*row*/, const ReduceWindowOptions& options, WindowDesc& desc) {
  if (!options.reducer) return invalid({"reducer"}, "is required");
  if (!is_in_range(*options.reducer)) {
    return invalid({"reducer", {}, static_cast<int>(*options.reducer)}, "must be a Reducer");
  }
  desc.minimum = options.reducer == Reducer::min;
  if (options.reducer == Reducer::sum) desc = {.kind = WindowKind::average, .divisor = 1};
  return {};
}

Status read_options(const OpRow& /*row*/, const SelectAndScatterOptions& options,
                    WindowDesc& desc) {
  if (!options.select) return invalid({"select"}, "is required");
  desc.minimum = options.select == Reducer::min;
  if (desc.minimum || options.select == Reducer::max) return {};
  return invalid({"select"},
                 "must be max or min but is " + quoted_text(value_name(*options.select)));
}

Status read_options(const OpRow& /*row*/, const auto& /*options*/, WindowDesc& /*desc*/) {
  return {};
}

Status check_dtype(WindowKind kind, DType dtype) {
  const bool compares = kind == WindowKind::min_max || kind == WindowKind::argmax;
  const bool rounds =
      kind == WindowKind::average_grad || kind == WindowKind::lp || kind == WindowKind::lp_grad;
  if (is_floating(dtype) || (is_integer(dtype) && !rounds) ||
      (dtype == DType::boolean && compares)) {
    return {};
  }
  const std::string_view expected = rounds     ? kFloatingTypes
                                    : compares ? "a real floating type, an integer type or bool"
                                               : "a real floating type or an integer type";
  return unsupported({"dtype"},
                     "must be " + std::string(expected) + " but is " + std::string(name_of(dtype)));
}

// Kernels divide in the precision that they add in. Only padding can count this high.
Status check_divisor(const WindowDesc& desc, const WindowGeometry& geometry) {
  const DType dtype = geometry.dtype();
  if (!desc.count_padding || desc.divisor != 0 || !is_floating(dtype) || dtype == DType::float64 ||
      element_count(geometry.input_shape()) == 0 || element_count(geometry.output_shape()) == 0) {
    return {};
  }
  double elements = 1;
  for (const WindowAxis& axis : geometry.axes()) elements *= static_cast<double>(axis.window);
  if (elements <= 0x1p126) return {};
  return unsupported({"count_include_pad"}, "makes a divisor of " + number_text(elements) +
                                                ", which of the floating types only float64 holds");
}

}  // namespace

Result<WindowDesc> window_desc_of(const Problem& problem, const WindowGeometry& geometry) {
  const OpRow& row = row_of(problem.op);
  WindowDesc desc{.kind = row.computes.window, .minimum = row.computes.minimum};
  POOLKIT_RETURN_IF_ERROR(std::visit(
      [&](const auto& options) { return read_options(row, options, desc); }, problem.options));
  if (desc.compact) {
    POOLKIT_RETURN_IF_ERROR(check_compact_indices_possible("compact_indices", geometry));
  } else if (desc.kind == WindowKind::argmax) {
    POOLKIT_RETURN_IF_ERROR(check_indices_possible("return_indices", geometry));
  }
  POOLKIT_RETURN_IF_ERROR(check_dtype(desc.kind, problem.dtype));
  POOLKIT_RETURN_IF_ERROR(check_divisor(desc, geometry));
  return desc;
}

Status check_indices_possible(std::string_view argument, const WindowGeometry& geometry) {
  for (int dimension = 0; dimension < geometry.axes().size(); ++dimension) {
    const WindowAxis& axis = geometry.axes()[dimension];
    if (!axis.spatial && !axis.untouched()) {
      return invalid({std::string(argument), dimension},
                     "cannot go with a window, stride or padding across the batch or channels");
    }
  }
  return check_shape("indices shape", geometry.output_shape(), DType::int64);
}

Status check_compact_indices_possible(std::string_view argument, const WindowGeometry& geometry) {
  if (geometry.tap_count() <= kMaxCompactTaps) return {};
  Shape window;
  for (const WindowAxis& axis : geometry.axes()) window.push_back(axis.window);
  return invalid({std::string(argument)}, "can number at most " + std::to_string(kMaxCompactTaps) +
                                              " taps in uint8 but the window has extents " +
                                              list_text(window) + ". Use int64 indices");
}

}  // namespace poolkit
