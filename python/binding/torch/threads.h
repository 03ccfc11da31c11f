// The threads on which the adapter runs poolkit's ops.
//
// They are PyTorch's, wherever that is safe: after each op of PyTorch's they spin for milliseconds,
// and any other threads would have to compete with them. But GNU's OpenMP does not survive a fork.
// A child inherits its parent's team without the threads, and waits for them for ever. poolkit may
// run in parallel where stock does not, so it must neither leave such a team nor enter one.
#pragma once

#include <algorithm>
#include <cstdint>

#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::pytorch {

/// Finds the functions of PyTorch and of its OpenMP runtime through a handle from `dlopen`. It must
/// have succeeded before the others here are called.
Status connect_threads(void* library);

/// As many threads as `torch.get_num_threads` gives at each call.
Executor& intra_op_threads();

/// Cuts [0, count) into at most `max_tasks` ranges, and calls `body(begin, end)` on those threads.
template <class Body>
void for_each_range(int64_t count, int64_t max_tasks, const Body& body) {
  if (count < 2 || max_tasks < 2) return body(0, count);
  Executor& threads = intra_op_threads();
  const int64_t tasks = std::min({count, max_tasks, int64_t{threads.concurrency()}});
  threads.parallel_for(static_cast<int>(tasks),
                       [&](int task) { body(count * task / tasks, count * (task + 1) / tasks); });
}

/// Sets the size of this thread's OpenMP teams, and returns the size that they had. Unlike
/// `torch.set_num_threads`, it touches no other thread, library or cache.
int exchange_team_size(int threads);

}  // namespace poolkit::pytorch
