#include "core/errors.h"
#include "core/fork.h"
#include "core/shape.h"
#include "core/threads/thread_count.h"
#include "poolkit/executor.h"

namespace poolkit {
namespace {

// Never destroyed: other threads, and other libraries' destructors, may run ops during exit.
ThreadPool& default_pool() {
  return made_once([] { return ThreadPool(default_thread_count()); });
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
