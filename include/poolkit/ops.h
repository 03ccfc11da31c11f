// One-call functions: each plans, allocates its result in the input's memory order, and runs.
// To reuse the planning or to write into your own memory, use `Plan`.
#pragma once

#include "poolkit/executor.h"
#include "poolkit/export.h"
#include "poolkit/options.h"
#include "poolkit/plan.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// The largest value of each window. A NaN wins; padding never does.
POOLKIT_API Result<Tensor> max_pool(const ConstTensorView& x, const PoolOptions& options,
                                    const RunOptions& run = {});

struct ValuesAndIndices {
  Tensor values;
  /// int64, row-major over the spatial axes of one plane; -1 for a window with no real cell.
  Tensor indices;
};

/// `max_pool`, and where each window's winner stands.
POOLKIT_API Result<ValuesAndIndices> max_pool_with_indices(const ConstTensorView& x,
                                                           const PoolOptions& options,
                                                           const RunOptions& run = {});

/// The mean of each window.
POOLKIT_API Result<Tensor> avg_pool(const ConstTensorView& x, const PoolOptions& options,
                                    const RunOptions& run = {});

/// The gradient of `max_pool`: each element of `dy` goes to its window's winner.
POOLKIT_API Result<Tensor> max_pool_grad(const ConstTensorView& x, const ConstTensorView& dy,
                                         const PoolOptions& options, const RunOptions& run = {});

/// The same from the forward op's indices, int32 or int64.
POOLKIT_API Result<Tensor> max_pool_grad(const Shape& input_shape, const ConstTensorView& dy,
                                         const ConstTensorView& indices, const PoolOptions& options,
                                         const RunOptions& run = {});

/// The gradient of `max_pool_grad` with respect to `dy`: `ddx` at each window's winner.
POOLKIT_API Result<Tensor> max_pool_grad_grad(const ConstTensorView& x, const ConstTensorView& ddx,
                                              const PoolOptions& options,
                                              const RunOptions& run = {});

/// The gradient of `avg_pool`.
POOLKIT_API Result<Tensor> avg_pool_grad(const Shape& input_shape, const ConstTensorView& dy,
                                         const PoolOptions& options, const RunOptions& run = {});

/// Moves channels into spatial blocks.
POOLKIT_API Result<Tensor> depth_to_space(const ConstTensorView& x, const BlockOptions& options,
                                          const RunOptions& run = {});

/// Moves spatial blocks into channels: the inverse of `depth_to_space`.
POOLKIT_API Result<Tensor> space_to_depth(const ConstTensorView& x, const BlockOptions& options,
                                          const RunOptions& run = {});

}  // namespace poolkit
