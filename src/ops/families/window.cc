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
PerTensor<const Operand*> cast(WindowKind kind, const Operands& in, const Operands& out) {
  switch (kind) {
    case WindowKind::argmax: return {.x = &in[0], .y = &out[0], .indices = &out[1]};
    case WindowKind::lp_grad:
    case WindowKind::argmax_grad: return {.x = &in[0], .dx = &out[0], .y = &in[1]};
    case WindowKind::indices_grad: return {.dx = &out[0], .y = &in[1], .indices = &in[2]};
    case WindowKind::argmax_grad_grad: return {.x = &in[0], .dx = &in[1], .y = &out[0]};
    case WindowKind::average_grad: return {.dx = &out[0], .y = &in[0]};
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
  WindowPlan(const Problem& problem, WindowGeometry geometry, const WindowDesc& desc,
             const Override& override)
      : Implementation(problem, override, padding_of(geometry)),
        geometry_(std::move(geometry)),
        desc_(desc) {
    if (element_count(WindowPlan::output_shape()) == 0 || has_phases()) return;
    const Signature tensors = WindowPlan::signature(0);
    const auto row_major = [](const Parameters& parameters) {
      Operands operands;
      for (const Parameter& parameter : parameters) {
        operands.push_back(
            {parameter, nullptr, parameter.dtype, row_major_strides(*parameter.shape)});
      }
      return operands;
    };
    row_major_strides_ =
        read_each(cast(desc_.kind, row_major(tensors.inputs), row_major(tensors.outputs)),
                  [](const Operand& operand) { return operand.strides; });
    row_major_.emplace(geometry_, desc_, row_major_strides_, override);
  }

  const Shape& output_shape() const override {
    return desc_.backward() ? geometry_.input_shape() : geometry_.output_shape();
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
    const WindowKind kind = kind_for(inputs);
    Signature result;
    if (kind != WindowKind::average_grad) {
      result.inputs.push_back(
          {"x", large, dtype, kind == WindowKind::indices_grad ? Kind::shape_only : Kind::numbers});
    }
    if (kind == WindowKind::argmax_grad_grad) result.inputs.push_back({"ddx", large, dtype});
    if (desc_.backward()) {
      result.inputs.push_back(
          {problem().op == Op::select_and_scatter ? "source" : "dy", small, dtype});
    }
    if (kind == WindowKind::indices_grad) {
      result.inputs.push_back({"indices", small, DType::int64, Kind::indices});
    }
    result.outputs.push_back({"out", &WindowPlan::output_shape(), dtype});
    if (kind == WindowKind::argmax) result.outputs.push_back({"out indices", small, DType::int64});
    return result;
  }

  Status check_signature(size_t inputs) const override {
    if (kind_for(inputs) != WindowKind::indices_grad) return {};
    return check_indices_possible("indices", geometry_);
  }

  Status run(const Operands& inputs, const Operands& outputs, Executor& executor,
             bool check) const override {
    const WindowDesc desc = desc_for(inputs.size());
    const auto parts = cast(desc.kind, inputs, outputs);
    const auto strides = read_each(parts, [](const Operand& operand) { return operand.strides; });
    const auto places = read_each(parts, [](const Operand& operand) {
      return cpu::TypedPointer{operand.data, operand.dtype, operand.end};
    });

    if (has_phases()) {
      log_problem(problem(), "kernel", kernel());
      return cpu::run_by_phases(geometry_, desc, strides, places, override(), executor);
    }
    const auto run_program = [&](const cpu::WindowProgram& program) -> Status {
      log_problem(problem(), "kernel", program.kernel_name());
      bool out_of_range = false;
      POOLKIT_RETURN_IF_ERROR(program.run(places, executor, out_of_range));
      return out_of_range && check ? report_out_of_range(*parts.indices, -1, plane_size(geometry_))
                                   : Status();
    };
    if (row_major_ && desc == desc_ && strides == row_major_strides_)
      return run_program(*row_major_);
    return run_program({geometry_, desc, strides, override()});
  }

  Status run_on_cuda(const Operands& inputs, const Operands& outputs, cuda::Context& context,
                     bool check) const override {
    const WindowDesc desc = desc_for(inputs.size());
    const auto parts = cast(desc.kind, inputs, outputs);
    POOLKIT_RETURN_IF_ERROR(
        cuda::run_windows(context, geometry_, desc, read_each(parts, strided_data)));
    if (desc.kind != WindowKind::indices_grad) return {};
    return check_bounds(context, check, *parts.indices, -1, plane_size(geometry_));
  }

 private:
  WindowKind kind_for(size_t inputs) const {
    const Op op = problem().op;
    const bool takes_indices =
        op == Op::max_pool_grad || op == Op::min_pool_grad || op == Op::adaptive_max_pool_grad;
    return takes_indices && inputs == 3 ? WindowKind::indices_grad : desc_.kind;
  }

  WindowDesc desc_for(size_t inputs) const {
    WindowDesc desc = desc_;
    desc.kind = kind_for(inputs);
    return desc;
  }

  bool has_phases() const {
    return std::any_of(geometry_.axes().begin(), geometry_.axes().end(),
                       [](const WindowAxis& axis) { return axis.base_dilation > 1; });
  }

  WindowGeometry geometry_;
  WindowDesc desc_;
  // Tensors in any other order are lowered when they come.
  PerTensor<StrideArray> row_major_strides_;
  std::optional<cpu::WindowProgram> row_major_;
};

PlanResult plan_kind(const Problem& problem, const Override& override,
                     std::optional<WindowKind> other_kind) {
  auto geometry = window_geometry_of(problem);
  if (!geometry.ok()) return std::move(geometry).status();
  auto desc = window_desc_of(problem, *geometry);
  if (!desc.ok()) return desc.status();
  desc->kind = other_kind.value_or(desc->kind);
  return {
      std::make_shared<const WindowPlan>(problem, std::move(geometry).value(), *desc, override)};
}

PlanResult plan_window(const Problem& problem, const Override& override) {
  return plan_kind(problem, override, {});
}

std::vector<std::string_view> window_cpu_kernels(Op /*op*/) {
  std::vector<std::string_view> names{cpu::kSingleKernel};
  for (const cpu::WindowKernel* kernel : cpu::window_kernels()) names.push_back(kernel->name);
  return names;
}

}  // namespace

PlanResult implement_at_argmax(const Problem& problem) {
  return plan_kind(problem, {}, WindowKind::argmax_grad_grad);
}

const Family kWindowFamily{plan_window, window_cpu_kernels, cuda::window_kernel_names};

}  // namespace poolkit
