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
  /// int64, row-major over the spatial axes of one plane; -1 for a window with no in-bounds
  /// element. With `compact_indices`: uint8, row-major over the window's taps; 255 for no element.
  Tensor indices;
};

/// `max_pool`, and each window's argmax.
POOLKIT_API Result<ValuesAndIndices> max_pool_with_indices(const ConstTensorView& x,
                                                           const PoolOptions& options,
                                                           const RunOptions& run = {});

/// The mean of each window.
POOLKIT_API Result<Tensor> avg_pool(const ConstTensorView& x, const PoolOptions& options,
                                    const RunOptions& run = {});

/// The gradient of `max_pool`: each element of `dy` goes to its window's argmax.
POOLKIT_API Result<Tensor> max_pool_grad(const ConstTensorView& x, const ConstTensorView& dy,
                                         const PoolOptions& options, const RunOptions& run = {});

/// The same from the forward op's indices: int32 or int64, or uint8 for compact ones.
POOLKIT_API Result<Tensor> max_pool_grad(const Shape& input_shape, const ConstTensorView& dy,
                                         const ConstTensorView& indices, const PoolOptions& options,
                                         const RunOptions& run = {});

/// The gradient of `max_pool_grad` with respect to `dy`: `ddx` at each window's argmax.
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

/// The smallest value of each window. A NaN wins; padding never does.
POOLKIT_API Result<Tensor> min_pool(const ConstTensorView& x, const PoolOptions& options,
                                    const RunOptions& run = {});

/// `min_pool`, and each window's argmin.
POOLKIT_API Result<ValuesAndIndices> min_pool_with_indices(const ConstTensorView& x,
                                                           const PoolOptions& options,
                                                           const RunOptions& run = {});

/// The gradient of `min_pool`.
POOLKIT_API Result<Tensor> min_pool_grad(const ConstTensorView& x, const ConstTensorView& dy,
                                         const PoolOptions& options, const RunOptions& run = {});

/// The same from the forward op's indices.
POOLKIT_API Result<Tensor> min_pool_grad(const Shape& input_shape, const ConstTensorView& dy,
                                         const ConstTensorView& indices, const PoolOptions& options,
                                         const RunOptions& run = {});

/// The p-th root of each window's sum of |x| to the power `options.p`.
POOLKIT_API Result<Tensor> lp_pool(const ConstTensorView& x, const PoolOptions& options,
                                   const RunOptions& run = {});

/// The gradient of `lp_pool`. An element that is 0 gets 0.
POOLKIT_API Result<Tensor> lp_pool_grad(const ConstTensorView& x, const ConstTensorView& dy,
                                        const PoolOptions& options, const RunOptions& run = {});

/// The largest value of each of `output_size` bins.
POOLKIT_API Result<Tensor> adaptive_max_pool(const ConstTensorView& x,
                                             const AdaptiveOptions& options,
                                             const RunOptions& run = {});

/// `adaptive_max_pool`, and each bin's argmax.
POOLKIT_API Result<ValuesAndIndices> adaptive_max_pool_with_indices(const ConstTensorView& x,
                                                                    const AdaptiveOptions& options,
                                                                    const RunOptions& run = {});

/// The gradient of `adaptive_max_pool`.
POOLKIT_API Result<Tensor> adaptive_max_pool_grad(const ConstTensorView& x,
                                                  const ConstTensorView& dy,
                                                  const AdaptiveOptions& options,
                                                  const RunOptions& run = {});

/// The same from the forward op's indices.
POOLKIT_API Result<Tensor> adaptive_max_pool_grad(const Shape& input_shape,
                                                  const ConstTensorView& dy,
                                                  const ConstTensorView& indices,
                                                  const AdaptiveOptions& options,
                                                  const RunOptions& run = {});

/// The mean of each of `output_size` bins.
POOLKIT_API Result<Tensor> adaptive_avg_pool(const ConstTensorView& x,
                                             const AdaptiveOptions& options,
                                             const RunOptions& run = {});

/// The gradient of `adaptive_avg_pool`.
POOLKIT_API Result<Tensor> adaptive_avg_pool_grad(const Shape& input_shape,
                                                  const ConstTensorView& dy,
                                                  const AdaptiveOptions& options,
                                                  const RunOptions& run = {});

/// The largest value of each plane. Spatial axes stay, with extent 1.
POOLKIT_API Result<Tensor> global_max_pool(const ConstTensorView& x, const GlobalOptions& options,
                                           const RunOptions& run = {});

/// The gradient of `global_max_pool`.
POOLKIT_API Result<Tensor> global_max_pool_grad(const ConstTensorView& x, const ConstTensorView& dy,
                                                const GlobalOptions& options,
                                                const RunOptions& run = {});

/// The mean of each plane. Spatial axes stay, with extent 1.
POOLKIT_API Result<Tensor> global_avg_pool(const ConstTensorView& x, const GlobalOptions& options,
                                           const RunOptions& run = {});

/// The gradient of `global_avg_pool`.
POOLKIT_API Result<Tensor> global_avg_pool_grad(const Shape& input_shape, const ConstTensorView& dy,
                                                const GlobalOptions& options,
                                                const RunOptions& run = {});

/// Planes of zeros, with `y` at `indices`. Of repeated indices the last wins.
POOLKIT_API Result<Tensor> max_unpool(const ConstTensorView& y, const ConstTensorView& indices,
                                      const UnpoolOptions& options, const RunOptions& run = {});

/// The gradient of `max_unpool`. An element that a later one overwrote gets 0.
POOLKIT_API Result<Tensor> max_unpool_grad(const Shape& input_shape, const ConstTensorView& dy,
                                           const ConstTensorView& indices,
                                           const UnpoolOptions& options,
                                           const RunOptions& run = {});

/// XLA's ReduceWindow, with the reducer's identity as its initial value.
POOLKIT_API Result<Tensor> reduce_window(const ConstTensorView& x,
                                         const ReduceWindowOptions& options,
                                         const RunOptions& run = {});

/// XLA's SelectAndScatter: each element of `source` is added at its window's argmax.
POOLKIT_API Result<Tensor> select_and_scatter(const ConstTensorView& x,
                                              const ConstTensorView& source,
                                              const SelectAndScatterOptions& options,
                                              const RunOptions& run = {});

/// Resamples each box to `crop_size`, as TensorFlow does. Crops of integers are float32.
POOLKIT_API Result<Tensor> crop_and_resize(const ConstTensorView& x, const ConstTensorView& boxes,
                                           const ConstTensorView& box_indices,
                                           const CropOptions& options, const RunOptions& run = {});

/// The gradient of `crop_and_resize` with respect to x.
POOLKIT_API Result<Tensor> crop_and_resize_grad_image(
    const Shape& input_shape, const ConstTensorView& dy, const ConstTensorView& boxes,
    const ConstTensorView& box_indices, const CropOptions& options, const RunOptions& run = {});

/// The gradient with respect to the boxes: float32, or float64 if x is.
POOLKIT_API Result<Tensor> crop_and_resize_grad_boxes(
    const ConstTensorView& x, const ConstTensorView& dy, const ConstTensorView& boxes,
    const ConstTensorView& box_indices, const CropOptions& options, const RunOptions& run = {});

/// Pools interpolated samples of each box into `output_size` bins, as torchvision does.
POOLKIT_API Result<Tensor> roi_align(const ConstTensorView& x, const ConstTensorView& boxes,
                                     const ConstTensorView& box_indices,
                                     const RoiAlignOptions& options, const RunOptions& run = {});

/// The gradient of `roi_align` with respect to x. In the mode `avg`, x needs only its shape.
POOLKIT_API Result<Tensor> roi_align_grad(const ConstTensorView& x, const ConstTensorView& dy,
                                          const ConstTensorView& boxes,
                                          const ConstTensorView& box_indices,
                                          const RoiAlignOptions& options,
                                          const RunOptions& run = {});

/// a == b, broadcast as in NumPy. Both have one dtype.
POOLKIT_API Result<Tensor> equal(const ConstTensorView& a, const ConstTensorView& b,
                                 const RunOptions& run = {});

/// a > b, likewise.
POOLKIT_API Result<Tensor> greater(const ConstTensorView& a, const ConstTensorView& b,
                                   const RunOptions& run = {});

/// a and b, of bool, likewise.
POOLKIT_API Result<Tensor> logical_and(const ConstTensorView& a, const ConstTensorView& b,
                                       const RunOptions& run = {});

/// The int64 coordinates of the true elements, [count, rank], in row-major order.
POOLKIT_API Result<Tensor> where(const ConstTensorView& condition, const RunOptions& run = {});

/// The slices of x along an axis that `indices` names.
POOLKIT_API Result<Tensor> gather(const ConstTensorView& x, const ConstTensorView& indices,
                                  const GatherOptions& options = {}, const RunOptions& run = {});

/// A statistic of the window around each element. Like the next two, it runs only on the CPU.
POOLKIT_API Result<Tensor> window_filter(const ConstTensorView& x,
                                         const WindowFilterOptions& options,
                                         const RunOptions& run = {});

/// A statistic of the window along one axis that ends at each element, or is centred on it.
POOLKIT_API Result<Tensor> rolling(const ConstTensorView& x, const RollingOptions& options,
                                   const RunOptions& run = {});

/// A statistic of each of the blocks that x is cut into.
POOLKIT_API Result<Tensor> block_reduce(const ConstTensorView& x, const BlockReduceOptions& options,
                                        const RunOptions& run = {});

}  // namespace poolkit
