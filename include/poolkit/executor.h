// Threads. Results never depend on which executor runs an op, or on its thread count.
#pragma once

#include <atomic>
#include <functional>

#include "poolkit/export.h"
#include "poolkit/status.h"

namespace poolkit {

/// Implement this to lend poolkit your own threads.
class POOLKIT_API Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  /// How many tasks are worth running side by side.
  virtual int concurrency() const = 0;

  /// Calls `task(i)` once for each i in [0, count), in any order and on any threads, and returns
  /// when all have. Tasks do not throw and never wait for one another.
  virtual void parallel_for(int count, const std::function<void(int)>& task) = 0;
};

/// A pool that starts its threads on first need and again after `fork`. The calling thread works
/// too, so calls may be nested or concurrent, and a thread that fails to start costs only speed.
class POOLKIT_API ThreadPool final : public Executor {
 public:
  /// `threads` counts the caller. Less than 1 means 1.
  explicit ThreadPool(int threads);
  ~ThreadPool() override;

  /// Takes effect from the next op on. Safe while other threads use the pool.
  void resize(int threads);

  int concurrency() const override;
  void parallel_for(int count, const std::function<void(int)>& task) override;

 private:
  class Workers;
  Workers* workers();

  std::atomic<int> threads_;
  std::atomic<Workers*> workers_{nullptr};
};

/// The pool that ops use unless given another. It starts with `POOLKIT_NUM_THREADS` threads, else
/// with `OMP_NUM_THREADS`, else with one for each processor that the process may run on, within its
/// container's CPU quota.
POOLKIT_API Executor& default_executor();

/// Sets the thread count of the default executor, which must be positive.
POOLKIT_API Status set_num_threads(int64_t threads);
POOLKIT_API int get_num_threads();

}  // namespace poolkit
