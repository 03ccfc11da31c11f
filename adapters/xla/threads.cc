#include "xla/threads.h"

#include <algorithm>
#include <atomic>
#include <limits>
#include <memory>
#include <new>

namespace poolkit::xla {
namespace {

// The caller is often one of the pool's threads, and all the others may be callers too. So it waits
// only for tasks that have started, and a helper that starts after the call finds none left.
class Job {
 public:
  Job(int count, const std::function<void(int)>& task)
      : count_(count), task_(&task), unfinished_(count) {}

  void work() {
    for (int64_t number = next_++; number < count_; number = next_++) {
      (*task_)(static_cast<int>(number));
      if (--unfinished_ == 0) unfinished_.notify_one();
    }
  }

  void wait() const {
    for (int seen = unfinished_; seen != 0; seen = unfinished_) unfinished_.wait(seen);
  }

 private:
  int count_;
  const std::function<void(int)>* task_;
  std::atomic<int64_t> next_{0};
  std::atomic<int> unfinished_;
};

using Share = std::shared_ptr<Job>;

void help(void* share) {
  const std::unique_ptr<Share> owned(static_cast<Share*>(share));
  (*owned)->work();
}

}  // namespace

int LentThreads::concurrency() const {
  int64_t threads = 1;
  ffi::Query<int64_t*> query{{sizeof(query)}, context_, &threads};
  if (!ffi::succeeded(api_, api_.count_threads(&query))) return 1;
  return static_cast<int>(std::clamp<int64_t>(threads, 1, std::numeric_limits<int>::max()));
}

void LentThreads::parallel_for(int count, const std::function<void(int)>& task) {
  if (count <= 0) return;
  const auto job = std::make_shared<Job>(count, task);
  // Nothing may throw from here on, since helpers hold `task`.
  for (int helpers = std::min(count, concurrency()) - 1; helpers > 0; --helpers) {
    auto* share = new (std::nothrow) Share(job);
    ffi::Schedule arguments{{sizeof(arguments)}, context_, help, share};
    if (share == nullptr || !ffi::succeeded(api_, api_.schedule(&arguments))) {
      delete share;
      break;
    }
  }
  job->work();
  job->wait();
}

}  // namespace poolkit::xla
