// equal, greater and logical_and.

#include "cpu/select/compare.h"

#include "core/errors.h"
#include "cuda/engines.h"
#include "ops/implementation.h"
#include "ops/prepared_programs.h"

namespace poolkit {
namespace {

class ComparisonPlan final : public Plan::Implementation {
 public:
  ComparisonPlan(const Problem& problem, CompareGeometry geometry, const Override& override)
      : Implementation(problem, override), geometry_(std::move(geometry)) {}

  const Shape& output_shape() const override { return geometry_.output_shape(); }
  const Shape& forward_shape() const override { return geometry_.output_shape(); }

  std::string_view kernel() const override {
    if (element_count(output_shape()) == 0) return "none";
    const auto program =
        program_for(row_major_strides(geometry_.a_shape()), row_major_strides(geometry_.b_shape()),
                    row_major_strides(output_shape()));
    return *program ? (*program)->kernel_name() : "none";
  }

  Signature signature(size_t inputs) const override {
    const DType dtype = geometry_.dtype();
    Signature result{
        input_parameters(inputs, {{geometry_.a_shape(), dtype}, {geometry_.b_shape(), dtype}})};
    for (Parameter& input : result.inputs) {
      input.kind = Parameter::Kind::bits;  // The kernels need no alignment.
      input.takes_host_scalar = true;
    }
    result.outputs.push_back({"out", &output_shape(), DType::boolean});
    if (geometry_.a_shape() != output_shape()) {
      result.model = geometry_.b_shape() == output_shape() ? 1 : -1;
    }
    return result;
  }

  Status run(const Operands& inputs, const Operands& outputs, Executor& executor,
             bool /*check*/) const override {
    const auto program = program_for(inputs[0].strides, inputs[1].strides, outputs[0].strides);
    if (!*program) return unsupported({"kernel"}, "cannot do this problem");
    log_problem(problem(), "kernel", (*program)->kernel_name());
    return (*program)->run(inputs[0].data, inputs[1].data, outputs[0].data, executor);
  }

  Status run_on_cuda(const Operands& inputs, const Operands& outputs, cuda::Context& context,
                     bool /*check*/) const override {
    const auto operand = [&](int i) {
      return cuda::CompareOperand{strided_data(inputs[i]), inputs[i].device.is_cpu()};
    };
    return cuda::compare(context, geometry_, operand(0), operand(1), strided_data(outputs[0]));
  }

 private:
  // Empty if the override names a kernel that does not apply.
  using Program = std::optional<cpu::CompareProgram>;

  std::shared_ptr<const Program> program_for(const StrideArray& a, const StrideArray& b,
                                             const StrideArray& output) const {
    return programs_.find_or_prepare({a, b, output}, [&] {
      return cpu::CompareProgram::create(geometry_, a, b, output, override());
    });
  }

  CompareGeometry geometry_;
  PreparedPrograms<std::array<StrideArray, 3>, Program> programs_;
};

PlanResult plan_compare(const Problem& problem, const Override& override) {
  auto geometry = CompareGeometry::create(row_of(problem.op).computes.comparison, problem.shape,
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
