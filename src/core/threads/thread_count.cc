// Reads the thread count from the environment, the affinity mask and the cgroup CPU quota.

#include "core/threads/thread_count.h"

#ifdef __linux__
#include <sched.h>
#endif

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <locale>
#include <new>
#include <sstream>
#include <thread>

#include "core/arithmetic.h"

namespace poolkit {
namespace {

// OpenMP takes a list, such as "4,2", whose first number is that of the outermost level.
std::optional<int> threads_in(const char* variable) {
  const char* text = std::getenv(variable);
  std::istringstream words(text != nullptr ? text : "");
  words.imbue(std::locale::classic());
  int threads = 0;
  char next = ',';
  if (!(words >> threads) || threads < 1) return std::nullopt;
  words >> next;
  return next == ',' ? std::optional(threads) : std::nullopt;
}

int allowed_processors() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

// A group may run for a quota of each period. Version 2 of cgroups has both in one file, and "max"
// for no limit. Version 1 has a file for each, and -1.
std::optional<int> quota_in(const std::string& folder, bool is_version_2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (is_version_2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(
      std::min<int64_t>(ceil_divide(quota, period), std::numeric_limits<int>::max()));
}

}  // namespace

std::optional<int> cpu_quota(const std::string& root) {
  std::optional<int> min_quota;
  // Each line is "number:controllers:group", and that of version 2 lists no controller.
  std::ifstream lines(root + "/proc/self/cgroup");
  for (std::string number, controllers, group; std::getline(lines, number, ':') &&
                                               std::getline(lines, controllers, ':') &&
                                               std::getline(lines, group);) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (is_version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // Every ancestor's limit applies. A container may have its own group mounted as the top one.
    for (size_t end = group.size(); end != std::string::npos;
         end = end == 0 ? std::string::npos : group.rfind('/', end - 1)) {
      const auto quota = quota_in(mount + group.substr(0, end), is_version_2);
      if (quota && (!min_quota || quota < min_quota)) min_quota = quota;
    }
  }
  return min_quota;
}

int default_thread_count() {
  const int processors = allowed_processors();
  try {
    for (const char* variable : {"POOLKIT_NUM_THREADS", "OMP_NUM_THREADS"}) {
      if (const auto threads = threads_in(variable)) return *threads;
    }
    return std::min(processors, cpu_quota().value_or(processors));
  } catch (const std::bad_alloc&) {
    // `get_num_threads` cannot fail, and the count changes no result.
    return processors;
  }
}

}  // namespace poolkit
