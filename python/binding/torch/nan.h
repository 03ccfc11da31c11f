#pragma once

#include <cstdint>

#include "poolkit/dtype.h"
#include "poolkit/executor.h"

namespace poolkit::pytorch {

/// Whether any of `count` adjacent elements in the host's memory is a NaN.
bool has_nan(const void* data, int64_t count, DType dtype, Executor& executor);

}  // namespace poolkit::pytorch
