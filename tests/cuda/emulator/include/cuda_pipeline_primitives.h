// Asynchronous copies into shared memory, which complete only when their thread waits for them.
#pragma once

#include <cstddef>

// NOLINTBEGIN(bugprone-reserved-identifier)
void __pipeline_memcpy_async(void* target, const void* source, size_t bytes);
void __pipeline_commit();
/// Completes all but the last `pending` batches.
void __pipeline_wait_prior(size_t pending);
// NOLINTEND(bugprone-reserved-identifier)
