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

/// A validated problem with its kernel chosen. It is immutable, holds no data pointer, is cheap
/// to copy and is safe to share between threads.
///
/// | Op                 | Inputs                   | Outputs                         |
/// |--------------------|--------------------------|---------------------------------|
/// | max_pool           | x                        | y, and indices if asked for     |
/// | avg_pool           | x                        | y                               |
/// | max_pool_grad      | x, dy, optional indices  | dx                              |
/// | max_pool_grad_grad | x, ddx                   | ddy                             |
/// | avg_pool_grad      | dy                       | dx                              |
/// | the rearrangements | x                        | y                               |
///
/// With indices, `max_pool_grad` reads only the shape of x.
class POOLKIT_API Plan {
 public:
  /// Does all validation and shape inference.
  static Result<Plan> create(const Problem& problem);

  // Copying only, so that no plan is ever left empty by a move.
  Plan(const Plan&) = default;
  Plan& operator=(const Plan&) = default;
  ~Plan() = default;

  const Problem& problem() const;
  const Shape& output_shape() const;
  /// The shape of the forward op's output: that of dy, for a gradient.
  const Shape& forward_shape() const;
  /// The padding of each tensor axis, with the "same" modes worked out.
  const std::vector<Margins>& padding() const;
  /// The kernel that row-major tensors get, or "none" if the output is empty.
  std::string_view kernel() const;

  /// Checks the tensors against the plan and computes the outputs. They are untouched after an
  /// error in the tensors' description, and unspecified after one found while running.
  Status run(std::span<const ConstTensorView> inputs, std::span<const TensorView> outputs,
             const RunOptions& options = {}) const;

  Status run(std::initializer_list<ConstTensorView> inputs,
             std::initializer_list<TensorView> outputs, const RunOptions& options = {}) const {
    return run(std::span(inputs.begin(), inputs.size()), std::span(outputs.begin(), outputs.size()),
               options);
  }

  /// The check that `run` makes of its inputs, for use before outputs are allocated.
  Status check_inputs(std::span<const ConstTensorView> inputs) const;

  class Implementation;

 private:
  explicit Plan(std::shared_ptr<const Implementation> implementation)
      : implementation_(std::move(implementation)) {}

  std::shared_ptr<const Implementation> implementation_;
};

}  // namespace poolkit
