#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "poolkit/export.h"
#include "poolkit/options.h"
#include "poolkit/problem.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// In `Plan::output_shape`, the number of elements that `where` will find.
inline constexpr int64_t kUnknownExtent = -1;

/// One of a plan's tensors.
struct TensorDescription {
  std::string_view name;
  /// Indices may also be int32, and boxes of any floating type.
  DType dtype;
  Shape shape;
};

/// A validated problem. It holds no data pointer, is cheap to copy and is safe to share between
/// threads. It chooses a CPU kernel when it first meets a set of strides, and keeps the last few.
///
/// | Op                                  | Inputs                          | Outputs            |
/// |-------------------------------------|---------------------------------|--------------------|
/// | pools, reduce_window, rearrangement | x                               | y, and any indices |
/// | max, min and adaptive max gradients | x, dy, optional indices         | dx                 |
/// | global_max_pool_grad, lp_pool_grad  | x, dy                           | dx                 |
/// | max_pool_grad_grad                  | x, ddx                          | ddy                |
/// | gradients of averages               | dy                              | dx                 |
/// | select_and_scatter                  | x, source                       | like x             |
/// | max_unpool                          | y, indices                      | the unpooled       |
/// | max_unpool_grad                     | dy, indices                     | like y             |
/// | crop_and_resize, roi_align          | x, boxes, box_indices           | y                  |
/// | crop_and_resize_grad_image          | dy, boxes, box_indices          | dx                 |
/// | crop_and_resize_grad_boxes          | x, dy, boxes, box_indices       | like boxes         |
/// | roi_align_grad                      | x, dy, boxes, box_indices       | dx                 |
/// | equal, greater, logical_and         | a, b                            | bool               |
/// | where                               | condition                       | int64 coordinates  |
/// | gather                              | x, indices                      | y                  |
///
/// A gradient with indices, and `roi_align_grad` in the mode `avg`, read only the shape of x. The
/// optional indices are compact ones if their dtype is uint8.
class POOLKIT_API Plan {
 public:
  /// Does all validation and shape inference.
  static Result<Plan> create(const Problem& problem);

  // Copying only, so that no plan is ever left empty by a move.
  Plan(const Plan&) = default;
  Plan& operator=(const Plan&) = default;
  ~Plan() = default;

  const Problem& problem() const;
  /// For `where` it starts with `kUnknownExtent`; `describe_outputs` gives the rest.
  const Shape& output_shape() const;
  /// The shape of the forward op's output: that of dy, for a gradient.
  const Shape& forward_shape() const;
  /// The padding of each tensor axis, with the "same" modes worked out.
  const std::vector<Margins>& padding() const;
  /// The CPU kernel that row-major tensors get, or "none" if the output is empty. A box op may pass
  /// over "packed" once it sees its boxes. It is a diagnostic, which any release may change. It is
  /// "unknown" if memory runs out.
  std::string_view kernel() const;

  /// The tensors that `run` requires.
  std::vector<TensorDescription> inputs() const;
  std::vector<TensorDescription> outputs() const;

  /// Checks the tensors against the plan and computes the outputs. They are untouched after an
  /// error in the tensors' description, and unspecified after one found while running. The op runs
  /// on the tensors' device. On CUDA it is queued on `options.stream`, and may not have run yet.
  Status run(std::span<const ConstTensorView> inputs, std::span<const TensorView> outputs,
             const RunOptions& options = {}) const;

  Status run(std::initializer_list<ConstTensorView> inputs,
             std::initializer_list<TensorView> outputs, const RunOptions& options = {}) const {
    return run(std::span(inputs.begin(), inputs.size()), std::span(outputs.begin(), outputs.size()),
               options);
  }

  /// The check that `run` makes of its inputs, for use before outputs are allocated.
  Status check_inputs(std::span<const ConstTensorView> inputs) const;

  /// Makes that check, and gives views without data for `Tensor::allocate_like`: the outputs for
  /// these inputs, dense, in their memory order and on their device. For `where`, this counts the
  /// true elements.
  Result<std::vector<TensorView>> describe_outputs(std::span<const ConstTensorView> inputs,
                                                   const RunOptions& options = {}) const;

  class Implementation;

 private:
  explicit Plan(std::shared_ptr<const Implementation> implementation)
      : implementation_(std::move(implementation)) {}

  std::shared_ptr<const Implementation> implementation_;
};

}  // namespace poolkit
