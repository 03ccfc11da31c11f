#include "poolkit/stats.h"

#include <thread>
#include <vector>

#include "poolkit/ops.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

TEST(Stats, CountsTheAcceptedRunsOfEachOp) {
  TestTensor x(DType::float32, {4}, {1, 2, 3, 4});
  TestTensor empty(DType::float32, {0, 4}, Values{});
  const uint64_t maxima = run_count(Op::max_pool);
  const uint64_t averages = run_count(Op::avg_pool);
  EXPECT_TRUE(max_pool(x, {"W", {2}}).ok());
  EXPECT_TRUE(max_pool(empty, {"NW", {2}}).ok());
  EXPECT_FALSE(max_pool(x, {"W", {0}}).ok());
  const auto plan = Plan::create({Op::max_pool, {4}, DType::float32, PoolOptions{"W", {2}}});
  EXPECT_FALSE(plan->run({x}, {x}).ok());
  EXPECT_EQ(run_count(Op::max_pool), maxima + 2);
  EXPECT_EQ(run_count(Op::avg_pool), averages);
  EXPECT_EQ(run_count(static_cast<Op>(200)), 0);
}

TEST(Stats, LosesNoRunOfAnyThread) {
  TestTensor x(DType::float32, {4}, {1, 2, 3, 4});
  const uint64_t before = run_count(Op::min_pool);
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 500; ++i) EXPECT_TRUE(min_pool(x, {"W", {2}}).ok());
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(run_count(Op::min_pool), before + 2000);
}

}  // namespace
}  // namespace poolkit::testing
