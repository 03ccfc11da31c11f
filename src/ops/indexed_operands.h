// Between the plans of the ops that follow indices and their engines.
#pragma once

#include "cpu/indexed.h"
#include "ops/operands.h"

namespace poolkit {

inline cpu::StridedData strided_data(const Operand& operand) {
  return {operand.data, operand.dtype, operand.steps};
}

/// The status of a run whose indices had to be in [lowest, end) if `check` is on.
inline Status judge_indices(const Result<cpu::IndexVerdict>& verdict, bool check,
                            const Operand& indices, int64_t lowest, int64_t end) {
  if (!verdict.ok()) return verdict.status();
  if (!check || *verdict == cpu::IndexVerdict::in_range) return {};
  return report_stray_index(indices, lowest, end);
}

}  // namespace poolkit
