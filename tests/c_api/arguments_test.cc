// What only C can get wrong: null pointers, counts, numbers out of range and the sizes of structs.

#include <array>
#include <utility>

#include "support.h"

namespace poolkit::testing {
namespace {

void expect_blame(poolkit_status status, const std::string& argument,
                  poolkit_status expected = POOLKIT_INVALID_ARGUMENT) {
  ASSERT_EQ(status, expected) << argument;
  EXPECT_EQ(error.argument, argument);
}

class Arguments : public ::testing::Test {
 protected:
  poolkit_status run(const poolkit_run_options* options = nullptr) {
    return testing::run(plan_, inputs_, outputs_, options);
  }

  Owned<poolkit_plan> plan_ = plan_of("greater shape=2,3 other_shape=3");
  Arrays inputs_ = inputs_for(plan_, kCpu);
  Arrays outputs_ = outputs_for(plan_, inputs_);
  poolkit_tensor* in_ = inputs_.tensors.data();
  poolkit_tensor* out_ = outputs_.tensors.data();
};

TEST_F(Arguments, NullPointersAreErrors) {
  poolkit_problem* problem = nullptr;
  poolkit_plan* made = nullptr;
  const poolkit_plan* plan = plan_.get();
  poolkit_plan_info info = POOLKIT_PLAN_INFO_INIT;
  expect_blame(poolkit_problem_create(0, 0, nullptr, 1, &problem, &error), "shape");
  expect_blame(poolkit_problem_create(0, 0, nullptr, 0, nullptr, &error), "problem");
  expect_blame(poolkit_problem_parse(nullptr, &problem, &error), "text");
  expect_blame(poolkit_problem_parse("where", nullptr, &error), "problem");
  expect_blame(poolkit_problem_set_int(nullptr, "window", 1, &error), "problem");
  require(poolkit_problem_parse("max_pool", &problem, &error));
  const Owned<poolkit_problem> owned(problem);
  expect_blame(poolkit_problem_set_bool(problem, nullptr, 1, &error), "name");
  expect_blame(poolkit_problem_set_string(problem, "layout", nullptr, &error), "value");
  expect_blame(poolkit_problem_set_ints(problem, "window", nullptr, 1, &error), "values");
  expect_blame(poolkit_problem_set_margins(problem, "padding", nullptr, 1, &error), "values");
  expect_blame(poolkit_plan_create(nullptr, &made, &error), "problem");
  expect_blame(poolkit_plan_create(problem, nullptr, &error), "plan");
  expect_blame(poolkit_plan_parse(nullptr, &made, &error), "text");
  expect_blame(poolkit_plan_get_info(nullptr, &info, &error), "plan");
  expect_blame(poolkit_plan_get_info(plan, nullptr, &error), "info");
  expect_blame(poolkit_plan_get_input(nullptr, 0, in_, nullptr, &error), "plan");
  expect_blame(poolkit_plan_get_output(plan, 0, nullptr, nullptr, &error), "tensor");
  expect_blame(poolkit_plan_describe_outputs(nullptr, in_, 2, out_, 1, nullptr, &error), "plan");
  expect_blame(poolkit_plan_describe_outputs(plan, nullptr, 2, out_, 1, nullptr, &error), "inputs");
  expect_blame(poolkit_plan_describe_outputs(plan, in_, 2, nullptr, 1, nullptr, &error), "outputs");
  expect_blame(poolkit_plan_run(plan, nullptr, 2, out_, 1, nullptr, &error), "inputs");
  expect_blame(poolkit_plan_run(plan, in_, 2, nullptr, 1, nullptr, &error), "outputs");
  expect_blame(poolkit_buffer_create(kCpu, 1, nullptr, &error), "buffer");
  expect_blame(poolkit_copy_bytes(nullptr, kCpu, &info, kCpu, 1, nullptr, &error), "target");
  expect_error(poolkit_plan_run(nullptr, in_, 2, out_, 1, nullptr, &error),
               "poolkit_plan_run: plan must not be null");
  EXPECT_EQ(poolkit_plan_run(nullptr, in_, 2, out_, 1, nullptr, nullptr), POOLKIT_INVALID_ARGUMENT);
  EXPECT_EQ(poolkit_buffer_data(nullptr), nullptr);
  poolkit_buffer_destroy(nullptr);
  poolkit_problem_destroy(nullptr);
  poolkit_plan_destroy(nullptr);
}

TEST_F(Arguments, NumbersOutOfRangeAreErrors) {
  const poolkit_plan* plan = plan_.get();
  poolkit_problem* problem = nullptr;
  for (const int32_t bad : {INT32_MIN, -1, 258, INT32_MAX}) {
    expect_blame(poolkit_problem_create(bad, 0, nullptr, 0, &problem, &error), "op");
    expect_blame(poolkit_problem_create(0, bad, nullptr, 0, &problem, &error), "dtype");
    expect_blame(poolkit_problem_create(0, 0, in_->shape, bad, &problem, &error), "rank");
    expect_blame(poolkit_plan_get_input(plan, bad, in_, nullptr, &error), "index");
    expect_blame(poolkit_plan_run(plan, in_, bad, out_, 1, nullptr, &error), "input_count");
    expect_blame(poolkit_plan_run(plan, in_, 2, out_, bad, nullptr, &error), "output_count");
    expect_blame(poolkit_plan_describe_outputs(plan, in_, 2, out_, bad, nullptr, &error),
                 "output_count");
    EXPECT_EQ(error.value, bad);
    expect_blame(poolkit_check_device({bad, 0}, &error), "device");
    expect_blame(poolkit_synchronize({bad, 0}, nullptr, &error), "device");
    expect_blame(poolkit_order_streams({bad, 0}, nullptr, nullptr, &error), "device");

    const auto spoil = [&](int32_t& field, const char* argument) {
      const int32_t kept = std::exchange(field, bad);
      expect_blame(run(), argument);
      field = kept;
    };
    spoil(in_[1].rank, "inputs[1].rank");
    spoil(out_->dtype, "outputs[0].dtype");
    spoil(in_->device.kind, "a");
    spoil(in_->device.index, "a");
  }
  expect_blame(poolkit_plan_get_output(plan, 1, out_, nullptr, &error), "index");
  expect_error(poolkit_plan_run(plan, in_, 1, out_, 1, nullptr, &error),
               "greater: inputs must be (a, b) but 1 were given");
  expect_blame(poolkit_set_num_threads(0, &error), "thread count");
  poolkit_buffer* buffer = nullptr;
  EXPECT_EQ(poolkit_buffer_create(kCpu, SIZE_MAX, &buffer, &error), POOLKIT_OUT_OF_MEMORY);
  EXPECT_EQ(run(), POOLKIT_OK);
}

TEST_F(Arguments, AFailureNullsTheResultAndASuccessLeavesTheErrorAlone) {
  poolkit_plan* made = plan_.get();
  EXPECT_NE(poolkit_plan_parse("max_pool", &made, &error), POOLKIT_OK);
  EXPECT_EQ(made, nullptr);
  const std::string message = error.message;
  EXPECT_EQ(run(), POOLKIT_OK);
  EXPECT_EQ(error.message, message);
}

TEST_F(Arguments, StructSizesThatNoReleaseHasAreErrors) {
  for (const size_t size : {size_t{0}, size_t{8}, sizeof(poolkit_tensor) + 1, SIZE_MAX - 7}) {
    poolkit_run_options options = POOLKIT_RUN_OPTIONS_INIT;
    poolkit_executor executor = POOLKIT_EXECUTOR_INIT;
    poolkit_plan_info info = POOLKIT_PLAN_INFO_INIT;
    poolkit_tensor tensor = POOLKIT_TENSOR_INIT;
    options.executor = &executor;
    executor.struct_size = info.struct_size = tensor.struct_size = size;
    expect_blame(run(&options), "executor.struct_size");
    options.struct_size = size;
    expect_blame(run(&options), "options.struct_size");
    expect_blame(poolkit_plan_get_info(plan_.get(), &info, &error), "info.struct_size");
    expect_blame(poolkit_plan_describe_outputs(plan_.get(), in_, 2, &tensor, 1, nullptr, &error),
                 "outputs[0].struct_size");
    in_[1].struct_size = size;
    expect_blame(run(), "inputs[1].struct_size");
    in_[1].struct_size = sizeof(poolkit_tensor);
  }
}

TEST_F(Arguments, RunOptionsOfTheFirstReleaseEndBeforeScratch) {
  const poolkit_scratch_allocator unusable = POOLKIT_SCRATCH_ALLOCATOR_INIT;
  poolkit_run_options options = POOLKIT_RUN_OPTIONS_INIT;
  options.scratch = &unusable;
  expect_blame(run(&options), "scratch.allocate");
  options.struct_size = offsetof(poolkit_run_options, scratch);
  EXPECT_EQ(run(&options), POOLKIT_OK);
}

TEST_F(Arguments, StructsOfALaterReleaseWorkUntilTheyUseItsFields) {
  struct Grown {
    poolkit_tensor known;
    int64_t later;
  };
  std::array<Grown, 2> inputs{{{in_[0], 0}, {in_[1], 0}}};
  Grown output{POOLKIT_TENSOR_INIT, -1};
  for (Grown* tensor : {&inputs[0], &inputs[1], &output}) tensor->known.struct_size = sizeof(Grown);
  require(poolkit_plan_describe_outputs(plan_.get(), &inputs[0].known, 2, &output.known, 1, nullptr,
                                        &error));
  EXPECT_EQ(output.known.struct_size, sizeof(Grown));
  EXPECT_EQ(output.later, 0);

  std::array<std::byte, 6> result{};
  output.known.data = result.data();
  const auto run_grown = [&] {
    return poolkit_plan_run(plan_.get(), &inputs[0].known, 2, &output.known, 1, nullptr, &error);
  };
  require(run_grown());
  require(run());
  EXPECT_EQ(Bytes(result.begin(), result.end()), outputs_.read(0));

  inputs[1].later = 1;
  expect_blame(run_grown(), "inputs[1]", POOLKIT_UNSUPPORTED);
  poolkit_run_options options = POOLKIT_RUN_OPTIONS_INIT;
  options.flags = 4;
  expect_blame(run(&options), "options.flags", POOLKIT_UNSUPPORTED);
}

}  // namespace
}  // namespace poolkit::testing
