// The window ops: which tensors each takes, and handing them to the window engine.

#include <algorithm>
#include <optional>

#include "core/errors.h"
#include "cpu/window/window.h"
#include "cuda/engines.h"
#include "ops/bounds_check.h"
#include "ops/families/window_arguments.h"
#include "ops/families/window_desc.h"
#include "ops/implementation.h"

namespace poolkit {
namespace {

using Kind = Parameter::Kind;

std::vector<Margins> padding_of(const WindowGeometry& geometry) {
  std::vector<Margins> padding;
  padding.reserve(geometry.axes().size());
  for (const WindowAxis& axis : geometry.axes()) padding.push_back({axis.before, axis.after});
  return padding;
}

// Which operand plays each of the engine's parts, or null.
PerTensor<const Operand*> cast(WindowTask task, const Operands& in, const Operands& out) {
  switch (task) {
    case WindowTask::winners: return {.x = &in[0], .y = &out[0], .indices = &out[1]};
    case WindowTask::lp_grad:
    case WindowTask::winners_grad: return {.x = &in[0], .dx = &out[0], .y = &in[1]};
    case WindowTask::indices_grad: return {.dx = &out[0], .y = &in[1], .indices = &in[2]};
    case WindowTask::winners_grad_grad: return {.x = &in[0], .dx = &in[1], .y = &out[0]};
    case WindowTask::average_grad: return {.dx = &out[0], .y = &in[0]};
    default: return {.x = &in[0], .y = &out[0]};
  }
}

template <class Read>
auto read_each(const PerTensor<const Operand*>& parts, const Read& read) {
  using Value = decltype(read(*parts.x));
  const auto value = [&](const Operand* part) { return part != nullptr ? read(*part) : Value{}; };
  return PerTensor<Value>{value(parts.x), value(parts.dx), value(parts.y), value(parts.indices)};
}

int64_t plane_size(const WindowGeometry& geometry) {
  int64_t plane = 1;
  for (const WindowAxis& axis : geometry.axes()) plane *= axis.spatial ? axis.input : 1;
  return plane;
}

class WindowPlan final : public Plan::Implementation {
 public:
  WindowPlan(const Problem& problem, WindowGeometry geometry, const WindowJob& job,
             const Override& override)
      : Implementation(problem, override, padding_of(geometry)),
        geometry_(std::move(geometry)),
        job_(job) {
    if (element_count(WindowPlan::output_shape()) == 0 || has_phases()) return;
    const Signature tensors = WindowPlan::signature(0);
    const auto row_major = [](const Parameters& parameters) {
      Operands operands;
      for (const Parameter& parameter : parameters) {
        operands.push_back(
            {parameter, nullptr, parameter.dtype, row_major_steps(*parameter.shape)});
      }
      return operands;
    };
    row_major_steps_ =
        read_each(cast(job_.task, row_major(tensors.inputs), row_major(tensors.outputs)),
                  [](const Operand& operand) { return operand.steps; });
    row_major_.emplace(geometry_, job_, row_major_steps_, override);
  }

  const Shape& output_shape() const override {
    return job_.backward() ? geometry_.input_shape() : geometry_.output_shape();
  }

  const Shape& forward_shape() const override { return geometry_.output_shape(); }

  std::string_view kernel() const override {
    if (row_major_) return row_major_->kernel_name();
    return element_count(output_shape()) == 0 ? "none" : "phases";
  }

  Signature signature(size_t inputs) const override {
    const Shape* large = &geometry_.input_shape();
    const Shape* small = &geometry_.output_shape();
    const DType dtype = geometry_.dtype();
    const WindowTask task = task_for(inputs);
    Signature result;
    if (task != WindowTask::average_grad) {
      result.inputs.push_back(
          {"x", large, dtype, task == WindowTask::indices_grad ? Kind::shape_only : Kind::numbers});
    }
    if (task == WindowTask::winners_grad_grad) result.inputs.push_back({"ddx", large, dtype});
    if (job_.backward()) {
      result.inputs.push_back(
          {problem().op == Op::select_and_scatter ? "source" : "dy", small, dtype});
    }
    if (task == WindowTask::indices_grad) {
      result.inputs.push_back({"indices", small, DType::int64, Kind::indices});
    }
    result.outputs.push_back({"out", &WindowPlan::output_shape(), dtype});
    if (task == WindowTask::winners) result.outputs.push_back({"out indices", small, DType::int64});
    return result;
  }

  Status check_signature(size_t inputs) const override {
    if (task_for(inputs) != WindowTask::indices_grad) return {};
    return check_indices_possible("indices", geometry_);
  }

  Status run(const Operands& inputs, const Operands& outputs, Executor& executor,
             bool check) const override {
    const WindowJob job = job_for(inputs.size());
    const auto parts = cast(job.task, inputs, outputs);
    const auto steps = read_each(parts, [](const Operand& operand) { return operand.steps; });
    const auto places = read_each(parts, [](const Operand& operand) {
      return cpu::Place{operand.data, operand.dtype, operand.end};
    });

    if (has_phases()) {
      log_problem(problem(), "kernel", kernel());
      return cpu::run_by_phases(geometry_, job, steps, places, override(), executor);
    }
    const auto run_program = [&](const cpu::WindowProgram& program) -> Status {
      log_problem(problem(), "kernel", program.kernel_name());
      bool stray_index = false;
      POOLKIT_RETURN_IF_ERROR(program.run(places, executor, stray_index));
      return stray_index && check ? report_stray_index(*parts.indices, -1, plane_size(geometry_))
                                  : Status();
    };
    if (row_major_ && job == job_ && steps == row_major_steps_) return run_program(*row_major_);
    return run_program({geometry_, job, steps, override()});
  }

  Status run_on_cuda(const Operands& inputs, const Operands& outputs, cuda::Context& context,
                     bool check) const override {
    const WindowJob job = job_for(inputs.size());
    const auto parts = cast(job.task, inputs, outputs);
    POOLKIT_RETURN_IF_ERROR(
        cuda::run_windows(context, geometry_, job, read_each(parts, strided_data)));
    if (job.task != WindowTask::indices_grad) return {};
    return judge_indices(context, check, *parts.indices, -1, plane_size(geometry_));
  }

 private:
  WindowTask task_for(size_t inputs) const {
    const Op op = problem().op;
    const bool takes_indices =
        op == Op::max_pool_grad || op == Op::min_pool_grad || op == Op::adaptive_max_pool_grad;
    return takes_indices && inputs == 3 ? WindowTask::indices_grad : job_.task;
  }

  WindowJob job_for(size_t inputs) const {
    WindowJob job = job_;
    job.task = task_for(inputs);
    return job;
  }

  bool has_phases() const {
    return std::any_of(geometry_.axes().begin(), geometry_.axes().end(),
                       [](const WindowAxis& axis) { return axis.base_dilation > 1; });
  }

  WindowGeometry geometry_;
  WindowJob job_;
  // Tensors in any other order are lowered when they come.
  PerTensor<Steps> row_major_steps_;
  std::optional<cpu::WindowProgram> row_major_;
};

PlanResult plan_task(const Problem& problem, const Override& override,
                     std::optional<WindowTask> other_task) {
  auto geometry = window_geometry_of(problem);
  if (!geometry.ok()) return std::move(geometry).status();
  auto job = window_job_of(problem, *geometry);
  if (!job.ok()) return job.status();
  job->task = other_task.value_or(job->task);
  return {std::make_shared<const WindowPlan>(problem, std::move(geometry).value(), *job, override)};
}

PlanResult plan(const Problem& problem, const Override& override) {
  return plan_task(problem, override, {});
}

std::vector<std::string_view> names_of_kernels(Op /*op*/) {
  std::vector<std::string_view> names{cpu::kSingleKernel};
  for (const cpu::WindowKernel* kernel : cpu::window_kernels()) names.push_back(kernel->name);
  return names;
}

}  // namespace

PlanResult implement_at_winners(const Problem& problem) {
  return plan_task(problem, {}, WindowTask::winners_grad_grad);
}

const Family kWindowFamily{plan, names_of_kernels, cuda::window_kernel_names};

}  // namespace poolkit
