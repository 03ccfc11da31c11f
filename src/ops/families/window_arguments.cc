// From each window op's options to its checked geometry.

#include <initializer_list>
#include <string>
#include <type_traits>

#include "core/errors.h"
#include "core/geometry/layout.h"
#include "core/shape.h"
#include "ops/families/geometry.h"

namespace poolkit {
namespace {

// Which axes a list of arguments speaks of: all, or just the spatial ones if there is a layout.
class AxisNames {
 public:
  explicit AxisNames(const Layout& layout) : rank_(layout.rank), has_layout_(true) {
    for (const int axis : layout.spatial) sliding_.push_back(axis);
  }
  explicit AxisNames(int rank) : rank_(rank) {
    for (int axis = 0; axis < rank; ++axis) sliding_.push_back(axis);
  }

  // The tensor axis that entry `i` of a list of `count` is for, or the first of them.
  std::optional<int> dimension_of(int64_t count, int i) const {
    if ((count == 1 && !sliding_.empty()) || count == sliding_.size()) return sliding_[i];
    return count == rank_ ? std::optional(i) : std::nullopt;
  }

  // Calls `assign(axis, value)` for each axis that `values` speaks of.
  template <class Value, class Assign>
  Status distribute(std::string_view argument, const std::vector<Value>& values,
                    const Assign& assign) const {
    const auto count = std::ssize(values);
    if (count == 1 || count == sliding_.size()) {
      for (int i = 0; i < sliding_.size(); ++i) assign(sliding_[i], values[count == 1 ? 0 : i]);
    } else if (count == rank_) {
      for (int axis = 0; axis < rank_; ++axis) assign(axis, values[axis]);
    } else if (count == 0 && argument == "window") {
      return invalid({"window"}, "is required");
    } else {
      const std::string spatial =
          has_layout_ ? ", one per spatial axis (" + std::to_string(sliding_.size()) + ")" : "";
      return invalid({std::string(argument)},
                     "must have 1 value" + spatial + " or one per tensor axis (" +
                         std::to_string(rank_) + ") but has " + std::to_string(count));
    }
    return {};
  }

 private:
  int rank_;
  bool has_layout_ = false;
  SmallVector<int, kMaxRank> sliding_{};
};

// An argument with a positive value for each axis.
struct List {
  std::string_view argument;
  const PerAxis& values;
  int64_t WindowAxis::* field;
};
using Lists = std::initializer_list<List>;

// This comes first, whatever else is wrong, since everything after divides by these.
Status check_all_positive(Lists lists, const AxisNames& names) {
  for (const List& list : lists) {
    for (int i = 0; i < std::ssize(list.values); ++i) {
      POOLKIT_RETURN_IF_ERROR(check_positive(
          list.argument, names.dimension_of(std::ssize(list.values), i), list.values[i]));
    }
  }
  return {};
}

Status fill_padding(const Padding& padding, const AxisNames& names, WindowAxes& axes) {
  if (padding.mode == Padding::Mode::given) {
    return names.distribute("padding", padding.margins, [&](int axis, const Margins& margins) {
      axes[axis].before = margins.before;
      axes[axis].after = margins.after;
    });
  }
  if (padding.mode < Padding::Mode::valid || padding.mode > Padding::Mode::given) {
    return invalid({"padding", {}, static_cast<int>(padding.mode)}, "must have a Padding::Mode");
  }
  return padding.margins.empty() ? Status()
                                 : invalid({"padding"}, "has both a named mode and margins");
}

Result<WindowGeometry> slide(WindowAxes axes, DType dtype, const AxisNames& names, Lists lists,
                             const Padding& padding, const WindowRules& rules) {
  for (const List& list : lists) {
    POOLKIT_RETURN_IF_ERROR(
        names.distribute(list.argument, list.values,
                         [&](int axis, int64_t value) { axes[axis].*list.field = value; }));
  }
  POOLKIT_RETURN_IF_ERROR(fill_padding(padding, names, axes));
  return WindowGeometry::create(axes, dtype, rules);
}

Result<WindowGeometry> pool_geometry(const Problem& problem, const PoolOptions& options) {
  const Lists lists{
      {"window", options.window, &WindowAxis::window},
      {"strides", options.strides.empty() ? options.window : options.strides, &WindowAxis::stride},
      {"dilation", options.dilation, &WindowAxis::dilation}};
  const Result<Layout> layout = Layout::parse(options.layout);
  const AxisNames names = layout.ok() ? AxisNames(*layout) : AxisNames(0);
  POOLKIT_RETURN_IF_ERROR(check_all_positive(lists, names));
  if (!layout.ok()) return layout.status();
  POOLKIT_RETURN_IF_ERROR(layout->check_rank(problem.shape));
  WindowAxes axes;
  for (int axis = 0; axis < layout->rank; ++axis) {
    axes.push_back({.input = problem.shape[axis], .spatial = layout->is_spatial(axis)});
  }
  return slide(axes, problem.dtype, names, lists, options.padding,
               {options.padding.mode, options.ceil_mode});
}

template <class Struct>
Result<WindowGeometry> xla_geometry(const Problem& problem, const Struct& options,
                                    const PerAxis& base_dilation) {
  const Lists lists{{"window", options.window, &WindowAxis::window},
                    {"strides", options.strides, &WindowAxis::stride},
                    {"base_dilation", base_dilation, &WindowAxis::base_dilation},
                    {"window_dilation", options.window_dilation, &WindowAxis::dilation}};
  const AxisNames names(problem.shape.size() <= kMaxRank ? std::ssize(problem.shape) : 0);
  POOLKIT_RETURN_IF_ERROR(check_all_positive(lists, names));
  POOLKIT_RETURN_IF_ERROR(check_shape("input shape", problem.shape, problem.dtype));
  WindowAxes axes;
  for (const int64_t extent : problem.shape) axes.push_back({.input = extent});
  return slide(axes, problem.dtype, names, lists, options.padding,
               {.mode = options.padding.mode,
                .negative_padding = std::is_same_v<Struct, ReduceWindowOptions>,
                .dilation_argument = "window_dilation"});
}

Result<WindowGeometry> adaptive_geometry(const Problem& problem, const std::string& letters,
                                         const PerAxis& output_size) {
  const Result<Layout> layout = Layout::parse(letters);
  if (!layout.ok()) return layout.status();
  return WindowGeometry::adaptive(problem.shape, problem.dtype, *layout, output_size);
}

}  // namespace

Result<WindowGeometry> window_geometry_of(const Problem& problem) {
  if (const auto* options = std::get_if<PoolOptions>(&problem.options)) {
    return pool_geometry(problem, *options);
  }
  if (const auto* options = std::get_if<AdaptiveOptions>(&problem.options)) {
    return adaptive_geometry(problem, options->layout, options->output_size);
  }
  if (const auto* options = std::get_if<GlobalOptions>(&problem.options)) {
    return adaptive_geometry(problem, options->layout, {1});
  }
  if (const auto* options = std::get_if<ReduceWindowOptions>(&problem.options)) {
    return xla_geometry(problem, *options, options->base_dilation);
  }
  return xla_geometry(problem, std::get<SelectAndScatterOptions>(problem.options), {1});
}

}  // namespace poolkit
