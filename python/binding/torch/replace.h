// Puts poolkit's kernels in the place of PyTorch's, and takes them out again.
#pragma once

#include <map>
#include <string>

#include "poolkit/status.h"

namespace poolkit::pytorch {

/// The types that the kernels expect of each op, such as "Tensor, int -> Tensor". They must have
/// been held against PyTorch's schemas before `replace_kernels` is called.
std::map<std::string, std::string> expected_signatures();

/// From now on, only these devices' kernels are replaced. None are after a failure. No other thread
/// may be in this function or in one of the ops.
Status replace_kernels(bool cpu, bool cuda);

}  // namespace poolkit::pytorch
