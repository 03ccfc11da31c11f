// Data on the host for the kernel benchmarks.
#pragma once

#include "poolkit/plan.h"

namespace poolkit {

/// Random bytes below 0x40, which are small positive numbers in every floating type. Half of the
/// elements of a bool tensor are true.
Tensor random_tensor(DType dtype, const Shape& shape);

/// Whether the input holds values, as opposed to boxes or indices.
bool is_data(const Plan& plan, const TensorDescription& input);

/// Valid boxes and indices, and otherwise a `random_tensor`.
Tensor input_for(const Plan& plan, const TensorDescription& input);

}  // namespace poolkit
