// The threads on which the adapter runs poolkit's ops.
//
// They are PyTorch's, wherever that is safe: after each op of PyTorch's they spin for milliseconds,
// and any other threads would have to compete with them. But GNU's OpenMP does not survive a fork.
// A child inherits its parent's team without the threads, and waits for them for ever. poolkit may
// run in parallel where stock does not, so it must neither leave such a team nor enter one.
#pragma once

#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::pytorch {

/// Finds the functions of PyTorch and of its OpenMP runtime through a handle from `dlopen`. It must
/// have succeeded before the others here are called.
Status connect_threads(void* library);

/// As many threads as `torch.get_num_threads` gives at each call.
Executor& intra_op_threads();

/// Sets the size of this thread's OpenMP teams, and returns the size that they had. Unlike
/// `torch.set_num_threads`, it touches no other thread, library or cache.
int exchange_team_size(int threads);

}  // namespace poolkit::pytorch
