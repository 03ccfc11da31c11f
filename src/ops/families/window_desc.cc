#include "ops/families/window_desc.h"

#include <cmath>
#include <string>

#include "core/errors.h"
#include "core/shape.h"
#include "core/types.h"
#include "ops/option_fields.h"

namespace poolkit {
namespace {

WindowTask task_of(Op op) {
  switch (op) {
    case Op::avg_pool:
    case Op::adaptive_avg_pool:
    case Op::global_avg_pool: return WindowTask::average;
    case Op::avg_pool_grad:
    case Op::adaptive_avg_pool_grad:
    case Op::global_avg_pool_grad: return WindowTask::average_grad;
    case Op::max_pool_grad:
    case Op::min_pool_grad:
    case Op::adaptive_max_pool_grad:
    case Op::global_max_pool_grad:
    case Op::select_and_scatter: return WindowTask::winners_grad;
    case Op::max_pool_grad_grad: return WindowTask::winners_grad_grad;
    case Op::lp_pool: return WindowTask::lp;
    case Op::lp_pool_grad: return WindowTask::lp_grad;
    default: return WindowTask::extreme;
  }
}

Status ask_for_indices(bool asked, std::string_view ops, WindowJob& job) {
  if (!asked) return {};
  if (job.task != WindowTask::extreme) {
    return invalid({"return_indices"}, "applies only to " + std::string(ops));
  }
  job.task = WindowTask::winners;
  return {};
}

Status read_options(const PoolOptions& options, WindowJob& job) {
  POOLKIT_RETURN_IF_ERROR(ask_for_indices(options.return_indices, "max_pool and min_pool", job));
  if (job.reducer() != Reducer::sum && (options.count_include_pad || options.divisor)) {
    return invalid({options.divisor ? "divisor" : "count_include_pad"}, "applies only to averages");
  }
  if (options.divisor == 0) return invalid({"divisor", {}, 0}, "must be non-zero");
  job.count_padding = options.count_include_pad;
  job.divisor = options.divisor.value_or(0);

  if (job.task != WindowTask::lp && job.task != WindowTask::lp_grad) {
    return options.p ? invalid({"p"}, "applies only to lp_pool and its gradient") : Status();
  }
  if (!options.p) return invalid({"p"}, "is required");
  job.p = *options.p;
  if (job.p > 0 && std::isfinite(job.p)) return {};
  return invalid({"p"}, "must be finite and positive but is " + number_text(job.p));
}

Status read_options(const AdaptiveOptions& options, WindowJob& job) {
  return ask_for_indices(options.return_indices, "adaptive_max_pool", job);
}

Status read_options(const ReduceWindowOptions& options, WindowJob& job) {
  if (!options.reducer) return invalid({"reducer"}, "is required");
  if (!is_in_range(*options.reducer)) {
    return invalid({"reducer", {}, static_cast<int>(*options.reducer)}, "must be a Reducer");
  }
  job.minimum = options.reducer == Reducer::min;
  if (options.reducer == Reducer::sum) job = {.task = WindowTask::average, .divisor = 1};
  return {};
}

Status read_options(const SelectAndScatterOptions& options, WindowJob& job) {
  if (!options.select) return invalid({"select"}, "is required");
  job.minimum = options.select == Reducer::min;
  if (job.minimum || options.select == Reducer::max) return {};
  return invalid({"select"},
                 "must be max or min but is " + quoted_text(value_name(*options.select)));
}

Status read_options(const auto& /*options*/, WindowJob& /*job*/) { return {}; }

Status check_dtype(WindowTask task, DType dtype) {
  const bool compares = task == WindowTask::extreme || task == WindowTask::winners;
  const bool rounds =
      task == WindowTask::average_grad || task == WindowTask::lp || task == WindowTask::lp_grad;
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
Status check_divisor(const WindowJob& job, const WindowGeometry& geometry) {
  const DType dtype = geometry.dtype();
  if (!job.count_padding || job.divisor != 0 || !is_floating(dtype) || dtype == DType::float64 ||
      element_count(geometry.input_shape()) == 0 || element_count(geometry.output_shape()) == 0) {
    return {};
  }
  double cells = 1;
  for (const WindowAxis& axis : geometry.axes()) cells *= static_cast<double>(axis.window);
  if (cells <= 0x1p126) return {};
  return unsupported({"count_include_pad"}, "makes a divisor of " + number_text(cells) +
                                                ", which of the floating types only float64 holds");
}

}  // namespace

Result<WindowJob> window_job_of(const Problem& problem, const WindowGeometry& geometry) {
  WindowJob job{.task = task_of(problem.op),
                .minimum = problem.op == Op::min_pool || problem.op == Op::min_pool_grad};
  POOLKIT_RETURN_IF_ERROR(
      std::visit([&](const auto& options) { return read_options(options, job); }, problem.options));
  if (job.task == WindowTask::winners) {
    POOLKIT_RETURN_IF_ERROR(check_indices_possible("return_indices", geometry));
  }
  POOLKIT_RETURN_IF_ERROR(check_dtype(job.task, problem.dtype));
  POOLKIT_RETURN_IF_ERROR(check_divisor(job, geometry));
  return job;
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
