// Runs a call of an ATen op on poolkit, with PyTorch's memory, threads and stream.
#pragma once

#include <cstddef>
#include <optional>

#include "torch/abi/dispatcher.h"
#include "torch/aten.h"

namespace poolkit::pytorch {

/// The result, and any indices. Nothing if the call is for the stock kernel. The tensors must be
/// ordinary ones, or undefined. It throws what PyTorch will raise in Python.
std::optional<TensorPair> serve(const AtenOp& op, Key device, const Inputs<const Tensor*>& tensors,
                                const Arguments& arguments);

/// Whether to take even the calls that stock does as fast. Tests of small tensors need that.
void set_serves_all(bool serves_all);

/// How many calls have been translated anew.
size_t translation_count();

/// Throws what a signal handler raised during this thread's call. It is the kernel of the op
/// `poolkit_private::reraise`, through which that becomes an exception of PyTorch's own.
void reraise();

}  // namespace poolkit::pytorch
