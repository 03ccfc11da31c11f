// window_filter, rolling and block_reduce.

#include "cpu/window/filter/filter.h"

#include <algorithm>

#include "core/errors.h"
#include "cpu/window/simd/kernels.h"
#include "ops/implementation.h"
#include "ops/prepared_programs.h"

namespace poolkit {
namespace {

// How far the windows reach beyond each axis.
std::vector<Margins> overhang_of(const FilterGeometry& geometry) {
  std::vector<Margins> margins;
  for (const FilterAxis& axis : geometry.axes()) {
    const int64_t last_start = (axis.output - 1) * axis.stride;
    margins.push_back(
        {axis.before, std::max<int64_t>(last_start - axis.input + (axis.window - axis.before), 0)});
  }
  return margins;
}

class FilterPlan final : public Plan::Implementation {
 public:
  FilterPlan(const Problem& problem, FilterGeometry geometry, const Override& override)
      : Implementation(problem, override, overhang_of(geometry)),
        geometry_(std::move(geometry)),
        output_shape_(geometry_.output_shape()) {}

  const Shape& output_shape() const override { return output_shape_; }
  const Shape& forward_shape() const override { return output_shape_; }

  std::string_view kernel() const override {
    if (element_count(output_shape_) == 0) return "none";
    const Key dense{
        {.x = row_major_strides(problem().shape), .y = row_major_strides(output_shape_)}};
    return program_for(dense)->kernel_name();
  }

  Signature signature(size_t inputs) const override {
    const Shape& shape = problem().shape;
    Signature result{input_parameters(inputs, {{shape, problem().dtype}, {shape, DType::boolean}})};
    result.outputs.push_back({"out", &output_shape_, geometry_.desc().result_dtype});
    return result;
  }

  Status run(const Operands& inputs, const Operands& outputs, Executor& executor,
             bool /*check*/) const override {
    const auto pointer = [](const Operand& operand) {
      return cpu::TypedPointer{operand.data, operand.dtype, operand.end};
    };
    Key key{{.x = inputs[0].strides, .y = outputs[0].strides}, inputs.size() > 1};
    cpu::FilterTensors<cpu::TypedPointer> tensors{.x = pointer(inputs[0]),
                                                  .y = pointer(outputs[0])};
    if (key.has_mask) {
      key.strides.mask = inputs[1].strides;
      tensors.mask = pointer(inputs[1]);
    }
    const auto program = program_for(key);
    log_problem(problem(), "kernel", program->kernel_name());
    return program->run(tensors, executor);
  }

 private:
  struct Key {
    cpu::FilterTensors<StrideArray> strides;
    bool has_mask = false;
    // Tests change it between runs.
    int64_t target = cpu::simd_target();

    bool operator==(const Key&) const = default;
  };

  std::shared_ptr<const cpu::FilterProgram> program_for(const Key& key) const {
    return programs_.find_or_prepare(
        key, [&] { return cpu::FilterProgram(geometry_, key.strides, key.has_mask, override()); });
  }

  FilterGeometry geometry_;
  Shape output_shape_;
  PreparedPrograms<Key, cpu::FilterProgram> programs_;
};

Result<FilterGeometry> filter_geometry_of(const Problem& problem) {
  const auto create = [&](const auto& options) {
    return FilterGeometry::create(problem.shape, problem.dtype, options);
  };
  if (const auto* options = std::get_if<RollingOptions>(&problem.options)) return create(*options);
  if (const auto* options = std::get_if<BlockReduceOptions>(&problem.options))
    return create(*options);
  return create(std::get<WindowFilterOptions>(problem.options));
}

PlanResult plan_filter(const Problem& problem, const Override& override) {
  auto geometry = filter_geometry_of(problem);
  if (!geometry.ok()) return std::move(geometry).status();
  return {std::make_shared<const FilterPlan>(problem, std::move(geometry).value(), override)};
}

std::vector<std::string_view> filter_cpu_kernels(Op /*op*/) {
  return {cpu::kFilterKernels.begin(), cpu::kFilterKernels.end()};
}

std::vector<std::string_view> no_kernels() { return {}; }

}  // namespace

const Family kFilterFamily{plan_filter, filter_cpu_kernels, no_kernels};

}  // namespace poolkit
