// Running a program's independent steps on several threads.

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "core/errors.h"
#include "core/float_environment.h"
#include "core/threads/interrupt.h"
#include "graph/runtime/run.h"

namespace poolkit::graph {
namespace {

// The earliest ready step runs first, which keeps peak memory near that of a run on one thread.
class Schedule {
 public:
  Schedule(const Program& program, Run& run)
      : steps_(program.steps), run_(run), unfinished_(steps_.size()) {
    ready_.reserve(steps_.size());
    for (const Step& step : steps_) {
      if (step.producer_count == 0) ready_.push_back(static_cast<int>(missing_inputs_.size()));
      missing_inputs_.push_back(step.producer_count);
    }
  }

  // It waits only for steps that another thread has begun, so it also finishes if it runs alone.
  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      if (!can_go_on()) Interrupt::wait(changed_, lock, [&] { return can_go_on(); });
      if (is_over()) return;
      std::ranges::pop_heap(ready_, std::greater());
      const Step& step = steps_[ready_.back()];
      ready_.pop_back();
      lock.unlock();
      Status status = run_.execute(step);
      lock.lock();
      if (status.ok()) {
        finish(step);
      } else if (error_.ok()) {
        error_ = std::move(status);
        // The error may be a Ctrl-C that reached a user's node, and other steps may have far to go.
        Interrupt::request_stop();
      }
      if (is_over() || ready_.size() > 1) changed_.notify_all();
    }
  }

  Status error() && { return std::move(error_); }

 private:
  bool is_over() const { return unfinished_ == 0 || !error_.ok(); }
  bool can_go_on() const { return is_over() || !ready_.empty(); }

  void finish(const Step& step) {
    run_.release_buffers(step);
    --unfinished_;
    for (const int consumer : step.consumers) {
      if (--missing_inputs_[consumer] > 0) continue;
      ready_.push_back(consumer);
      std::ranges::push_heap(ready_, std::greater());
    }
  }

  const std::vector<Step>& steps_;
  Run& run_;
  std::mutex mutex_;
  std::condition_variable changed_;
  // A min-heap, reserved for all steps so that finishing one never allocates.
  std::vector<int> ready_;
  // For each step, how many of its inputs are not ready.
  std::vector<int> missing_inputs_;
  size_t unfinished_;
  Status error_;
};

}  // namespace

Status execute_all(const Program& program, Run& run, ThreadPool& threads) {
  const int count = std::min(program.width, threads.concurrency());
  if (count == 1) {
    for (const Step& step : program.steps) {
      POOLKIT_RETURN_IF_ERROR(run.execute(step));
      run.release_buffers(step);
    }
    return {};
  }
  Schedule schedule(program, run);
  std::fenv_t environment{};
  std::fegetenv(&environment);
  Interrupt* interrupt = current_interrupt();
  threads.parallel_for(count, [&](int /*task*/) {
    const BorrowedFloatEnvironment borrowed(environment);
    const BorrowedInterrupt watched(interrupt);
    schedule.work();
  });
  return std::move(schedule).error();
}

}  // namespace poolkit::graph
