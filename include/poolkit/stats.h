// How often each op has run, so that a program can see that its framework's calls reach poolkit.
#pragma once

#include <cstdint>

#include "poolkit/export.h"
#include "poolkit/problem.h"

namespace poolkit {

/// The calls of `Plan::run` for `op` in this process whose tensors were accepted, empty ones too.
POOLKIT_API uint64_t run_count(Op op);

}  // namespace poolkit
