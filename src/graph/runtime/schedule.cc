#include "graph/runtime/schedule.h"

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "core/errors.h"
#include "core/float_environment.h"

namespace poolkit::graph {
namespace {

// The earliest step that is ready goes first, which keeps memory near that of one thread's order.
class Schedule {
 public:
  Schedule(const Program& program, Run& run)
      : steps_(program.steps), run_(run), unfinished_(steps_.size()) {
    ready_.reserve(steps_.size());
    for (const Step& step : steps_) {
      if (step.leader_count == 0) ready_.push_back(static_cast<int>(awaited_.size()));
      awaited_.push_back(step.leader_count);
    }
  }

  // It waits only for steps that another thread has begun, so one thread alone gets through.
  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return is_over() || !ready_.empty(); });
      if (is_over()) return;
      std::ranges::pop_heap(ready_, std::greater());
      const Step& step = steps_[ready_.back()];
      ready_.pop_back();
      lock.unlock();
      Status status = run_.perform(step);
      lock.lock();
      if (status.ok()) {
        finish(step);
      } else if (error_.ok()) {
        error_ = std::move(status);
      }
      if (is_over() || ready_.size() > 1) changed_.notify_all();
    }
  }

  Status error() && { return std::move(error_); }

 private:
  bool is_over() const { return unfinished_ == 0 || !error_.ok(); }

  void finish(const Step& step) {
    run_.retire(step);
    --unfinished_;
    for (const int follower : step.followers) {
      if (--awaited_[follower] > 0) continue;
      ready_.push_back(follower);
      std::ranges::push_heap(ready_, std::greater());
    }
  }

  const std::vector<Step>& steps_;
  Run& run_;
  std::mutex mutex_;
  std::condition_variable changed_;
  // A heap, with room for all.
  std::vector<int> ready_;
  std::vector<int> awaited_;
  size_t unfinished_;
  Status error_;
};

}  // namespace

Status perform_all(const Program& program, Run& run, ThreadPool& threads) {
  const int count = std::min(program.width, threads.concurrency());
  if (count == 1) {
    for (const Step& step : program.steps) {
      POOLKIT_RETURN_IF_ERROR(run.perform(step));
      run.retire(step);
    }
    return {};
  }
  Schedule schedule(program, run);
  std::fenv_t environment{};
  std::fegetenv(&environment);
  threads.parallel_for(count, [&](int /*task*/) {
    const BorrowedFloatEnvironment borrowed(environment);
    schedule.work();
  });
  return std::move(schedule).error();
}

}  // namespace poolkit::graph
