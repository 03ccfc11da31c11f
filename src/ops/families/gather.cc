// gather, which is NumPy's take.

#include "cpu/select/gather.h"

#include "core/errors.h"
#include "cuda/engines.h"
#include "ops/bounds_check.h"
#include "ops/implementation.h"

namespace poolkit {
namespace {

class GatherPlan final : public Plan::Implementation {
 public:
  GatherPlan(const Problem& problem, GatherGeometry geometry, const Override& override)
      : Implementation(problem, override), geometry_(std::move(geometry)) {}

  const Shape& output_shape() const override { return geometry_.output_shape(); }
  const Shape& forward_shape() const override { return geometry_.output_shape(); }
  std::string_view kernel() const override {
    return element_count(output_shape()) == 0 ? "none" : cpu::kGatherKernel;
  }

  Signature signature(size_t inputs) const override {
    Signature result{input_parameters(
        inputs, {{geometry_.input_shape(), geometry_.dtype()}, {geometry_.indices_shape()}})};
    result.outputs.push_back({"out", &output_shape(), geometry_.dtype(), Parameter::Kind::bits});
    return result;
  }

  Status run(const Operands& inputs, const Operands& outputs, Executor& executor,
             bool check) const override {
    log_problem(problem(), "kernel", kernel());
    const Operand& indices = inputs[1];
    return check_bounds(
        cpu::gather_slices(geometry_, strided_data(inputs[0]), strided_data(indices),
                           strided_data(outputs[0]), override(), executor),
        check, indices, 0, geometry_.input_shape()[geometry_.axis()]);
  }

  Status run_on_cuda(const Operands& inputs, const Operands& outputs, cuda::Context& context,
                     bool check) const override {
    const Operand& indices = inputs[1];
    POOLKIT_RETURN_IF_ERROR(cuda::gather_slices(context, geometry_, strided_data(inputs[0]),
                                                strided_data(indices), strided_data(outputs[0])));
    return check_bounds(context, check, indices, 0, geometry_.input_shape()[geometry_.axis()]);
  }

 private:
  GatherGeometry geometry_;
};

PlanResult plan_gather(const Problem& problem, const Override& override) {
  auto geometry = GatherGeometry::create(problem.shape, problem.dtype, problem.other_shape,
                                         std::get<GatherOptions>(problem.options).axis);
  if (!geometry.ok()) return std::move(geometry).status();
  return {std::make_shared<const GatherPlan>(problem, std::move(geometry).value(), override)};
}

std::vector<std::string_view> gather_cpu_kernels(Op /*op*/) { return {cpu::kGatherKernel}; }

}  // namespace

const Family kGatherFamily{plan_gather, gather_cpu_kernels, cuda::gather_kernel_names};

}  // namespace poolkit
