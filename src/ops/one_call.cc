// The functions of ops.h: each plans, allocates its results and runs.

#include <array>
#include <string>

#include "core/errors.h"
#include "poolkit/ops.h"

namespace poolkit {
namespace {

Result<std::vector<Tensor>> plan_and_run(const Problem& problem,
                                         std::span<const ConstTensorView> inputs,
                                         const RunOptions& run) {
  const auto plan = Plan::create(problem);
  if (!plan.ok()) return plan.status();
  auto outputs = plan->describe_outputs(inputs, run);
  if (!outputs.ok()) return outputs.status();
  std::vector<Tensor> results;
  for (TensorView& output : *outputs) {
    auto result = Tensor::allocate_like(output.dtype, output.shape, output);
    if (!result.ok()) return result.status();
    output = results.emplace_back(std::move(result).value());
  }
  POOLKIT_RETURN_IF_ERROR(plan->run(inputs, *outputs, run));
  return results;
}

// A problem without its options. Making one allocates nothing, so it is safe outside `guarded`.
struct ProblemRef {
  Op op;
  const Shape& shape;
  DType dtype;
  const Shape* other_shape = nullptr;
};

ConstTensorView as_input(const ConstTensorView& tensor) { return tensor; }
ConstTensorView as_input(const Shape& shape) { return {.shape = shape}; }

template <class Struct, class... Inputs>
Result<Tensor> call(const ProblemRef& given, const Struct& options, const RunOptions& run,
                    const Inputs&... inputs) {
  return guarded(name_of(given.op), [&]() -> Result<Tensor> {
    const Problem problem{given.op, given.shape, given.dtype, options,
                          given.other_shape != nullptr ? *given.other_shape : Shape()};
    if constexpr (requires { options.return_indices; }) {
      if (options.return_indices && Plan::create(problem).ok()) {
        return invalid({"return_indices"}, "needs " + std::string(name_of(given.op)) +
                                               "_with_indices, which has two results");
      }
    }
    const std::array<ConstTensorView, sizeof...(Inputs)> views{as_input(inputs)...};
    auto results = plan_and_run(problem, views, run);
    if (!results.ok()) return results.status();
    return std::move(results->front());
  });
}

template <class Struct>
Result<ValuesAndIndices> call_with_indices(Op op, const ConstTensorView& x, const Struct& options,
                                           const RunOptions& run) {
  return guarded(name_of(op), [&]() -> Result<ValuesAndIndices> {
    Struct with_indices = options;
    with_indices.return_indices = true;
    auto results = plan_and_run({op, x.shape, x.dtype, std::move(with_indices)}, {&x, 1}, run);
    if (!results.ok()) return results.status();
    return ValuesAndIndices{std::move(results->front()), std::move(results->back())};
  });
}

}  // namespace

Result<Tensor> max_pool(const ConstTensorView& x, const PoolOptions& options,
                        const RunOptions& run) {
  return call({Op::max_pool, x.shape, x.dtype}, options, run, x);
}

Result<ValuesAndIndices> max_pool_with_indices(const ConstTensorView& x, const PoolOptions& options,
                                               const RunOptions& run) {
  return call_with_indices(Op::max_pool, x, options, run);
}

Result<Tensor> avg_pool(const ConstTensorView& x, const PoolOptions& options,
                        const RunOptions& run) {
  return call({Op::avg_pool, x.shape, x.dtype}, options, run, x);
}

Result<Tensor> max_pool_grad(const ConstTensorView& x, const ConstTensorView& dy,
                             const PoolOptions& options, const RunOptions& run) {
  return call({Op::max_pool_grad, x.shape, x.dtype}, options, run, x, dy);
}

Result<Tensor> max_pool_grad(const Shape& input_shape, const ConstTensorView& dy,
                             const ConstTensorView& indices, const PoolOptions& options,
                             const RunOptions& run) {
  return call({Op::max_pool_grad, input_shape, dy.dtype}, options, run, input_shape, dy, indices);
}

Result<Tensor> max_pool_grad_grad(const ConstTensorView& x, const ConstTensorView& ddx,
                                  const PoolOptions& options, const RunOptions& run) {
  return call({Op::max_pool_grad_grad, x.shape, x.dtype}, options, run, x, ddx);
}

Result<Tensor> avg_pool_grad(const Shape& input_shape, const ConstTensorView& dy,
                             const PoolOptions& options, const RunOptions& run) {
  return call({Op::avg_pool_grad, input_shape, dy.dtype}, options, run, dy);
}

Result<Tensor> depth_to_space(const ConstTensorView& x, const BlockOptions& options,
                              const RunOptions& run) {
  return call({Op::depth_to_space, x.shape, x.dtype}, options, run, x);
}

Result<Tensor> space_to_depth(const ConstTensorView& x, const BlockOptions& options,
                              const RunOptions& run) {
  return call({Op::space_to_depth, x.shape, x.dtype}, options, run, x);
}

Result<Tensor> min_pool(const ConstTensorView& x, const PoolOptions& options,
                        const RunOptions& run) {
  return call({Op::min_pool, x.shape, x.dtype}, options, run, x);
}

Result<ValuesAndIndices> min_pool_with_indices(const ConstTensorView& x, const PoolOptions& options,
                                               const RunOptions& run) {
  return call_with_indices(Op::min_pool, x, options, run);
}

Result<Tensor> min_pool_grad(const ConstTensorView& x, const ConstTensorView& dy,
                             const PoolOptions& options, const RunOptions& run) {
  return call({Op::min_pool_grad, x.shape, x.dtype}, options, run, x, dy);
}

Result<Tensor> min_pool_grad(const Shape& input_shape, const ConstTensorView& dy,
                             const ConstTensorView& indices, const PoolOptions& options,
                             const RunOptions& run) {
  return call({Op::min_pool_grad, input_shape, dy.dtype}, options, run, input_shape, dy, indices);
}

Result<Tensor> lp_pool(const ConstTensorView& x, const PoolOptions& options,
                       const RunOptions& run) {
  return call({Op::lp_pool, x.shape, x.dtype}, options, run, x);
}

Result<Tensor> lp_pool_grad(const ConstTensorView& x, const ConstTensorView& dy,
                            const PoolOptions& options, const RunOptions& run) {
  return call({Op::lp_pool_grad, x.shape, x.dtype}, options, run, x, dy);
}

Result<Tensor> adaptive_max_pool(const ConstTensorView& x, const AdaptiveOptions& options,
                                 const RunOptions& run) {
  return call({Op::adaptive_max_pool, x.shape, x.dtype}, options, run, x);
}

Result<ValuesAndIndices> adaptive_max_pool_with_indices(const ConstTensorView& x,
                                                        const AdaptiveOptions& options,
                                                        const RunOptions& run) {
  return call_with_indices(Op::adaptive_max_pool, x, options, run);
}

Result<Tensor> adaptive_max_pool_grad(const ConstTensorView& x, const ConstTensorView& dy,
                                      const AdaptiveOptions& options, const RunOptions& run) {
  return call({Op::adaptive_max_pool_grad, x.shape, x.dtype}, options, run, x, dy);
}

Result<Tensor> adaptive_max_pool_grad(const Shape& input_shape, const ConstTensorView& dy,
                                      const ConstTensorView& indices,
                                      const AdaptiveOptions& options, const RunOptions& run) {
  return call({Op::adaptive_max_pool_grad, input_shape, dy.dtype}, options, run, input_shape, dy,
              indices);
}

Result<Tensor> adaptive_avg_pool(const ConstTensorView& x, const AdaptiveOptions& options,
                                 const RunOptions& run) {
  return call({Op::adaptive_avg_pool, x.shape, x.dtype}, options, run, x);
}

Result<Tensor> adaptive_avg_pool_grad(const Shape& input_shape, const ConstTensorView& dy,
                                      const AdaptiveOptions& options, const RunOptions& run) {
  return call({Op::adaptive_avg_pool_grad, input_shape, dy.dtype}, options, run, dy);
}

Result<Tensor> global_max_pool(const ConstTensorView& x, const GlobalOptions& options,
                               const RunOptions& run) {
  return call({Op::global_max_pool, x.shape, x.dtype}, options, run, x);
}

Result<Tensor> global_max_pool_grad(const ConstTensorView& x, const ConstTensorView& dy,
                                    const GlobalOptions& options, const RunOptions& run) {
  return call({Op::global_max_pool_grad, x.shape, x.dtype}, options, run, x, dy);
}

Result<Tensor> global_avg_pool(const ConstTensorView& x, const GlobalOptions& options,
                               const RunOptions& run) {
  return call({Op::global_avg_pool, x.shape, x.dtype}, options, run, x);
}

Result<Tensor> global_avg_pool_grad(const Shape& input_shape, const ConstTensorView& dy,
                                    const GlobalOptions& options, const RunOptions& run) {
  return call({Op::global_avg_pool_grad, input_shape, dy.dtype}, options, run, dy);
}

Result<Tensor> max_unpool(const ConstTensorView& y, const ConstTensorView& indices,
                          const UnpoolOptions& options, const RunOptions& run) {
  return call({Op::max_unpool, y.shape, y.dtype}, options, run, y, indices);
}

Result<Tensor> max_unpool_grad(const Shape& input_shape, const ConstTensorView& dy,
                               const ConstTensorView& indices, const UnpoolOptions& options,
                               const RunOptions& run) {
  return call({Op::max_unpool_grad, input_shape, dy.dtype}, options, run, dy, indices);
}

Result<Tensor> reduce_window(const ConstTensorView& x, const ReduceWindowOptions& options,
                             const RunOptions& run) {
  return call({Op::reduce_window, x.shape, x.dtype}, options, run, x);
}

Result<Tensor> select_and_scatter(const ConstTensorView& x, const ConstTensorView& source,
                                  const SelectAndScatterOptions& options, const RunOptions& run) {
  return call({Op::select_and_scatter, x.shape, x.dtype}, options, run, x, source);
}

Result<Tensor> crop_and_resize(const ConstTensorView& x, const ConstTensorView& boxes,
                               const ConstTensorView& box_indices, const CropOptions& options,
                               const RunOptions& run) {
  return call({Op::crop_and_resize, x.shape, x.dtype, &boxes.shape}, options, run, x, boxes,
              box_indices);
}

Result<Tensor> crop_and_resize_grad_image(const Shape& input_shape, const ConstTensorView& dy,
                                          const ConstTensorView& boxes,
                                          const ConstTensorView& box_indices,
                                          const CropOptions& options, const RunOptions& run) {
  return call({Op::crop_and_resize_grad_image, input_shape, dy.dtype, &boxes.shape}, options, run,
              dy, boxes, box_indices);
}

Result<Tensor> crop_and_resize_grad_boxes(const ConstTensorView& x, const ConstTensorView& dy,
                                          const ConstTensorView& boxes,
                                          const ConstTensorView& box_indices,
                                          const CropOptions& options, const RunOptions& run) {
  return call({Op::crop_and_resize_grad_boxes, x.shape, x.dtype, &boxes.shape}, options, run, x, dy,
              boxes, box_indices);
}

Result<Tensor> roi_align(const ConstTensorView& x, const ConstTensorView& boxes,
                         const ConstTensorView& box_indices, const RoiAlignOptions& options,
                         const RunOptions& run) {
  return call({Op::roi_align, x.shape, x.dtype, &boxes.shape}, options, run, x, boxes, box_indices);
}

Result<Tensor> roi_align_grad(const ConstTensorView& x, const ConstTensorView& dy,
                              const ConstTensorView& boxes, const ConstTensorView& box_indices,
                              const RoiAlignOptions& options, const RunOptions& run) {
  return call({Op::roi_align_grad, x.shape, dy.dtype, &boxes.shape}, options, run, x, dy, boxes,
              box_indices);
}

Result<Tensor> equal(const ConstTensorView& a, const ConstTensorView& b, const RunOptions& run) {
  return call({Op::equal, a.shape, a.dtype, &b.shape}, NoOptions(), run, a, b);
}

Result<Tensor> greater(const ConstTensorView& a, const ConstTensorView& b, const RunOptions& run) {
  return call({Op::greater, a.shape, a.dtype, &b.shape}, NoOptions(), run, a, b);
}

Result<Tensor> logical_and(const ConstTensorView& a, const ConstTensorView& b,
                           const RunOptions& run) {
  return call({Op::logical_and, a.shape, a.dtype, &b.shape}, NoOptions(), run, a, b);
}

Result<Tensor> where(const ConstTensorView& condition, const RunOptions& run) {
  return call({Op::where, condition.shape, condition.dtype}, NoOptions(), run, condition);
}

Result<Tensor> gather(const ConstTensorView& x, const ConstTensorView& indices,
                      const GatherOptions& options, const RunOptions& run) {
  return call({Op::gather, x.shape, x.dtype, &indices.shape}, options, run, x, indices);
}

Result<Tensor> window_filter(const ConstTensorView& x, const WindowFilterOptions& options,
                             const RunOptions& run) {
  return call({Op::window_filter, x.shape, x.dtype}, options, run, x);
}

Result<Tensor> rolling(const ConstTensorView& x, const RollingOptions& options,
                       const RunOptions& run) {
  return call({Op::rolling, x.shape, x.dtype}, options, run, x);
}

Result<Tensor> block_reduce(const ConstTensorView& x, const BlockReduceOptions& options,
                            const RunOptions& run) {
  return call({Op::block_reduce, x.shape, x.dtype}, options, run, x);
}

}  // namespace poolkit
