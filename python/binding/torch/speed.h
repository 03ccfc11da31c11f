// Which calls on the CPU are worth taking from stock.
//
// The answer depends on nothing but the call, and so not on the number of threads either. Otherwise
// the bits of an average, and the dtype of saved indices, could differ from one run to the next.
#pragma once

#include <cstdint>

#include "torch/aten.h"

namespace poolkit::pytorch {

/// No call with a smaller input is. That is decided first, since stock needs so little time for it.
inline constexpr int64_t kMinElements = 1024;

/// The call may be a wrong one, and the answer then means nothing.
bool beats_stock(const AtenOp& op, const Operands& operands, const Arguments& arguments);

}  // namespace poolkit::pytorch
