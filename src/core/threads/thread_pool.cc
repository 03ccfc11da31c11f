// The thread pool, and the default executor, which is one such pool.
//
// oneTBB would not do. With 2021.8, a forked child that reuses the arena can hang, and
// ThreadSanitizer reports races in loops that have none.

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <new>
#include <thread>
#include <vector>

#include "core/errors.h"
#include "core/fork.h"
#include "core/shape.h"
#include "core/threads/interrupt.h"
#include "core/threads/thread_count.h"
#include "poolkit/executor.h"

namespace poolkit {
namespace {

// Waking a sleeping thread takes as long as a small op, so a thread spins briefly first.
template <class Condition>
void poll_briefly(Condition ready) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(50);
  while (!ready() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

// One call of `parallel_for`. The jobs in progress form a list, from the newest.
struct Job {
  const std::function<void(int)>& task;
  int count;
  int open_slots;  // How many more workers may join.
  std::atomic<int64_t> next{0};
  std::atomic<int> active_workers{0};
  Job* older = nullptr;

  void work() {
    for (int64_t i = next++; i < count; i = next++) task(static_cast<int>(i));
  }
};

// Never destroyed: other threads, and other libraries' destructors, may run ops during exit.
ThreadPool& default_pool() {
  return made_once([] { return ThreadPool(default_thread_count()); });
}

}  // namespace

// The threads of one process. A forked child abandons its parent's, whose threads it lacks and
// whose mutex may be locked for ever.
class ThreadPool::Workers {
 public:
  ~Workers() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    posted_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  bool inherited() const { return fork_depth_ != fork_depth(); }

  void run(Job& job) {
    const int wanted = job.open_slots;
    {
      const std::lock_guard lock(mutex_);
      start_threads(wanted);
      job.older = newest_;
      newest_ = &job;
      ++posts_;
    }
    for (int i = 0; i < wanted; ++i) posted_.notify_one();
    job.work();

    poll_briefly([&] { return job.active_workers == 0; });
    std::unique_lock lock(mutex_);
    Job** link = &newest_;
    while (*link != &job) link = &(*link)->older;
    *link = job.older;
    if (job.active_workers == 0) return;
    Interrupt::wait(finished_, lock, [&] { return job.active_workers == 0; });
  }

 private:
  void start_threads(int count) {
    try {
      while (std::ssize(threads_) < count) threads_.emplace_back([this] { worker_loop(); });
    } catch (const std::exception&) {
      // Out of threads or memory: those that exist, and the caller, do all the tasks.
      return;
    }
  }

  Job* open_job() const {
    Job* job = newest_;
    while (job != nullptr && (job->open_slots == 0 || job->next >= job->count)) job = job->older;
    return job;
  }

  void worker_loop() {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      if (Job* job = open_job()) {
        --job->open_slots;
        ++job->active_workers;
        lock.unlock();
        job->work();
        lock.lock();
        if (--job->active_workers == 0) finished_.notify_all();
        continue;
      }
      const unsigned seen = posts_;
      lock.unlock();
      poll_briefly([&] { return posts_ != seen; });
      lock.lock();
      posted_.wait(lock, [&] { return stopping_ || posts_ != seen; });
    }
  }

  const unsigned fork_depth_ = fork_depth();
  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable finished_;
  std::vector<std::thread> threads_;
  Job* newest_ = nullptr;
  std::atomic<unsigned> posts_{0};
  bool stopping_ = false;
};

ThreadPool::ThreadPool(int threads) : threads_(std::max(threads, 1)) {}

ThreadPool::~ThreadPool() {
  const Workers* workers = workers_;
  if (workers != nullptr && !workers->inherited()) delete workers;
}

void ThreadPool::resize(int threads) { threads_ = std::max(threads, 1); }

int ThreadPool::concurrency() const { return threads_; }

ThreadPool::Workers* ThreadPool::workers() {
  Workers* current = workers_;
  if (current != nullptr && !current->inherited()) return current;
  auto* fresh = new (std::nothrow) Workers;
  if (fresh == nullptr || workers_.compare_exchange_strong(current, fresh)) return fresh;
  delete fresh;
  return current;
}

void ThreadPool::parallel_for(int count, const std::function<void(int)>& task) {
  if (count <= 0) return;
  Job job{task, count, std::min<int>(count, threads_) - 1};
  if (Workers* team = job.open_slots > 0 ? workers() : nullptr) {
    team->run(job);
  } else {
    job.work();
  }
}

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
