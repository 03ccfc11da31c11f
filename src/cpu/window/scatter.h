// The gradient of an extreme: adding each element of dy to its winner.
#pragma once

#include "cpu/window/argmax.h"
#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::cpu {

Status scatter_to_winners(const WinnerFinder& winners, Executor& executor);

/// An index may name any cell of its plane, inside its own window or not.
Status scatter_to_indices(const WindowProblem& problem, const PerTensor<Place>& tensors,
                          Executor& executor, bool& stray_index);

}  // namespace poolkit::cpu
