// A max pool's compact indices, where poolkit's own gradient is not what reads them.
#pragma once

#include "torch/abi/dispatcher.h"
#include "torch/aten.h"

namespace poolkit::pytorch {

inline bool are_compact(const AtenOp& op, const Tensor& indices) {
  return op.kind == Kind::max_with_indices && indices.is_defined() &&
         indices.dtype() == DType::uint8;
}

/// Turns them into PyTorch's, which are int64 positions in a plane of `x`. The tensors may be of
/// any kind, and `keys` are those of the gradient's call. The result is undefined if the call is
/// not a valid one.
Tensor widen_indices(const AtenOp& op, KeySet keys, const Tensor& taps, const Tensor& x,
                     const Arguments& arguments);

/// The gradient by stock's method, which has no plan to pay for: it clears a plane and adds each
/// element of `dy` to it. The result is undefined unless the call is a valid one on the CPU, of
/// float32 or float64, with indices as its forward op gave them.
Tensor scatter_gradient(const AtenOp& op, const Inputs<const Tensor*>& tensors,
                        const Operands& operands, const Arguments& arguments);

/// How often that has given a result. `poolkit.stats` counts these as runs of `max_pool_grad`.
uint64_t scatter_count();

}  // namespace poolkit::pytorch
