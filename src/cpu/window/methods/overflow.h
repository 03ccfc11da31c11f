// Averages whose sums overflowed. The kernels add in the data's own precision and check nothing.
// The processor's overflow flag then says whether any result needs another look.
#pragma once

#include "core/mean_arithmetic.h"
#include "cpu/window/methods/method.h"

namespace poolkit::cpu {

/// Whether the kernels' sums can overflow. Those of float16 and of integers have room to spare.
inline bool sums_can_overflow(const WindowProblem& problem) {
  return problem.desc.kind == WindowKind::average && is_floating(problem.dtype) &&
         problem.dtype != DType::float16;
}

inline SplitSum split_sum_of(const WindowProblem& problem) {
  return {problem.window_elements(), problem.desc.divisor == 0};
}

/// Replaces the elements of y that overflow has spoiled by those of `method`, which cannot
/// overflow. The others keep their bits, since a lane that was discarded can raise the flag too.
Status redo_overflowed(const WindowProblem& problem, const WindowMethod& method,
                       const PerTensor<TypedPointer>& tensors, Executor& executor);

}  // namespace poolkit::cpu
