// max_unpool and its gradient.

#include "cpu/select/unpool.h"

#include "core/errors.h"
#include "cuda/engines.h"
#include "ops/bounds_check.h"
#include "ops/implementation.h"

namespace poolkit {
namespace {

class UnpoolPlan final : public Plan::Implementation {
 public:
  UnpoolPlan(const Problem& problem, UnpoolGeometry geometry, const Override& override)
      : Implementation(problem, override), geometry_(std::move(geometry)) {}

  const Shape& output_shape() const override {
    return is_gradient() ? geometry_.pooled_shape() : geometry_.unpooled_shape();
  }
  const Shape& forward_shape() const override { return geometry_.unpooled_shape(); }
  std::string_view kernel() const override {
    if (element_count(output_shape()) == 0) return "none";
    return is_gradient() ? cpu::unpool_grad_kernel(geometry_, override()) : cpu::kUnpoolKernel;
  }

  Signature signature(size_t inputs) const override {
    const DType dtype = geometry_.dtype();
    const Shape& data = is_gradient() ? geometry_.unpooled_shape() : geometry_.pooled_shape();
    Signature result{input_parameters(inputs, {{data, dtype}, {geometry_.pooled_shape()}})};
    result.outputs.push_back({"out", &output_shape(), dtype, Parameter::Kind::bits});
    return result;
  }

  Status run(const Operands& inputs, const Operands& outputs, Executor& executor,
             bool check) const override {
    log_problem(problem(), "kernel", kernel());
    const Operand& indices = inputs[1];
    cpu::UnpoolTensors tensors{strided_data(inputs[0]), strided_data(indices),
                               strided_data(outputs[0])};
    if (is_gradient()) std::swap(tensors.pooled, tensors.unpooled);
    const auto engine = is_gradient() ? cpu::unpool_grad : cpu::unpool;
    return check_bounds(engine(geometry_, tensors, override(), executor), check, indices, -1,
                        geometry_.elements());
  }

  Status run_on_cuda(const Operands& inputs, const Operands& outputs, cuda::Context& context,
                     bool check) const override {
    const Operand& pooled = is_gradient() ? outputs[0] : inputs[0];
    const Operand& unpooled = is_gradient() ? inputs[0] : outputs[0];
    POOLKIT_RETURN_IF_ERROR(cuda::unpool(context, geometry_, is_gradient(), strided_data(pooled),
                                         strided_data(inputs[1]), strided_data(unpooled)));
    return check_bounds(context, check, inputs[1], -1, geometry_.elements());
  }

 private:
  bool is_gradient() const { return row().is_gradient(); }

  UnpoolGeometry geometry_;
};

PlanResult plan_unpool(const Problem& problem, const Override& override) {
  auto geometry = UnpoolGeometry::create(problem.shape, problem.dtype,
                                         std::get<UnpoolOptions>(problem.options));
  if (!geometry.ok()) return std::move(geometry).status();
  return {std::make_shared<const UnpoolPlan>(problem, std::move(geometry).value(), override)};
}

std::vector<std::string_view> unpool_cpu_kernels(Op op) {
  if (!row_of(op).is_gradient()) return {cpu::kUnpoolKernel};
  return {cpu::kUnpoolGradKernels.begin(), cpu::kUnpoolGradKernels.end()};
}

}  // namespace

const Family kUnpoolFamily{plan_unpool, unpool_cpu_kernels, cuda::unpool_kernel_names};

}  // namespace poolkit
