// The gradient of an extreme: adding each element of dy to its argmax.
#pragma once

#include "cpu/window/argmax.h"
#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::cpu {

Status scatter_to_argmax(const ArgmaxFinder& argmax, Executor& executor);

/// An index may name any element of its plane, inside its own window or not.
Status scatter_to_indices(const WindowProblem& problem, const PerTensor<TypedPointer>& tensors,
                          Executor& executor, bool& out_of_range);

}  // namespace poolkit::cpu
