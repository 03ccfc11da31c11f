// equal, greater and logical_and.

#include "cpu/compare.h"

#include "core/errors.h"
#include "ops/implementation.h"

namespace poolkit {
namespace {

class ComparisonPlan final : public Plan::Implementation {
 public:
  ComparisonPlan(const Problem& problem, CompareGeometry geometry, const cpu::Override& override)
      : Implementation(problem), geometry_(std::move(geometry)), override_(override) {
    if (element_count(geometry_.output_shape()) == 0) return;
    const auto program = cpu::CompareProgram::create(
        geometry_, row_major_steps(geometry_.a_shape()), row_major_steps(geometry_.b_shape()),
        row_major_steps(geometry_.output_shape()), override_);
    if (program) kernel_ = program->kernel_name();
  }

  const Shape& output_shape() const override { return geometry_.output_shape(); }
  const Shape& forward_shape() const override { return geometry_.output_shape(); }
  std::string_view kernel() const override { return kernel_; }

  Signature signature(size_t /*inputs*/) const override {
    Signature result;
    result.inputs.push_back({"a", &geometry_.a_shape(), geometry_.dtype(), Parameter::Kind::bits});
    result.inputs.push_back({"b", &geometry_.b_shape(), geometry_.dtype(), Parameter::Kind::bits});
    result.outputs.push_back({"out", &output_shape(), DType::boolean});
    if (geometry_.a_shape() != output_shape()) {
      result.model = geometry_.b_shape() == output_shape() ? 1 : -1;
    }
    return result;
  }

  Status run(const Operands& inputs, const Operands& outputs, Executor& executor,
             bool /*check*/) const override {
    const auto program = cpu::CompareProgram::create(geometry_, inputs[0].steps, inputs[1].steps,
                                                     outputs[0].steps, override_);
    if (!program) return unsupported({"kernel"}, "cannot do this problem");
    log_problem(problem(), "kernel", program->kernel_name());
    return program->run(inputs[0].data, inputs[1].data, outputs[0].data, executor);
  }

 private:
  CompareGeometry geometry_;
  cpu::Override override_;
  std::string_view kernel_ = "none";
};

Comparison comparison_of(Op op) {
  if (op == Op::equal) return Comparison::equal;
  return op == Op::greater ? Comparison::greater : Comparison::logical_and;
}

PlanResult plan(const Problem& problem, const cpu::Override& override) {
  auto geometry = CompareGeometry::create(comparison_of(problem.op), problem.shape,
                                          problem.other_shape, problem.dtype);
  if (!geometry.ok()) return std::move(geometry).status();
  return {std::make_shared<const ComparisonPlan>(problem, std::move(geometry).value(), override)};
}

std::vector<std::string_view> names_of_kernels(Op /*op*/) {
  return {cpu::kCompareKernels.begin(), cpu::kCompareKernels.end()};
}

}  // namespace

const Family kComparisonFamily{plan, names_of_kernels};

}  // namespace poolkit
