#include "poolkit/graph_ops.h"

#include "graph/base/store.h"

namespace poolkit {
namespace {

using graph::building;

Result<Value> add_one(Op op, std::initializer_list<const Input*> inputs, const Options& options,
                      const NodeOptions& node) {
  std::vector<Input> list;
  for (const Input* input : inputs) list.push_back(*input);
  auto outputs = add_op(op, list, options, node);
  if (!outputs.ok()) return std::move(outputs).status();
  if (outputs->size() == 1) return outputs->front();
  return invalid({"return_indices"},
                 "needs " + std::string(name_of(op)) + "_with_indices, which has two results");
}

template <class Struct>
Result<Value> add(Op op, std::initializer_list<const Input*> inputs, const Struct& options,
                  const NodeOptions& node) {
  return building(name_of(op), [&] { return add_one(op, inputs, options, node); });
}

template <class Struct>
Result<ValueAndIndices> add_with_indices(Op op, const Input& x, const Struct& options,
                                         const NodeOptions& node) {
  return building(name_of(op), [&]() -> Result<ValueAndIndices> {
    Struct with_indices = options;
    with_indices.return_indices = true;
    auto outputs = add_op(op, {x}, with_indices, node);
    if (!outputs.ok()) return std::move(outputs).status();
    return ValueAndIndices{outputs->front(), outputs->back()};
  });
}

}  // namespace

Result<Value> max_pool(const Input& x, const PoolOptions& options, const NodeOptions& node) {
  return add(Op::max_pool, {&x}, options, node);
}

Result<Value> output_of(const Result<ValueAndIndices>& outputs, int index) {
  return building("output_of", [&]() -> Result<Value> {
    if (!outputs.ok()) return outputs.status();
    return output_of(std::vector{outputs->values, outputs->indices}, index);
  });
}

Result<ValueAndIndices> max_pool_with_indices(const Input& x, const PoolOptions& options,
                                              const NodeOptions& node) {
  return add_with_indices(Op::max_pool, x, options, node);
}

Result<Value> min_pool(const Input& x, const PoolOptions& options, const NodeOptions& node) {
  return add(Op::min_pool, {&x}, options, node);
}

Result<ValueAndIndices> min_pool_with_indices(const Input& x, const PoolOptions& options,
                                              const NodeOptions& node) {
  return add_with_indices(Op::min_pool, x, options, node);
}

Result<Value> avg_pool(const Input& x, const PoolOptions& options, const NodeOptions& node) {
  return add(Op::avg_pool, {&x}, options, node);
}

Result<Value> lp_pool(const Input& x, const PoolOptions& options, const NodeOptions& node) {
  return add(Op::lp_pool, {&x}, options, node);
}

Result<Value> max_pool_grad(const Input& x, const Input& dy, const PoolOptions& options,
                            const NodeOptions& node) {
  return add(Op::max_pool_grad, {&x, &dy}, options, node);
}

Result<Value> max_pool_grad(const Input& like_x, const Input& dy, const Input& indices,
                            const PoolOptions& options, const NodeOptions& node) {
  return add(Op::max_pool_grad, {&like_x, &dy, &indices}, options, node);
}

Result<Value> max_pool_grad_grad(const Input& x, const Input& ddx, const PoolOptions& options,
                                 const NodeOptions& node) {
  return add(Op::max_pool_grad_grad, {&x, &ddx}, options, node);
}

Result<Value> min_pool_grad(const Input& x, const Input& dy, const PoolOptions& options,
                            const NodeOptions& node) {
  return add(Op::min_pool_grad, {&x, &dy}, options, node);
}

Result<Value> min_pool_grad(const Input& like_x, const Input& dy, const Input& indices,
                            const PoolOptions& options, const NodeOptions& node) {
  return add(Op::min_pool_grad, {&like_x, &dy, &indices}, options, node);
}

Result<Value> avg_pool_grad(const Input& like_x, const Input& dy, const PoolOptions& options,
                            const NodeOptions& node) {
  return add(Op::avg_pool_grad, {&like_x, &dy}, options, node);
}

Result<Value> lp_pool_grad(const Input& x, const Input& dy, const PoolOptions& options,
                           const NodeOptions& node) {
  return add(Op::lp_pool_grad, {&x, &dy}, options, node);
}

Result<Value> adaptive_max_pool(const Input& x, const AdaptiveOptions& options,
                                const NodeOptions& node) {
  return add(Op::adaptive_max_pool, {&x}, options, node);
}

Result<ValueAndIndices> adaptive_max_pool_with_indices(const Input& x,
                                                       const AdaptiveOptions& options,
                                                       const NodeOptions& node) {
  return add_with_indices(Op::adaptive_max_pool, x, options, node);
}

Result<Value> adaptive_max_pool_grad(const Input& x, const Input& dy,
                                     const AdaptiveOptions& options, const NodeOptions& node) {
  return add(Op::adaptive_max_pool_grad, {&x, &dy}, options, node);
}

Result<Value> adaptive_max_pool_grad(const Input& like_x, const Input& dy, const Input& indices,
                                     const AdaptiveOptions& options, const NodeOptions& node) {
  return add(Op::adaptive_max_pool_grad, {&like_x, &dy, &indices}, options, node);
}

Result<Value> adaptive_avg_pool(const Input& x, const AdaptiveOptions& options,
                                const NodeOptions& node) {
  return add(Op::adaptive_avg_pool, {&x}, options, node);
}

Result<Value> adaptive_avg_pool_grad(const Input& like_x, const Input& dy,
                                     const AdaptiveOptions& options, const NodeOptions& node) {
  return add(Op::adaptive_avg_pool_grad, {&like_x, &dy}, options, node);
}

Result<Value> global_max_pool(const Input& x, const GlobalOptions& options,
                              const NodeOptions& node) {
  return add(Op::global_max_pool, {&x}, options, node);
}

Result<Value> global_max_pool_grad(const Input& x, const Input& dy, const GlobalOptions& options,
                                   const NodeOptions& node) {
  return add(Op::global_max_pool_grad, {&x, &dy}, options, node);
}

Result<Value> global_avg_pool(const Input& x, const GlobalOptions& options,
                              const NodeOptions& node) {
  return add(Op::global_avg_pool, {&x}, options, node);
}

Result<Value> global_avg_pool_grad(const Input& like_x, const Input& dy,
                                   const GlobalOptions& options, const NodeOptions& node) {
  return add(Op::global_avg_pool_grad, {&like_x, &dy}, options, node);
}

Result<Value> max_unpool(const Input& y, const Input& indices, const UnpoolOptions& options,
                         const NodeOptions& node) {
  return add(Op::max_unpool, {&y, &indices}, options, node);
}

Result<Value> max_unpool_grad(const Input& like_y, const Input& dy, const Input& indices,
                              const UnpoolOptions& options, const NodeOptions& node) {
  return add(Op::max_unpool_grad, {&like_y, &dy, &indices}, options, node);
}

Result<Value> reduce_window(const Input& x, const ReduceWindowOptions& options,
                            const NodeOptions& node) {
  return add(Op::reduce_window, {&x}, options, node);
}

Result<Value> select_and_scatter(const Input& x, const Input& source,
                                 const SelectAndScatterOptions& options, const NodeOptions& node) {
  return add(Op::select_and_scatter, {&x, &source}, options, node);
}

Result<Value> depth_to_space(const Input& x, const BlockOptions& options, const NodeOptions& node) {
  return add(Op::depth_to_space, {&x}, options, node);
}

Result<Value> space_to_depth(const Input& x, const BlockOptions& options, const NodeOptions& node) {
  return add(Op::space_to_depth, {&x}, options, node);
}

Result<Value> crop_and_resize(const Input& x, const Input& boxes, const Input& box_indices,
                              const CropOptions& options, const NodeOptions& node) {
  return add(Op::crop_and_resize, {&x, &boxes, &box_indices}, options, node);
}

Result<Value> crop_and_resize_grad_image(const Input& like_x, const Input& dy, const Input& boxes,
                                         const Input& box_indices, const CropOptions& options,
                                         const NodeOptions& node) {
  return add(Op::crop_and_resize_grad_image, {&like_x, &dy, &boxes, &box_indices}, options, node);
}

Result<Value> crop_and_resize_grad_boxes(const Input& x, const Input& dy, const Input& boxes,
                                         const Input& box_indices, const CropOptions& options,
                                         const NodeOptions& node) {
  return add(Op::crop_and_resize_grad_boxes, {&x, &dy, &boxes, &box_indices}, options, node);
}

Result<Value> roi_align(const Input& x, const Input& boxes, const Input& box_indices,
                        const RoiAlignOptions& options, const NodeOptions& node) {
  return add(Op::roi_align, {&x, &boxes, &box_indices}, options, node);
}

Result<Value> roi_align_grad(const Input& x, const Input& dy, const Input& boxes,
                             const Input& box_indices, const RoiAlignOptions& options,
                             const NodeOptions& node) {
  return add(Op::roi_align_grad, {&x, &dy, &boxes, &box_indices}, options, node);
}

Result<Value> equal(const Input& a, const Input& b, const NodeOptions& node) {
  return add(Op::equal, {&a, &b}, NoOptions(), node);
}

Result<Value> greater(const Input& a, const Input& b, const NodeOptions& node) {
  return add(Op::greater, {&a, &b}, NoOptions(), node);
}

Result<Value> logical_and(const Input& a, const Input& b, const NodeOptions& node) {
  return add(Op::logical_and, {&a, &b}, NoOptions(), node);
}

Result<Value> where(const Input& condition, const NodeOptions& node) {
  return add(Op::where, {&condition}, NoOptions(), node);
}

Result<Value> gather(const Input& x, const Input& indices, const GatherOptions& options,
                     const NodeOptions& node) {
  return add(Op::gather, {&x, &indices}, options, node);
}

}  // namespace poolkit
