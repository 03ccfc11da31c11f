// equal, greater and logical_and.

#include "cpu/select/compare.h"

#include "core/errors.h"
#include "cuda/engines.h"
#include "ops/implementation.h"

namespace poolkit {
namespace {

class ComparisonPlan final : public Plan::Implementation {
 public:
  ComparisonPlan(const Problem& problem, CompareGeometry geometry, const Override& override)
      : Implementation(problem, override), geometry_(std::move(geometry)) {
    if (element_count(geometry_.output_shape()) == 0) return;
    const auto program = cpu::CompareProgram::create(
        geometry_, row_major_strides(geometry_.a_shape()), row_major_strides(geometry_.b_shape()),
        row_major_strides(geometry_.output_shape()), override);
    if (program) kernel_ = program->kernel_name();
  }

  const Shape& output_shape() const override { return geometry_.output_shape(); }
  const Shape& forward_shape() const override { return geometry_.output_shape(); }
  std::string_view kernel() const override { return kernel_; }

  Signature signature(size_t /*inputs*/) const override {
    Signature result;
    result.inputs.push_back(
        {"a", &geometry_.a_shape(), geometry_.dtype(), Parameter::Kind::bits, true});
    result.inputs.push_back(
        {"b", &geometry_.b_shape(), geometry_.dtype(), Parameter::Kind::bits, true});
    result.outputs.push_back({"out", &output_shape(), DType::boolean});
    if (geometry_.a_shape() != output_shape()) {
      result.model = geometry_.b_shape() == output_shape() ? 1 : -1;
    }
    return result;
  }

  Status run(const Operands& inputs, const Operands& outputs, Executor& executor,
             bool /*check*/) const override {
    const auto program = cpu::CompareProgram::create(
        geometry_, inputs[0].strides, inputs[1].strides, outputs[0].strides, override());
    if (!program) return unsupported({"kernel"}, "cannot do this problem");
    log_problem(problem(), "kernel", program->kernel_name());
    return program->run(inputs[0].data, inputs[1].data, outputs[0].data, executor);
  }

  Status run_on_cuda(const Operands& inputs, const Operands& outputs, cuda::Context& context,
                     bool /*check*/) const override {
    const auto operand = [&](int i) {
      return cuda::CompareOperand{strided_data(inputs[i]), inputs[i].device.is_cpu()};
    };
    return cuda::compare(context, geometry_, operand(0), operand(1), strided_data(outputs[0]));
  }

 private:
  CompareGeometry geometry_;
  std::string_view kernel_ = "none";
};

Comparison comparison_of(Op op) {
  if (op == Op::equal) return Comparison::equal;
  return op == Op::greater ? Comparison::greater : Comparison::logical_and;
}

PlanResult plan_compare(const Problem& problem, const Override& override) {
  auto geometry = CompareGeometry::create(comparison_of(problem.op), problem.shape,
                                          problem.other_shape, problem.dtype);
  if (!geometry.ok()) return std::move(geometry).status();
  return {std::make_shared<const ComparisonPlan>(problem, std::move(geometry).value(), override)};
}

std::vector<std::string_view> compare_cpu_kernels(Op /*op*/) {
  return {cpu::kCompareKernels.begin(), cpu::kCompareKernels.end()};
}

}  // namespace

const Family kComparisonFamily{plan_compare, compare_cpu_kernels, cuda::compare_kernel_names};

}  // namespace poolkit
