// Running: strides, the check of indices, and threads.

#include <pthread.h>

#include <array>
#include <stdexcept>
#include <thread>

#include "support.h"

namespace poolkit::testing {
namespace {

constexpr const char* kWorthThreads = "avg_pool shape=8,16,96,96 layout=NCHW window=3 strides=1";

poolkit_tensor view_of(const Owned<poolkit_plan>& plan, int32_t input, void* data) {
  poolkit_tensor tensor = POOLKIT_TENSOR_INIT;
  require(input < 0 ? poolkit_plan_get_output(plan.get(), 0, &tensor, nullptr, &error)
                    : poolkit_plan_get_input(plan.get(), input, &tensor, nullptr, &error));
  tensor.data = data;
  return tensor;
}

TEST(Run, StridesCountOnlyWhenTheySaySo) {
  const auto plan = plan_of("max_pool shape=2,4 layout=CW window=2");
  std::array<float, 8> x{1, 2, 3, 4, 5, 6, 7, 8};
  std::array<float, 4> y{};
  poolkit_tensor input = view_of(plan, 0, x.data());
  poolkit_tensor output = view_of(plan, -1, y.data());
  input.strides[0] = 1;
  input.strides[1] = 2;
  require(poolkit_plan_run(plan.get(), &input, 1, &output, 1, nullptr, &error));
  EXPECT_EQ(y, (std::array<float, 4>{2, 4, 6, 8}));

  input.has_strides = 1;
  require(poolkit_plan_describe_outputs(plan.get(), &input, 1, &output, 1, nullptr, &error));
  EXPECT_EQ(output.data, nullptr);
  EXPECT_EQ((std::array{output.strides[0], output.strides[1]}), (std::array<int64_t, 2>{1, 2}));
  output.data = y.data();
  require(poolkit_plan_run(plan.get(), &input, 1, &output, 1, nullptr, &error));
  EXPECT_EQ(y, (std::array<float, 4>{3, 4, 7, 8}));
}

TEST(Run, AGradientTakesIndicesInPlaceOfDataAndChecksThemUnlessToldNotTo) {
  const auto plan = plan_of("max_pool_grad shape=4 layout=W window=2");
  std::array<float, 2> dy{5, 6};
  std::array<int32_t, 2> indices{1, 9};
  std::array<float, 4> dx{};
  std::array inputs{view_of(plan, 0, nullptr), view_of(plan, 1, dy.data()),
                    view_of(plan, 1, indices.data())};
  inputs[2].dtype = POOLKIT_INT32;
  const poolkit_tensor output = view_of(plan, -1, dx.data());
  poolkit_run_options options = POOLKIT_RUN_OPTIONS_INIT;
  ASSERT_EQ(poolkit_plan_run(plan.get(), inputs.data(), 3, &output, 1, &options, &error),
            POOLKIT_INVALID_ARGUMENT);
  EXPECT_EQ(error.value, 9);

  options.flags = POOLKIT_RUN_UNCHECKED;
  require(poolkit_plan_run(plan.get(), inputs.data(), 3, &output, 1, &options, &error));
  EXPECT_EQ(dx, (std::array<float, 4>{0, 5, 0, 0}));
}

TEST(Run, CompactIndicesGoFromAPoolToItsGradient) {
  const std::string window = " shape=4 layout=W window=2 padding=3";
  const auto pool = plan_of("max_pool return_indices=true compact_indices=true" + window);
  std::array<float, 4> x{1, 5, 2, 4};
  std::array<float, 5> y{};
  std::array<uint8_t, 5> taps{};
  const poolkit_tensor input = view_of(pool, 0, x.data());
  std::array outputs{view_of(pool, -1, y.data()), input};
  require(poolkit_plan_get_output(pool.get(), 1, &outputs[1], nullptr, &error));
  ASSERT_EQ(outputs[1].dtype, POOLKIT_UINT8);
  outputs[1].data = taps.data();
  require(poolkit_plan_run(pool.get(), &input, 1, outputs.data(), 2, nullptr, &error));
  EXPECT_EQ(taps, (std::array<uint8_t, 5>{255, 1, 0, 0, 255}));

  const auto gradient = plan_of("max_pool_grad" + window);
  const std::array inputs{view_of(gradient, 0, nullptr), outputs[0], outputs[1]};
  std::array<float, 4> dx{};
  const poolkit_tensor output = view_of(gradient, -1, dx.data());
  require(poolkit_plan_run(gradient.get(), inputs.data(), 3, &output, 1, nullptr, &error));
  EXPECT_EQ(dx, (std::array<float, 4>{1, 5, 0, 4}));
}

class LentThreads : public ::testing::Test {
 protected:
  poolkit_status run_on(decltype(poolkit_executor::parallel_for) loop, int64_t concurrency = 3) {
    const poolkit_executor executor{sizeof(poolkit_executor), &tasks_, loop, concurrency};
    const poolkit_run_options options{sizeof(poolkit_run_options), &executor, nullptr, 0, nullptr};
    return run(plan_, inputs_, outputs_, &options);
  }

  static void on_new_threads(void* tasks, int32_t count, poolkit_task task, void* task_context) {
    *static_cast<int*>(tasks) += count;
    std::vector<std::jthread> threads(count);
    for (int32_t i = 0; i < count; ++i) threads[i] = std::jthread(task, task_context, i);
  }

  Owned<poolkit_plan> plan_ = plan_of(kWorthThreads);
  Arrays inputs_ = inputs_for(plan_, kCpu);
  Arrays outputs_ = outputs_for(plan_, inputs_);
  int tasks_ = 0;
};

TEST_F(LentThreads, DoTheWorkAndGiveTheSameBits) {
  require(run_on(on_new_threads));
  EXPECT_EQ(tasks_, 3);
  const Arrays expected = outputs_for(plan_, inputs_);
  require(run(plan_, inputs_, expected));
  EXPECT_TRUE(outputs_.read(0) == expected.read(0));
}

TEST_F(LentThreads, AreChecked) {
  expect_error(run_on(nullptr), "avg_pool: executor.parallel_for must not be null");
  expect_error(run_on(on_new_threads, 0),
               "avg_pool: executor.concurrency must be from 1 to 2147483647 but is 0");
}

TEST_F(LentThreads, CannotThrowAcrossTheBoundary) {
  const std::string start = "poolkit_plan_run: a C++ exception was thrown: ";
  expect_error(run_on([](void*, int32_t, poolkit_task, void*) { throw std::runtime_error("no"); }),
               start + "no", POOLKIT_EXCEPTION);
  expect_error(run_on([](void*, int32_t, poolkit_task, void*) { throw 1; }),
               start + "of unknown type", POOLKIT_EXCEPTION);

  // However long its text is.
  const auto ramble = [](void*, int32_t, poolkit_task, void*) {
    throw std::runtime_error(std::string(5000, 'a'));
  };
  ASSERT_EQ(run_on(ramble), POOLKIT_EXCEPTION);
  EXPECT_EQ(std::string(error.message).size(), sizeof error.message - 1);
}

TEST_F(LentThreads, MayEndTheCallingThread) {
  bool returned = false;
  std::thread([&] {
    run_on([](void*, int32_t, poolkit_task, void*) { pthread_exit(nullptr); });
    returned = true;
  }).join();
  EXPECT_FALSE(returned);
}

TEST(Run, TheThreadCountCanBeSet) {
  const int32_t before = poolkit_get_num_threads();
  require(poolkit_set_num_threads(before + 2, &error));
  EXPECT_EQ(poolkit_get_num_threads(), before + 2);
  require(poolkit_set_num_threads(before, &error));
}

TEST(Run, ThreadsShareAPlanAndKeepTheirErrorsApart) {
  const auto plan = plan_of("max_pool shape=2,4,6,6 layout=NCHW window=2");
  const Arrays inputs = inputs_for(plan, kCpu);
  const Arrays expected = outputs_for(plan, inputs);
  require(run(plan, inputs, expected));
  const auto work = [&](int32_t bad) {
    for (int round = 0; round < 200; ++round) {
      Arrays outputs = outputs_for(plan, inputs);
      ASSERT_EQ(run(plan, inputs, outputs), POOLKIT_OK);
      ASSERT_TRUE(outputs.read(0) == expected.read(0));
      outputs.tensors[0].shape[0] = bad;
      ASSERT_EQ(run(plan, inputs, outputs), POOLKIT_INVALID_ARGUMENT);
      ASSERT_EQ(error.value, bad);
    }
  };
  const std::array threads{std::jthread(work, 10), std::jthread(work, 11), std::jthread(work, 12)};
}

}  // namespace
}  // namespace poolkit::testing
