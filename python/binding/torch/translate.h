// Turns a call of an ATen op into one of poolkit's, with the results that stock would give.
#pragma once

#include <optional>
#include <vector>

#include "poolkit/plan.h"
#include "torch/aten.h"

namespace poolkit::pytorch {

/// All of a call but its addresses.
struct Translation {
  Plan plan;
  std::vector<ConstTensorView> inputs{};
  std::vector<TensorView> outputs{};
  /// Of the results. They differ from the outputs' where several batch axes are folded into one.
  Shape result_shape{};
  Strides result_strides{};
  /// Whether an index out of range is an error.
  bool checks_indices = false;
  /// Among several NaNs stock's index is that of the last, and poolkit's that of the first.
  bool must_have_no_nan = false;
};

/// Nothing unless poolkit can do as stock does, and every release of PyTorch accepts the call. The
/// stock kernel then gets it, so its errors need no copy here.
std::optional<Translation> translate(const AtenOp& op, const Operands& operands,
                                     const Arguments& arguments);

/// Whether every release of PyTorch accepts the tensors' ranks, dtypes and devices.
bool are_acceptable(const AtenOp& op, const Operands& operands);

/// Whether stock's results are channels-last. Nothing if it refuses the input, or if that is
/// unsure.
std::optional<bool> results_are_channels_last(const AtenOp& op, const Operand& x);

}  // namespace poolkit::pytorch
