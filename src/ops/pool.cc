// The pools and their gradients: which tensors each takes, and handing them to the window engine.

#include <optional>
#include <string>

#include "core/errors.h"
#include "cpu/window.h"
#include "ops/implementation.h"
#include "ops/pool_options.h"

namespace poolkit {
namespace {

using cpu::PerTensor;
using cpu::WindowTask;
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
    case WindowTask::max_with_indices: return {.x = &in[0], .y = &out[0], .indices = &out[1]};
    case WindowTask::max_grad: return {.x = &in[0], .dx = &out[0], .y = &in[1]};
    case WindowTask::indices_grad: return {.dx = &out[0], .y = &in[1], .indices = &in[2]};
    case WindowTask::max_grad_grad: return {.x = &in[0], .dx = &in[1], .y = &out[0]};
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

class PoolPlan final : public Plan::Implementation {
 public:
  PoolPlan(const Problem& problem, CheckedPool pool, const cpu::Override& override)
      : Implementation(problem, padding_of(pool.geometry)),
        geometry_(std::move(pool.geometry)),
        job_(pool.job),
        override_(override) {
    if (element_count(PoolPlan::output_shape()) == 0) return;
    const Signature tensors = PoolPlan::signature(0);
    const auto row_major = [](const Parameters& parameters) {
      Operands operands;
      for (const Parameter& parameter : parameters) {
        operands.push_back(
            {parameter, nullptr, parameter.dtype, row_major_steps(*parameter.shape), nullptr});
      }
      return operands;
    };
    row_major_steps_ =
        read_each(cast(job_.task, row_major(tensors.inputs), row_major(tensors.outputs)),
                  [](const Operand& operand) { return operand.steps; });
    row_major_ = cpu::WindowProgram::create({geometry_, job_, row_major_steps_}, override_);
  }

  const Shape& output_shape() const override {
    const bool backward =
        job_.task == WindowTask::max_grad || job_.task == WindowTask::average_grad;
    return backward ? geometry_.input_shape() : geometry_.output_shape();
  }

  const Shape& forward_shape() const override { return geometry_.output_shape(); }

  std::string_view kernel() const override {
    return row_major_ ? row_major_->kernel_name() : "none";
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
    if (task == WindowTask::max_grad_grad) result.inputs.push_back({"ddx", large, dtype});
    if (&PoolPlan::output_shape() == large) result.inputs.push_back({"dy", small, dtype});
    if (task == WindowTask::indices_grad) {
      result.inputs.push_back({"indices", small, DType::int64, Kind::indices});
    }
    result.outputs.push_back({"out", &PoolPlan::output_shape(), dtype});
    if (task == WindowTask::max_with_indices)
      result.outputs.push_back({"out indices", small, DType::int64});
    return result;
  }

  Status check_signature(size_t inputs) const override {
    if (task_for(inputs) != WindowTask::indices_grad) return {};
    return check_indices_possible("indices", geometry_);
  }

  Status run(const Operands& inputs, const Operands& outputs, Executor& executor,
             bool check) const override {
    cpu::WindowJob job = job_;
    job.task = task_for(inputs.size());
    const auto parts = cast(job.task, inputs, outputs);
    const auto steps = read_each(parts, [](const Operand& operand) { return operand.steps; });
    const auto places = read_each(parts, [](const Operand& operand) {
      return cpu::Place{operand.data, operand.dtype, operand.end};
    });

    const auto run_program = [&](const cpu::WindowProgram& program) -> Status {
      log_problem(problem(), "kernel", program.kernel_name());
      bool stray_index = false;
      POOLKIT_RETURN_IF_ERROR(program.run(places, executor, stray_index));
      return stray_index && check ? report_stray_index(*parts.indices, -1, plane_size(geometry_))
                                  : Status();
    };
    if (row_major_ && job == job_ && steps == row_major_steps_) return run_program(*row_major_);
    const auto program = cpu::WindowProgram::create({geometry_, job, steps}, override_);
    return program ? run_program(*program) : unsupported({"kernel"}, "cannot do this problem");
  }

 private:
  WindowTask task_for(size_t inputs) const {
    return job_.task == WindowTask::max_grad && inputs == 3 ? WindowTask::indices_grad : job_.task;
  }

  WindowGeometry geometry_;
  cpu::WindowJob job_;
  cpu::Override override_;
  // Tensors in any other order are lowered when they come.
  PerTensor<Steps> row_major_steps_;
  std::optional<cpu::WindowProgram> row_major_;
};

PlanResult plan(const Problem& problem, const cpu::Override& override) {
  if (problem.op > Op::avg_pool_grad) return unsupported({"op"}, "is not built yet");
  auto pool = check_pool(problem, std::get<PoolOptions>(problem.options));
  if (!pool.ok()) return std::move(pool).status();
  return {std::make_shared<const PoolPlan>(problem, std::move(pool).value(), override)};
}

std::vector<std::string_view> names_of_kernels(Op /*op*/) {
  std::vector<std::string_view> names;
  for (const cpu::WindowKernel* kernel : cpu::window_kernels()) names.push_back(kernel->name);
  return names;
}

}  // namespace

const Family kWindowFamily{plan, names_of_kernels};

}  // namespace poolkit
