#include <sched.h>

#include <charconv>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "core/errors.h"
#include "core/fork.h"
#include "core/shape.h"
#include "poolkit/executor.h"

namespace poolkit {
namespace {

int initial_thread_count() {
  if (const char* text = std::getenv("POOLKIT_NUM_THREADS")) {
    const char* end = text + std::strlen(text);
    int threads = 0;
    if (std::from_chars(text, end, threads).ptr == end && threads > 0) return threads;
  }
#ifdef CPU_COUNT
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

// Never destroyed: other threads, and other libraries' destructors, may run ops during exit.
ThreadPool& default_pool() {
  return made_once([] { return ThreadPool(initial_thread_count()); });
}

}  // namespace

Executor& default_executor() { return default_pool(); }

Status set_num_threads(int64_t threads) {
  return guarded("set_num_threads", [&]() -> Status {
    POOLKIT_RETURN_IF_ERROR(check_positive("thread count", {}, threads));
    POOLKIT_RETURN_IF_ERROR(check_limit("thread count", {}, threads));
    default_pool().resize(static_cast<int>(threads));
    return {};
  });
}

int get_num_threads() { return default_pool().concurrency(); }

}  // namespace poolkit
