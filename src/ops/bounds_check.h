// Reporting an index that is outside [lowest, end), in the same words on every device. Among
// compact indices, `kNoTap` counts as -1.
#pragma once

#include "cpu/base/words.h"
#include "cuda/runtime/context.h"
#include "ops/operands.h"

namespace poolkit {

/// The error for the index with this row-major number.
Status out_of_range_error(const Operand& indices, int64_t number, int64_t value, int64_t lowest,
                          int64_t end);

/// Finds and reports the first index out of range. The indices are on the CPU and known to have
/// one.
Status report_out_of_range(const Operand& indices, int64_t lowest, int64_t end);

/// The status of a run on the CPU.
Status check_bounds(const Result<cpu::BoundsCheck>& result, bool check, const Operand& indices,
                    int64_t lowest, int64_t end);

/// The status of a run on CUDA, once its kernels are queued.
Status check_bounds(const cuda::Context& context, bool check, const Operand& indices,
                    int64_t lowest, int64_t end);

}  // namespace poolkit
