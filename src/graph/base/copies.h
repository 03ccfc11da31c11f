// Copies between the layouts and devices of tensors.
#pragma once

#include <string_view>

#include "core/copy_loops.h"
#include "graph/base/operation.h"

namespace poolkit::graph {

/// Checks a caller's tensor as an op would check its input, but allows any alignment.
Status check_tensor(std::string_view argument, const ConstTensorView& tensor, void* stream);

/// Whether a checked tensor is dense, row-major and aligned, as all values of a run are.
bool is_dense_and_aligned(const ConstTensorView& tensor);

/// Copies a checked tensor into dense row-major memory on any device.
Status copy_to_dense(const ConstTensorView& source, void* target, Device device,
                     const RunOptions& options);
Result<Tensor> dense_copy(const ConstTensorView& source, Device device, const RunOptions& options);

/// Checks and copies a tensor that must be on the CPU.
Result<Tensor> checked_host_copy(std::string_view argument, const ConstTensorView& tensor);

/// A copy from the first input to the one output, which it fills. The offset is in elements.
Kernel copy_kernel(const CopyLoops& loops, int64_t source_offset = 0);

}  // namespace poolkit::graph
