#include <array>

#include "core/errors.h"
#include "poolkit/ops.h"

namespace poolkit {
namespace {

// Plans `op` for an input of `shape`, and runs it into a new tensor in the memory order of `model`.
template <class Options, class... Inputs>
Result<Tensor> call(Op op, const Shape& shape, const ConstTensorView& model, const Options& options,
                    const RunOptions& run, const Inputs&... tensors) {
  return guarded(name_of(op), [&]() -> Result<Tensor> {
    const auto plan = Plan::create({op, shape, model.dtype, options});
    if (!plan.ok()) return plan.status();
    const std::array<ConstTensorView, sizeof...(Inputs)> inputs{tensors...};
    POOLKIT_RETURN_IF_ERROR(plan->check_inputs(inputs));
    auto result = Tensor::allocate_like(model.dtype, plan->output_shape(), model);
    if (!result.ok()) return result;
    const std::array<TensorView, 1> outputs{*result};
    POOLKIT_RETURN_IF_ERROR(plan->run(inputs, outputs, run));
    return result;
  });
}

}  // namespace

Result<Tensor> max_pool(const ConstTensorView& x, const PoolOptions& options,
                        const RunOptions& run) {
  if (options.return_indices) {
    return guarded("max_pool", []() -> Result<Tensor> {
      return invalid({"return_indices"}, "needs max_pool_with_indices, which has two results");
    });
  }
  return call(Op::max_pool, x.shape, x, options, run, x);
}

Result<ValuesAndIndices> max_pool_with_indices(const ConstTensorView& x, const PoolOptions& options,
                                               const RunOptions& run) {
  return guarded("max_pool", [&]() -> Result<ValuesAndIndices> {
    PoolOptions with_indices = options;
    with_indices.return_indices = true;
    const auto plan = Plan::create({Op::max_pool, x.shape, x.dtype, std::move(with_indices)});
    if (!plan.ok()) return plan.status();
    POOLKIT_RETURN_IF_ERROR(plan->check_inputs({&x, 1}));
    auto values = Tensor::allocate_like(x.dtype, plan->output_shape(), x);
    if (!values.ok()) return values.status();
    auto indices = Tensor::allocate_like(DType::int64, plan->output_shape(), x);
    if (!indices.ok()) return indices.status();
    POOLKIT_RETURN_IF_ERROR(plan->run({x}, {*values, *indices}, run));
    return ValuesAndIndices{std::move(values).value(), std::move(indices).value()};
  });
}

Result<Tensor> avg_pool(const ConstTensorView& x, const PoolOptions& options,
                        const RunOptions& run) {
  return call(Op::avg_pool, x.shape, x, options, run, x);
}

Result<Tensor> max_pool_grad(const ConstTensorView& x, const ConstTensorView& dy,
                             const PoolOptions& options, const RunOptions& run) {
  return call(Op::max_pool_grad, x.shape, x, options, run, x, dy);
}

Result<Tensor> max_pool_grad(const Shape& input_shape, const ConstTensorView& dy,
                             const ConstTensorView& indices, const PoolOptions& options,
                             const RunOptions& run) {
  return guarded("max_pool_grad", [&] {
    const ConstTensorView x{.shape = input_shape};
    return call(Op::max_pool_grad, input_shape, dy, options, run, x, dy, indices);
  });
}

Result<Tensor> max_pool_grad_grad(const ConstTensorView& x, const ConstTensorView& ddx,
                                  const PoolOptions& options, const RunOptions& run) {
  return call(Op::max_pool_grad_grad, x.shape, x, options, run, x, ddx);
}

Result<Tensor> avg_pool_grad(const Shape& input_shape, const ConstTensorView& dy,
                             const PoolOptions& options, const RunOptions& run) {
  return call(Op::avg_pool_grad, input_shape, dy, options, run, dy);
}

Result<Tensor> depth_to_space(const ConstTensorView& x, const BlockOptions& options,
                              const RunOptions& run) {
  return call(Op::depth_to_space, x.shape, x, options, run, x);
}

Result<Tensor> space_to_depth(const ConstTensorView& x, const BlockOptions& options,
                              const RunOptions& run) {
  return call(Op::space_to_depth, x.shape, x, options, run, x);
}

}  // namespace poolkit
