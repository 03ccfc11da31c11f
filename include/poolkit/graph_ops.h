// The functions of ops.h, on the values of a graph. Where those take the shape of x, these take
// `like_x`: any value of that shape, which is not computed if the shape is known without it.
#pragma once

#include <initializer_list>
#include <variant>

#include "poolkit/export.h"
#include "poolkit/graph.h"

namespace poolkit {

struct ValueAndIndices {
  Value values;
  Value indices;
};

/// The values for 0 and the indices for 1, or the error.
POOLKIT_API Result<Value> output_of(const Result<ValueAndIndices>& outputs, int index = 0);

// What the functions below are made of. It is not part of the public API.
namespace detail {

template <class Variant>
struct PointerToAlternative;

template <class... Structs>
struct PointerToAlternative<std::variant<Structs...>> {
  using Type = std::variant<const Structs*...>;
};

/// Options and inputs go by pointer, since copying them here could throw `std::bad_alloc`.
using OptionsPointer = PointerToAlternative<Options>::Type;

inline constexpr NoOptions kNoOptions;

POOLKIT_API Result<Value> add_value(Op op, std::initializer_list<const Input*> inputs,
                                    OptionsPointer options, const NodeOptions& node);
POOLKIT_API Result<ValueAndIndices> add_with_indices(Op op, const Input& x, OptionsPointer options,
                                                     const NodeOptions& node);

}  // namespace detail

inline Result<Value> max_pool(const Input& x, const PoolOptions& options,
                              const NodeOptions& node = {}) {
  return detail::add_value(Op::max_pool, {&x}, &options, node);
}

inline Result<ValueAndIndices> max_pool_with_indices(const Input& x, const PoolOptions& options,
                                                     const NodeOptions& node = {}) {
  return detail::add_with_indices(Op::max_pool, x, &options, node);
}

inline Result<Value> min_pool(const Input& x, const PoolOptions& options,
                              const NodeOptions& node = {}) {
  return detail::add_value(Op::min_pool, {&x}, &options, node);
}

inline Result<ValueAndIndices> min_pool_with_indices(const Input& x, const PoolOptions& options,
                                                     const NodeOptions& node = {}) {
  return detail::add_with_indices(Op::min_pool, x, &options, node);
}

inline Result<Value> avg_pool(const Input& x, const PoolOptions& options,
                              const NodeOptions& node = {}) {
  return detail::add_value(Op::avg_pool, {&x}, &options, node);
}

inline Result<Value> lp_pool(const Input& x, const PoolOptions& options,
                             const NodeOptions& node = {}) {
  return detail::add_value(Op::lp_pool, {&x}, &options, node);
}

inline Result<Value> max_pool_grad(const Input& x, const Input& dy, const PoolOptions& options,
                                   const NodeOptions& node = {}) {
  return detail::add_value(Op::max_pool_grad, {&x, &dy}, &options, node);
}

inline Result<Value> max_pool_grad(const Input& like_x, const Input& dy, const Input& indices,
                                   const PoolOptions& options, const NodeOptions& node = {}) {
  return detail::add_value(Op::max_pool_grad, {&like_x, &dy, &indices}, &options, node);
}

inline Result<Value> max_pool_grad_grad(const Input& x, const Input& ddx,
                                        const PoolOptions& options, const NodeOptions& node = {}) {
  return detail::add_value(Op::max_pool_grad_grad, {&x, &ddx}, &options, node);
}

inline Result<Value> min_pool_grad(const Input& x, const Input& dy, const PoolOptions& options,
                                   const NodeOptions& node = {}) {
  return detail::add_value(Op::min_pool_grad, {&x, &dy}, &options, node);
}

inline Result<Value> min_pool_grad(const Input& like_x, const Input& dy, const Input& indices,
                                   const PoolOptions& options, const NodeOptions& node = {}) {
  return detail::add_value(Op::min_pool_grad, {&like_x, &dy, &indices}, &options, node);
}

inline Result<Value> avg_pool_grad(const Input& like_x, const Input& dy, const PoolOptions& options,
                                   const NodeOptions& node = {}) {
  return detail::add_value(Op::avg_pool_grad, {&like_x, &dy}, &options, node);
}

inline Result<Value> lp_pool_grad(const Input& x, const Input& dy, const PoolOptions& options,
                                  const NodeOptions& node = {}) {
  return detail::add_value(Op::lp_pool_grad, {&x, &dy}, &options, node);
}

inline Result<Value> adaptive_max_pool(const Input& x, const AdaptiveOptions& options,
                                       const NodeOptions& node = {}) {
  return detail::add_value(Op::adaptive_max_pool, {&x}, &options, node);
}

inline Result<ValueAndIndices> adaptive_max_pool_with_indices(const Input& x,
                                                              const AdaptiveOptions& options,
                                                              const NodeOptions& node = {}) {
  return detail::add_with_indices(Op::adaptive_max_pool, x, &options, node);
}

inline Result<Value> adaptive_max_pool_grad(const Input& x, const Input& dy,
                                            const AdaptiveOptions& options,
                                            const NodeOptions& node = {}) {
  return detail::add_value(Op::adaptive_max_pool_grad, {&x, &dy}, &options, node);
}

inline Result<Value> adaptive_max_pool_grad(const Input& like_x, const Input& dy,
                                            const Input& indices, const AdaptiveOptions& options,
                                            const NodeOptions& node = {}) {
  return detail::add_value(Op::adaptive_max_pool_grad, {&like_x, &dy, &indices}, &options, node);
}

inline Result<Value> adaptive_avg_pool(const Input& x, const AdaptiveOptions& options,
                                       const NodeOptions& node = {}) {
  return detail::add_value(Op::adaptive_avg_pool, {&x}, &options, node);
}

inline Result<Value> adaptive_avg_pool_grad(const Input& like_x, const Input& dy,
                                            const AdaptiveOptions& options,
                                            const NodeOptions& node = {}) {
  return detail::add_value(Op::adaptive_avg_pool_grad, {&like_x, &dy}, &options, node);
}

inline Result<Value> global_max_pool(const Input& x, const GlobalOptions& options,
                                     const NodeOptions& node = {}) {
  return detail::add_value(Op::global_max_pool, {&x}, &options, node);
}

inline Result<Value> global_max_pool_grad(const Input& x, const Input& dy,
                                          const GlobalOptions& options,
                                          const NodeOptions& node = {}) {
  return detail::add_value(Op::global_max_pool_grad, {&x, &dy}, &options, node);
}

inline Result<Value> global_avg_pool(const Input& x, const GlobalOptions& options,
                                     const NodeOptions& node = {}) {
  return detail::add_value(Op::global_avg_pool, {&x}, &options, node);
}

inline Result<Value> global_avg_pool_grad(const Input& like_x, const Input& dy,
                                          const GlobalOptions& options,
                                          const NodeOptions& node = {}) {
  return detail::add_value(Op::global_avg_pool_grad, {&like_x, &dy}, &options, node);
}

inline Result<Value> max_unpool(const Input& y, const Input& indices, const UnpoolOptions& options,
                                const NodeOptions& node = {}) {
  return detail::add_value(Op::max_unpool, {&y, &indices}, &options, node);
}

inline Result<Value> max_unpool_grad(const Input& like_y, const Input& dy, const Input& indices,
                                     const UnpoolOptions& options, const NodeOptions& node = {}) {
  return detail::add_value(Op::max_unpool_grad, {&like_y, &dy, &indices}, &options, node);
}

inline Result<Value> reduce_window(const Input& x, const ReduceWindowOptions& options,
                                   const NodeOptions& node = {}) {
  return detail::add_value(Op::reduce_window, {&x}, &options, node);
}

inline Result<Value> select_and_scatter(const Input& x, const Input& source,
                                        const SelectAndScatterOptions& options,
                                        const NodeOptions& node = {}) {
  return detail::add_value(Op::select_and_scatter, {&x, &source}, &options, node);
}

inline Result<Value> depth_to_space(const Input& x, const BlockOptions& options,
                                    const NodeOptions& node = {}) {
  return detail::add_value(Op::depth_to_space, {&x}, &options, node);
}

inline Result<Value> space_to_depth(const Input& x, const BlockOptions& options,
                                    const NodeOptions& node = {}) {
  return detail::add_value(Op::space_to_depth, {&x}, &options, node);
}

inline Result<Value> crop_and_resize(const Input& x, const Input& boxes, const Input& box_indices,
                                     const CropOptions& options, const NodeOptions& node = {}) {
  return detail::add_value(Op::crop_and_resize, {&x, &boxes, &box_indices}, &options, node);
}

inline Result<Value> crop_and_resize_grad_image(const Input& like_x, const Input& dy,
                                                const Input& boxes, const Input& box_indices,
                                                const CropOptions& options,
                                                const NodeOptions& node = {}) {
  return detail::add_value(Op::crop_and_resize_grad_image, {&like_x, &dy, &boxes, &box_indices},
                           &options, node);
}

inline Result<Value> crop_and_resize_grad_boxes(const Input& x, const Input& dy, const Input& boxes,
                                                const Input& box_indices,
                                                const CropOptions& options,
                                                const NodeOptions& node = {}) {
  return detail::add_value(Op::crop_and_resize_grad_boxes, {&x, &dy, &boxes, &box_indices},
                           &options, node);
}

inline Result<Value> roi_align(const Input& x, const Input& boxes, const Input& box_indices,
                               const RoiAlignOptions& options, const NodeOptions& node = {}) {
  return detail::add_value(Op::roi_align, {&x, &boxes, &box_indices}, &options, node);
}

inline Result<Value> roi_align_grad(const Input& x, const Input& dy, const Input& boxes,
                                    const Input& box_indices, const RoiAlignOptions& options,
                                    const NodeOptions& node = {}) {
  return detail::add_value(Op::roi_align_grad, {&x, &dy, &boxes, &box_indices}, &options, node);
}

inline Result<Value> equal(const Input& a, const Input& b, const NodeOptions& node = {}) {
  return detail::add_value(Op::equal, {&a, &b}, &detail::kNoOptions, node);
}

inline Result<Value> greater(const Input& a, const Input& b, const NodeOptions& node = {}) {
  return detail::add_value(Op::greater, {&a, &b}, &detail::kNoOptions, node);
}

inline Result<Value> logical_and(const Input& a, const Input& b, const NodeOptions& node = {}) {
  return detail::add_value(Op::logical_and, {&a, &b}, &detail::kNoOptions, node);
}

inline Result<Value> where(const Input& condition, const NodeOptions& node = {}) {
  return detail::add_value(Op::where, {&condition}, &detail::kNoOptions, node);
}

inline Result<Value> gather(const Input& x, const Input& indices, const GatherOptions& options = {},
                            const NodeOptions& node = {}) {
  return detail::add_value(Op::gather, {&x, &indices}, &options, node);
}

inline Result<Value> window_filter(const Input& x, const WindowFilterOptions& options,
                                   const NodeOptions& node = {}) {
  return detail::add_value(Op::window_filter, {&x}, &options, node);
}

inline Result<Value> rolling(const Input& x, const RollingOptions& options,
                             const NodeOptions& node = {}) {
  return detail::add_value(Op::rolling, {&x}, &options, node);
}

inline Result<Value> block_reduce(const Input& x, const BlockReduceOptions& options,
                                  const NodeOptions& node = {}) {
  return detail::add_value(Op::block_reduce, {&x}, &options, node);
}

}  // namespace poolkit
