// How many threads the default pool starts with.
#pragma once

#include <optional>
#include <string>

namespace poolkit {

/// `POOLKIT_NUM_THREADS`, else `OMP_NUM_THREADS`, else the processors that the process may run on,
/// within its CPU quota. A variable that holds no positive number counts as not set.
int default_thread_count();

/// The processors' worth of time that the process's control groups allow it, rounded up. `root` is
/// a prefix for the paths /proc and /sys.
std::optional<int> cpu_quota(const std::string& root = "");

}  // namespace poolkit
