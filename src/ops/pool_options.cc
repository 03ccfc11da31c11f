#include "ops/pool_options.h"

#include <string>

#include "core/errors.h"
#include "core/layout.h"
#include "core/shape.h"
#include "core/types.h"

namespace poolkit {
namespace {

// The tensor axis that entry `i` of a list of `count` is for. A single entry starts at the first
// spatial axis.
std::optional<int> dimension_of(const Result<Layout>& layout, size_t count, int i) {
  if (!layout.ok()) return std::nullopt;
  if (count == 1 || count == static_cast<size_t>(layout->spatial.size())) return layout->spatial[i];
  if (count == static_cast<size_t>(layout->rank)) return i;
  return std::nullopt;
}

Status check_all_positive(std::string_view argument, const PerAxis& values,
                          const Result<Layout>& layout) {
  for (int i = 0; i < std::ssize(values); ++i) {
    POOLKIT_RETURN_IF_ERROR(
        check_positive(argument, dimension_of(layout, values.size(), i), values[i]));
  }
  return {};
}

// Calls `assign(axis, value)` for each axis that `values` speaks of.
template <class Value, class Assign>
Status distribute(std::string_view argument, const std::vector<Value>& values, const Layout& layout,
                  const Assign& assign) {
  const auto count = std::ssize(values);
  if (count == 1 || count == layout.spatial.size()) {
    for (int i = 0; i < layout.spatial.size(); ++i)
      assign(layout.spatial[i], values[count == 1 ? 0 : i]);
  } else if (count == layout.rank) {
    for (int axis = 0; axis < layout.rank; ++axis) assign(axis, values[axis]);
  } else {
    return invalid({std::string(argument)},
                   "must have 1 value, one per spatial axis (" +
                       std::to_string(layout.spatial.size()) + ") or one per tensor axis (" +
                       std::to_string(layout.rank) + ") but has " + std::to_string(count));
  }
  return {};
}

Status fill_axes(const Shape& shape, const PoolOptions& options, const Layout& layout,
                 WindowAxes& axes) {
  for (int axis = 0; axis < layout.rank; ++axis) {
    axes.push_back({.input = shape[axis], .spatial = layout.is_spatial(axis)});
  }
  const auto set = [&](std::string_view argument, const PerAxis& values,
                       int64_t WindowAxis::* field) {
    return distribute(argument, values, layout,
                      [&](int axis, int64_t value) { axes[axis].*field = value; });
  };
  if (options.window.empty()) return invalid({"window"}, "is required");
  POOLKIT_RETURN_IF_ERROR(set("window", options.window, &WindowAxis::window));
  POOLKIT_RETURN_IF_ERROR(set("strides", options.strides.empty() ? options.window : options.strides,
                              &WindowAxis::stride));
  POOLKIT_RETURN_IF_ERROR(set("dilation", options.dilation, &WindowAxis::dilation));

  const Padding& padding = options.padding;
  if (padding.mode == Padding::Mode::given) {
    return distribute("padding", padding.margins, layout, [&](int axis, const Margins& margins) {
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

Result<cpu::WindowJob> job_for(Op op, const PoolOptions& options) {
  using cpu::WindowTask;
  const bool averages = op == Op::avg_pool || op == Op::avg_pool_grad;
  if (options.return_indices && op != Op::max_pool) {
    return invalid({"return_indices"}, "applies only to max_pool");
  }
  if (!averages && (options.count_include_pad || options.divisor)) {
    return invalid({options.divisor ? "divisor" : "count_include_pad"}, "applies only to averages");
  }
  if (options.divisor == 0) return invalid({"divisor", {}, 0}, "must be non-zero");

  cpu::WindowJob job{WindowTask::max, options.count_include_pad, options.divisor.value_or(0)};
  if (options.return_indices) job.task = WindowTask::max_with_indices;
  if (op == Op::avg_pool) job.task = WindowTask::average;
  if (op == Op::avg_pool_grad) job.task = WindowTask::average_grad;
  if (op == Op::max_pool_grad) job.task = WindowTask::max_grad;
  if (op == Op::max_pool_grad_grad) job.task = WindowTask::max_grad_grad;
  return job;
}

}  // namespace

Result<CheckedPool> check_pool(const Problem& problem, const PoolOptions& options) {
  // These come first, whatever else is wrong, since everything after divides by them.
  const Result<Layout> layout = Layout::parse(options.layout);
  POOLKIT_RETURN_IF_ERROR(check_all_positive("window", options.window, layout));
  POOLKIT_RETURN_IF_ERROR(check_all_positive("strides", options.strides, layout));
  POOLKIT_RETURN_IF_ERROR(check_all_positive("dilation", options.dilation, layout));

  if (!layout.ok()) return layout.status();
  POOLKIT_RETURN_IF_ERROR(layout->check_rank(problem.shape));
  WindowAxes axes;
  POOLKIT_RETURN_IF_ERROR(fill_axes(problem.shape, options, *layout, axes));
  auto geometry =
      WindowGeometry::create(axes, problem.dtype, options.padding.mode, options.ceil_mode);
  if (!geometry.ok()) return std::move(geometry).status();
  const auto job = job_for(problem.op, options);
  if (!job.ok()) return job.status();
  if (options.return_indices) {
    POOLKIT_RETURN_IF_ERROR(check_indices_possible("return_indices", *geometry));
  }
  if (!is_floating(problem.dtype)) {
    return unsupported({"dtype"}, "must be float16, bfloat16, float32 or float64 but is " +
                                      std::string(name_of(problem.dtype)));
  }
  return CheckedPool{std::move(geometry).value(), *job};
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

}  // namespace poolkit
