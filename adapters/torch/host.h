// What the adapter borrows from PyTorch: its threads and its current CUDA stream. Both come through
// PyTorch's stable C ABI, whose functions are looked up at run time.
#pragma once

#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::pytorch {

/// Finds those functions in `library`, which must be loaded already, or in those that it needs.
/// It must have succeeded before the other two are called.
Status connect(const char* library);

/// The intra-op threads, as many as `torch.set_num_threads` allows at each call.
Executor& intra_op_threads();

/// The `cudaStream_t` on which PyTorch would queue this thread's next op for that device.
Result<void*> current_stream(int device);

}  // namespace poolkit::pytorch
