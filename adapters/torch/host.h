// What the adapter borrows from PyTorch: its current CUDA stream, and the threads of threads.h.
// Both come through PyTorch's stable C ABI, whose functions are looked up at run time.
#pragma once

#include "poolkit/status.h"

namespace poolkit::pytorch {

/// Finds those functions in `library`, which must be loaded already, or in those that it needs.
/// It must have succeeded before a stream or a thread is asked for.
Status connect(const char* library);

/// The `cudaStream_t` on which PyTorch would queue this thread's next op for that device.
Result<void*> current_stream(int device);

}  // namespace poolkit::pytorch
