// Searches of adjacent elements in the host's memory, on PyTorch's threads.
#pragma once

#include <cstdint>

#include "poolkit/dtype.h"

namespace poolkit::pytorch {

bool has_nan(const void* data, int64_t count, DType dtype);

/// Whether any is negative, or not below `limit`.
bool has_index_out_of_range(const int64_t* indices, int64_t count, int64_t limit);

}  // namespace poolkit::pytorch
