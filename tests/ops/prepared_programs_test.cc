// The programs that a plan keeps, by strides. tests/memory checks that each family uses them.

#include "ops/prepared_programs.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <new>
#include <thread>

#include "support/check.h"
#include "support/each_op.h"

namespace poolkit::testing {
namespace {

class KeptPrograms : public ::testing::Test {
 protected:
  using Programs = PreparedPrograms<int, int>;
  static constexpr int kCapacity = Programs::kCapacity;

  std::shared_ptr<const int> get(int key) {
    return programs.find_or_prepare(key, [&] {
      ++preparations;
      return -key;
    });
  }

  Programs programs;
  std::atomic<int> preparations = 0;
};

TEST_F(KeptPrograms, ArePreparedOnceAndTheLeastRecentGoes) {
  const auto first = get(1);
  for (int round = 0; round < 2; ++round) {
    for (int key = kCapacity; key >= 1; --key) EXPECT_EQ(*get(key), -key);
  }
  EXPECT_EQ(preparations, kCapacity);
  get(100);
  for (int key = 1; key < kCapacity; ++key) get(key);
  EXPECT_EQ(preparations, kCapacity + 1);
  get(kCapacity);
  EXPECT_EQ(preparations, kCapacity + 2);

  for (int key = 200; key < 200 + kCapacity; ++key) get(key);
  EXPECT_EQ(first.use_count(), 1);
  EXPECT_EQ(*first, -1);
}

TEST_F(KeptPrograms, SurviveAFailedPreparation) {
  for (int key = 0; key < kCapacity; ++key) get(key);
  EXPECT_THROW(programs.find_or_prepare(100, []() -> int { throw std::bad_alloc(); }),
               std::bad_alloc);
  for (int key = 0; key < kCapacity; ++key) get(key);
  EXPECT_EQ(preparations, kCapacity);
  EXPECT_EQ(*get(100), -100);
}

// A lock that was held while preparing would stop both the fork and the inner call.
TEST_F(KeptPrograms, HoldNoLockWhilePreparingAndKeepTheFirstToFinish) {
  const auto program = programs.find_or_prepare(7, [&] {
    const pid_t child = fork();
    if (child == 0) _exit(*get(8) == -8 ? 0 : 1);
    int status = -1;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
    get(7);
    return 0;
  });
  EXPECT_EQ(*program, -7);
}

TEST(PlanStrides, ThreadsShareAPlanOverMoreLayoutsThanItKeeps) {
  const std::vector<std::vector<int>> orders{{0, 1, 2, 3}, {0, 3, 1, 2}, {3, 2, 1, 0},
                                             {1, 0, 2, 3}, {2, 3, 0, 1}, {0, 1, 3, 2}};
  for (const std::string text :
       {"max_pool shape=2,6,6,4 layout=NHWC window=3 strides=2",
        "max_pool_grad shape=2,6,6,4 layout=NHWC window=3 strides=2 indices",
        "depth_to_space shape=2,6,6,4 layout=NHWC block=2",
        "greater shape=2,6,6,4 other_shape=2,1,6,4"}) {
    const SampleCall call(text);
    const auto work = [&](uint64_t seed) {
      Random random(seed);
      const auto arranged = [&](TestTensor tensor, const Values& values) {
        const TensorView view = tensor.view();
        return TestTensor(view.dtype, view.shape, values, {orders[draw(random, 0, 5)]});
      };
      for (int i = 0; i < 40; ++i) {
        std::vector<TestTensor> inputs;
        inputs.reserve(call.inputs.size());
        for (const TestTensor& input : call.inputs)
          inputs.push_back(arranged(input, input.values()));
        TestTensor output = arranged(call.blanks[0], {1});
        const std::vector<ConstTensorView> views(inputs.begin(), inputs.end());
        const TensorView target = output.view();
        ASSERT_TRUE(call.plan.run(views, {&target, 1}).ok()) << text;
        ASSERT_EQ(output.values(), call.expected[0].values()) << text;
      }
    };
    const std::jthread other(work, 1);
    work(2);
  }
}

}  // namespace
}  // namespace poolkit::testing
