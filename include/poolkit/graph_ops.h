// The functions of ops.h, on the values of a graph. Where those take the shape of x, these take
// `like_x`: any value of that shape, which is not computed if the shape is known without it.
#pragma once

#include "poolkit/export.h"
#include "poolkit/graph.h"

namespace poolkit {

struct ValueAndIndices {
  Value values;
  Value indices;
};

/// The values for 0 and the indices for 1, or the error.
POOLKIT_API Result<Value> output_of(const Result<ValueAndIndices>& outputs, int index = 0);

POOLKIT_API Result<Value> max_pool(const Input& x, const PoolOptions& options,
                                   const NodeOptions& node = {});
POOLKIT_API Result<ValueAndIndices> max_pool_with_indices(const Input& x,
                                                          const PoolOptions& options,
                                                          const NodeOptions& node = {});
POOLKIT_API Result<Value> min_pool(const Input& x, const PoolOptions& options,
                                   const NodeOptions& node = {});
POOLKIT_API Result<ValueAndIndices> min_pool_with_indices(const Input& x,
                                                          const PoolOptions& options,
                                                          const NodeOptions& node = {});
POOLKIT_API Result<Value> avg_pool(const Input& x, const PoolOptions& options,
                                   const NodeOptions& node = {});
POOLKIT_API Result<Value> lp_pool(const Input& x, const PoolOptions& options,
                                  const NodeOptions& node = {});
POOLKIT_API Result<Value> max_pool_grad(const Input& x, const Input& dy, const PoolOptions& options,
                                        const NodeOptions& node = {});
POOLKIT_API Result<Value> max_pool_grad(const Input& like_x, const Input& dy, const Input& indices,
                                        const PoolOptions& options, const NodeOptions& node = {});
POOLKIT_API Result<Value> max_pool_grad_grad(const Input& x, const Input& ddx,
                                             const PoolOptions& options,
                                             const NodeOptions& node = {});
POOLKIT_API Result<Value> min_pool_grad(const Input& x, const Input& dy, const PoolOptions& options,
                                        const NodeOptions& node = {});
POOLKIT_API Result<Value> min_pool_grad(const Input& like_x, const Input& dy, const Input& indices,
                                        const PoolOptions& options, const NodeOptions& node = {});
POOLKIT_API Result<Value> avg_pool_grad(const Input& like_x, const Input& dy,
                                        const PoolOptions& options, const NodeOptions& node = {});
POOLKIT_API Result<Value> lp_pool_grad(const Input& x, const Input& dy, const PoolOptions& options,
                                       const NodeOptions& node = {});

POOLKIT_API Result<Value> adaptive_max_pool(const Input& x, const AdaptiveOptions& options,
                                            const NodeOptions& node = {});
POOLKIT_API Result<ValueAndIndices> adaptive_max_pool_with_indices(const Input& x,
                                                                   const AdaptiveOptions& options,
                                                                   const NodeOptions& node = {});
POOLKIT_API Result<Value> adaptive_max_pool_grad(const Input& x, const Input& dy,
                                                 const AdaptiveOptions& options,
                                                 const NodeOptions& node = {});
POOLKIT_API Result<Value> adaptive_max_pool_grad(const Input& like_x, const Input& dy,
                                                 const Input& indices,
                                                 const AdaptiveOptions& options,
                                                 const NodeOptions& node = {});
POOLKIT_API Result<Value> adaptive_avg_pool(const Input& x, const AdaptiveOptions& options,
                                            const NodeOptions& node = {});
POOLKIT_API Result<Value> adaptive_avg_pool_grad(const Input& like_x, const Input& dy,
                                                 const AdaptiveOptions& options,
                                                 const NodeOptions& node = {});

POOLKIT_API Result<Value> global_max_pool(const Input& x, const GlobalOptions& options,
                                          const NodeOptions& node = {});
POOLKIT_API Result<Value> global_max_pool_grad(const Input& x, const Input& dy,
                                               const GlobalOptions& options,
                                               const NodeOptions& node = {});
POOLKIT_API Result<Value> global_avg_pool(const Input& x, const GlobalOptions& options,
                                          const NodeOptions& node = {});
POOLKIT_API Result<Value> global_avg_pool_grad(const Input& like_x, const Input& dy,
                                               const GlobalOptions& options,
                                               const NodeOptions& node = {});

POOLKIT_API Result<Value> max_unpool(const Input& y, const Input& indices,
                                     const UnpoolOptions& options, const NodeOptions& node = {});
POOLKIT_API Result<Value> max_unpool_grad(const Input& like_y, const Input& dy,
                                          const Input& indices, const UnpoolOptions& options,
                                          const NodeOptions& node = {});

POOLKIT_API Result<Value> reduce_window(const Input& x, const ReduceWindowOptions& options,
                                        const NodeOptions& node = {});

POOLKIT_API Result<Value> select_and_scatter(const Input& x, const Input& source,
                                             const SelectAndScatterOptions& options,
                                             const NodeOptions& node = {});

POOLKIT_API Result<Value> depth_to_space(const Input& x, const BlockOptions& options,
                                         const NodeOptions& node = {});
POOLKIT_API Result<Value> space_to_depth(const Input& x, const BlockOptions& options,
                                         const NodeOptions& node = {});

POOLKIT_API Result<Value> crop_and_resize(const Input& x, const Input& boxes,
                                          const Input& box_indices, const CropOptions& options,
                                          const NodeOptions& node = {});
POOLKIT_API Result<Value> crop_and_resize_grad_image(const Input& like_x, const Input& dy,
                                                     const Input& boxes, const Input& box_indices,
                                                     const CropOptions& options,
                                                     const NodeOptions& node = {});
POOLKIT_API Result<Value> crop_and_resize_grad_boxes(const Input& x, const Input& dy,
                                                     const Input& boxes, const Input& box_indices,
                                                     const CropOptions& options,
                                                     const NodeOptions& node = {});

POOLKIT_API Result<Value> roi_align(const Input& x, const Input& boxes, const Input& box_indices,
                                    const RoiAlignOptions& options, const NodeOptions& node = {});
POOLKIT_API Result<Value> roi_align_grad(const Input& x, const Input& dy, const Input& boxes,
                                         const Input& box_indices, const RoiAlignOptions& options,
                                         const NodeOptions& node = {});

POOLKIT_API Result<Value> equal(const Input& a, const Input& b, const NodeOptions& node = {});
POOLKIT_API Result<Value> greater(const Input& a, const Input& b, const NodeOptions& node = {});
POOLKIT_API Result<Value> logical_and(const Input& a, const Input& b, const NodeOptions& node = {});
POOLKIT_API Result<Value> where(const Input& condition, const NodeOptions& node = {});

POOLKIT_API Result<Value> gather(const Input& x, const Input& indices,
                                 const GatherOptions& options = {}, const NodeOptions& node = {});

}  // namespace poolkit
