// PyTorch's own kernels, and what they do with each dtype and memory format.
#pragma once

#include <optional>

#include "torch/abi/dispatcher.h"
#include "torch/aten.h"

namespace poolkit::pytorch {

/// The kernel that poolkit's has replaced, which stays callable. It is empty where none was.
KernelFunction& stock_kernel(const AtenOp& op, Key key);

/// Whether a forward op's stock kernel gives a channels-last result, or nothing if it refuses such
/// an input. Both vary with the op, the device and the release, so it is tried on a tiny tensor.
std::optional<bool> gives_channels_last(const AtenOp& op, DType dtype, Device device,
                                        bool input_is_channels_last);

/// Whether this thread is in such a trial, where the ops that a composite calls must be stock too.
bool is_on_trial();

}  // namespace poolkit::pytorch
