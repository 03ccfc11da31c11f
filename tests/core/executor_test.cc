// The thread pool, and when an op uses the executor that it is given.

#include "poolkit/executor.h"

#include <algorithm>
#include <atomic>
#include <latch>
#include <thread>

#include "poolkit/ops.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

// Returns only if `threads` tasks really run at the same time.
void meet(ThreadPool& pool, int threads) {
  std::latch all(threads);
  pool.parallel_for(threads, [&](int) { all.arrive_and_wait(); });
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (const int threads : {-1, 1, 2, 5}) {
    ThreadPool pool(threads);
    for (const int count : {0, 1, 2, 100}) {
      std::vector<int> runs(count);
      pool.parallel_for(count, [&](int task) { ++runs[task]; });
      EXPECT_EQ(runs, std::vector<int>(count, 1));
    }
  }
}

TEST(ThreadPool, HonoursMoreThreadsThanProcessorsAndFewerAgain) {
  ThreadPool pool(40);
  meet(pool, 40);
  pool.resize(2);
  std::vector<std::thread::id> runners(500);
  pool.parallel_for(500, [&](int task) {
    runners[task] = std::this_thread::get_id();
    std::this_thread::yield();
  });
  EXPECT_LE(std::set(runners.begin(), runners.end()).size(), 2U);
}

TEST(ThreadPool, AllowsNestedAndConcurrentCalls) {
  ThreadPool pool(3);
  std::atomic<int> total = 0;
  std::vector<std::thread> callers(4);
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      for (int round = 0; round < 100; ++round) {
        pool.parallel_for(4, [&](int) { pool.parallel_for(5, [&](int) { ++total; }); });
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(total, 4 * 100 * 4 * 5);
}

class CountingExecutor final : public Executor {
 public:
  int concurrency() const override { return 3; }
  void parallel_for(int count, const std::function<void(int)>& task) override {
    tasks += count;
    while (count-- > 0) task(count);
  }

  int tasks = 0;
};

TEST(Executor, IsLentLargeWorkEvenWithOnePlaneButNotSmall) {
  for (const int64_t side : {8, 1024}) {
    TestTensor x(DType::float32, {1, side, side}, Values{1, 2, 3});
    const PoolOptions options{"CHW", {3}, {1}, Padding::same()};
    CountingExecutor host;
    const RunOptions run{&host};
    EXPECT_TRUE(values_of(*max_pool(x, options, run)) == values_of(*max_pool(x, options)));
    EXPECT_TRUE(max_pool_grad(x, x, options, run).ok());
    EXPECT_TRUE(avg_pool_grad({1, side, side}, x, options, run).ok());
    EXPECT_TRUE(space_to_depth(x, {"CHW", 2}, run).ok());
    // The gradient of the maximum lends two rounds: one to find indices, and one to use them.
    EXPECT_EQ(host.tasks, side == 8 ? 0 : 5 * 3);
  }
}

}  // namespace
}  // namespace poolkit::testing
