// The pools, reduce_window and their gradients, on the window engine.

#include <optional>
#include <tuple>

#include "core/errors.h"
#include "cpu/window/window.h"
#include "cuda/engines.h"
#include "ops/bounds_check.h"
#include "ops/families/geometry.h"
#include "ops/implementation.h"
#include "ops/prepared_programs.h"

namespace poolkit {
namespace {

std::vector<Margins> padding_of(const WindowGeometry& geometry) {
  std::vector<Margins> padding;
  padding.reserve(geometry.axes().size());
  for (const WindowAxis& axis : geometry.axes()) padding.push_back({axis.before, axis.after});
  return padding;
}

// The operands under the engine's names for them. Null for a tensor that the op lacks.
PerTensor<const Operand*> name_operands(WindowKind kind, const Operands& in, const Operands& out) {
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
auto read_each(const PerTensor<const Operand*>& operands, const Read& read) {
  using Value = decltype(read(*operands.x));
  const auto value = [&](const Operand* operand) {
    return operand != nullptr ? read(*operand) : Value{};
  };
  return PerTensor<Value>{value(operands.x), value(operands.dx), value(operands.y),
                          value(operands.indices)};
}

PerTensor<StrideArray> strides_of_each(const PerTensor<const Operand*>& operands) {
  return read_each(operands, [](const Operand& operand) { return operand.strides; });
}

// Indices count the elements of a plane, and compact ones the taps of a window.
int64_t end_of_indices(const WindowGeometry& geometry, const WindowDesc& desc) {
  if (desc.compact) return geometry.tap_count();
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
        desc_(desc) {}

  const Shape& output_shape() const override {
    return desc_.backward() ? geometry_.input_shape() : geometry_.output_shape();
  }

  const Shape& forward_shape() const override { return geometry_.output_shape(); }

  std::string_view kernel() const override {
    if (element_count(output_shape()) == 0) return "none";
    const auto row_major = [](const Parameters& parameters) {
      Operands operands;
      for (const Parameter& parameter : parameters) {
        operands.push_back(
            {parameter, nullptr, parameter.dtype, row_major_strides(*parameter.shape)});
      }
      return operands;
    };
    const Signature tensors = signature(0);
    const Operands inputs = row_major(tensors.inputs);
    const Operands outputs = row_major(tensors.outputs);
    return program_for(desc_, strides_of_each(name_operands(desc_.kind, inputs, outputs)))
        ->kernel_name();
  }

  Signature signature(size_t inputs) const override {
    const DType dtype = geometry_.dtype();
    const InputType like_x{geometry_.input_shape(), dtype};
    const InputType like_y{geometry_.output_shape(), dtype};
    const InputType first = desc_.kind == WindowKind::average_grad ? like_y : like_x;
    const InputType second = desc_.kind == WindowKind::argmax_grad_grad ? like_x : like_y;
    Signature result{input_parameters(inputs, {first, second, {like_y.shape}})};
    if (desc_.kind == WindowKind::argmax_grad_grad) {
      result.inputs[1].name = "ddx";  // `implement_at_argmax` borrows the row of a gradient.
    }
    if (takes_indices(inputs)) result.inputs.back().kind = Parameter::Kind::indices_or_taps;
    result.outputs.push_back({"out", &output_shape(), dtype});
    if (desc_.kind == WindowKind::argmax) {
      result.outputs.push_back(
          {"out indices", &like_y.shape, desc_.compact ? DType::uint8 : DType::int64});
    }
    return result;
  }

  Status check_signature(size_t inputs, DType last) const override {
    if (!takes_indices(inputs)) return {};
    return last == DType::uint8 ? check_compact_indices_possible("indices", geometry_)
                                : check_indices_possible("indices", geometry_);
  }

  Status run(const Operands& inputs, const Operands& outputs, Executor& executor,
             bool check) const override {
    const WindowDesc desc = desc_for(inputs);
    const auto operands = name_operands(desc.kind, inputs, outputs);
    const auto strides = strides_of_each(operands);
    const auto pointers = read_each(operands, [](const Operand& operand) {
      return cpu::TypedPointer{operand.data, operand.dtype, operand.end};
    });

    const auto program = program_for(desc, strides);
    log_problem(problem(), "kernel", program->kernel_name());
    auto bounds = cpu::BoundsCheck::in_range;
    POOLKIT_RETURN_IF_ERROR(program->run(pointers, executor, bounds));
    if (bounds == cpu::BoundsCheck::in_range || !check) return {};
    return report_out_of_range(*operands.indices, -1, end_of_indices(geometry_, desc));
  }

  Status run_on_cuda(const Operands& inputs, const Operands& outputs, cuda::Context& context,
                     bool check) const override {
    const WindowDesc desc = desc_for(inputs);
    const auto operands = name_operands(desc.kind, inputs, outputs);
    POOLKIT_RETURN_IF_ERROR(
        cuda::run_windows(context, geometry_, desc, read_each(operands, strided_data)));
    if (desc.kind != WindowKind::indices_grad) return {};
    return check_bounds(context, check, *operands.indices, -1, end_of_indices(geometry_, desc));
  }

 private:
  std::shared_ptr<const cpu::WindowProgram> program_for(
      const WindowDesc& desc, const PerTensor<StrideArray>& strides) const {
    return programs_.find_or_prepare({desc, strides, cpu::simd_target()}, [&] {
      return cpu::WindowProgram(geometry_, desc, strides, override());
    });
  }

  // The only optional input of a window op is the indices of a gradient.
  bool takes_indices(size_t inputs) const {
    const OpInputs& all = row().inputs;
    return inputs == all.size() && inputs > all.required();
  }

  WindowDesc desc_for(const Operands& inputs) const {
    WindowDesc desc = desc_;
    if (takes_indices(inputs.size())) {
      desc.kind = WindowKind::indices_grad;
      desc.compact = inputs.back().dtype == DType::uint8;
    }
    return desc;
  }

  WindowGeometry geometry_;
  WindowDesc desc_;
  PreparedPrograms<std::tuple<WindowDesc, PerTensor<StrideArray>, int64_t>, cpu::WindowProgram>
      programs_;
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
  return {cpu::kWindowKernels.begin(), cpu::kWindowKernels.end()};
}

}  // namespace

PlanResult implement_at_argmax(const Problem& problem) {
  return plan_kind(problem, {}, WindowKind::argmax_grad_grad);
}

const Family kWindowFamily{plan_window, window_cpu_kernels, cuda::window_kernel_names};

}  // namespace poolkit
