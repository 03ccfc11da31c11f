#pragma once

#include "poolkit/options.h"
#include "poolkit/status.h"
#include "xla/call.h"

namespace poolkit::xla {

/// Plans the call's problem for its buffers' shapes, or finds that plan, and runs it on each slice.
Status run(const Call& call, const RunOptions& options);

}  // namespace poolkit::xla
