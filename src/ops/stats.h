#pragma once

#include "poolkit/stats.h"

namespace poolkit {

/// Adds one to `run_count` of a valid op.
void count_run(Op op);

}  // namespace poolkit
