// Plans, graphs and sessions that threads share, and that a fork copies in the midst of their work.
// The `tsan` preset runs these under ThreadSanitizer.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <latch>
#include <thread>

#include "poolkit/executor.h"
#include "support/each_op.h"
#include "support/graphs.h"

namespace poolkit::testing {
namespace {

void on_threads(int count, const std::function<void(int)>& body) {
  std::latch ready(count);
  std::deque<std::jthread> threads;
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      ready.arrive_and_wait();
      body(i);
    });
  }
}

std::deque<SampleCall> threaded_calls() {
  std::deque<SampleCall> calls;
  for (const std::string& text : problems_of_each_op(2)) {
    calls.emplace_back(text, Override{.tile_extent = small_tile_for(text)});
  }
  return calls;
}

class SharedGraph {
 public:
  // Adds nodes, compiles for a batch size that the small cache has dropped, and runs.
  bool works(int64_t batch) const {
    const Input wide = max_pool(x_, {"NW", {2}});
    const Input low = min_pool(with_late_extent(x_), {"NW", {2}});
    const auto results = try_run(session_, {concat({wide, low}, 1)}, {{x_, {{batch, 2}, {1, 5}}}});
    if (!results.ok() || !graph_.find(wide->name()).ok()) return false;
    return results->front().values.back() == 1 && results->front().values.front() == 5;
  }

  // Spends most of its time under the locks.
  bool is_there() const {
    return graph_.find("x").ok() && session_.statistics().cached_programs <= 2;
  }

 private:
  Graph graph_;
  Input x_ = graph_.placeholder(DType::float32, {kAny, 2}, {.name = "x"});
  Session session_ =
      session_of(graph_, {.inter_op_threads = 2, .intra_op_threads = 2, .cache_size = 2});
};

TEST(Concurrency, OnePlanOfEachOpServesManyThreadsWhileThePoolIsResized) {
  const int usual = get_num_threads();
  for (SampleCall& call : threaded_calls()) {
    on_threads(4, [&](int thread) {
      for (int round = 1; round <= 3; ++round) {
        EXPECT_TRUE(set_num_threads(round + thread).ok());
        EXPECT_TRUE(call.repeats()) << to_string(call.plan.problem());
      }
    });
  }
  EXPECT_TRUE(set_num_threads(usual).ok());
}

TEST(Concurrency, TheFirstCallsOfAProcessMayComeAtOnce) {
  const std::vector<std::string> problems = problems_of_each_op(2);
  on_threads(4, [&](int /*thread*/) {
    for (const std::string& text : problems) EXPECT_TRUE(SampleCall(text).repeats()) << text;
  });
}

TEST(Concurrency, ThreadsMayBuildAGraphWhileTheyRunIt) {
  const SharedGraph shared;
  on_threads(4, [&](int thread) {
    for (int round = 1; round <= 40; ++round)
      EXPECT_TRUE(shared.works(round + thread) && shared.is_there());
  });
}

// Forks again and again while other threads repeat `busy`. Each child must get through `job`.
void check_forks(const std::function<void(int thread)>& busy, const std::function<bool()>& job) {
#if defined(POOLKIT_TEST_SANITIZED) || defined(POOLKIT_TEST_UNDER_QEMU)
  GTEST_SKIP() << "the sanitizers and qemu do not themselves survive a fork with threads";
#endif
  std::atomic<bool> is_over = false;
  on_threads(3, [&](int thread) {
    while (thread > 0 && !is_over) busy(thread);
    for (int round = 0; round < 30 && !is_over; ++round) {
      const pid_t child = fork();
      if (child == 0) {
        alarm(60);
        _exit(job() ? 0 : 1);
      }
      int status = -1;
      waitpid(child, &status, 0);
      EXPECT_EQ(status, 0) << "in child " << round;
      is_over = status != 0;
    }
    is_over = true;
  });
}

TEST(Fork, AChildHasThreadsOfItsOwn) {
  ThreadPool pool(3);
  check_forks([&](int /*thread*/) { pool.parallel_for(3, [](int) {}); },
              [&] {
                std::latch all(3);
                pool.parallel_for(3, [&](int) { all.arrive_and_wait(); });
                return true;
              });
}

TEST(Fork, AChildRunsThePlansThatItsParentWasRunning) {
  std::deque<SampleCall> calls = threaded_calls();
  const auto job = [&] {
    return std::ranges::all_of(calls, [](SampleCall& call) { return call.repeats(); });
  };
  check_forks([&](int /*thread*/) { EXPECT_TRUE(job()); }, job);
}

TEST(Fork, AChildBuildsAndRunsTheGraphThatItsParentWasUsing) {
  const SharedGraph shared;
  check_forks([&](int thread) { EXPECT_TRUE(thread == 1 ? shared.works(3) : shared.is_there()); },
              [&] { return shared.works(3) && shared.works(4) && shared.is_there(); });
}

}  // namespace
}  // namespace poolkit::testing
