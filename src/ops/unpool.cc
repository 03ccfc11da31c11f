// max_unpool and its gradient.

#include "cpu/unpool.h"

#include "ops/implementation.h"
#include "ops/indexed_operands.h"

namespace poolkit {
namespace {

class UnpoolPlan final : public Plan::Implementation {
 public:
  UnpoolPlan(const Problem& problem, UnpoolGeometry geometry, const cpu::Override& override)
      : Implementation(problem), geometry_(std::move(geometry)), override_(override) {}

  const Shape& output_shape() const override {
    return is_gradient() ? geometry_.pooled_shape() : geometry_.unpooled_shape();
  }
  const Shape& forward_shape() const override { return geometry_.unpooled_shape(); }
  std::string_view kernel() const override {
    if (element_count(output_shape()) == 0) return "none";
    return is_gradient() ? cpu::unpool_grad_kernel(geometry_, override_) : cpu::kUnpoolKernel;
  }

  Signature signature(size_t /*inputs*/) const override {
    const DType dtype = geometry_.dtype();
    Signature result;
    result.inputs.push_back(
        is_gradient() ? Parameter{"dy", &geometry_.unpooled_shape(), dtype, Parameter::Kind::bits}
                      : Parameter{"y", &geometry_.pooled_shape(), dtype, Parameter::Kind::bits});
    result.inputs.push_back(
        {"indices", &geometry_.pooled_shape(), DType::int64, Parameter::Kind::indices});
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
    return judge_indices(engine(geometry_, tensors, override_, executor), check, indices, -1,
                         geometry_.cells());
  }

 private:
  bool is_gradient() const { return problem().op == Op::max_unpool_grad; }

  UnpoolGeometry geometry_;
  cpu::Override override_;
};

PlanResult plan(const Problem& problem, const cpu::Override& override) {
  auto geometry = UnpoolGeometry::create(problem.shape, problem.dtype,
                                         std::get<UnpoolOptions>(problem.options));
  if (!geometry.ok()) return std::move(geometry).status();
  return {std::make_shared<const UnpoolPlan>(problem, std::move(geometry).value(), override)};
}

std::vector<std::string_view> names_of_kernels(Op op) {
  if (op == Op::max_unpool) return {cpu::kUnpoolKernel};
  return {cpu::kUnpoolGradKernels.begin(), cpu::kUnpoolGradKernels.end()};
}

}  // namespace

const Family kUnpoolFamily{plan, names_of_kernels};

}  // namespace poolkit
