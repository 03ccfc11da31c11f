// Every op and CPU kernel when memory runs out.

#include "poolkit/ops.h"
#include "ops/implementation.h"
#include "poolkit/executor.h"
#include "starvation.h"
#include "support/each_op.h"

namespace poolkit::testing {
namespace {

bool ran_out(const Status& status) {
  if (status.ok()) return false;
  EXPECT_EQ(status.code(), StatusCode::out_of_memory) << status.message();
  return true;
}

// The pool is new, so that starting its threads can fail too.
void check(const std::string& text, const Override& override) {
  SCOPED_TRACE(text + ", kernel " + std::string(override.kernel));
  SampleCall call(text, override);
  const std::vector<ConstTensorView> inputs = call.input_views();
  std::vector<TestTensor> outputs = call.blanks;
  const std::vector<TensorView> views(outputs.begin(), outputs.end());
  const auto forced = Plan::Implementation::create(call.plan.problem(), override);
  if (forced->run(inputs, views).argument() == "kernel") return;
  fail_each_allocation([&] {
    ThreadPool pool(3);
    const auto plan =
        starved([&] { return Plan::Implementation::create(call.plan.problem(), override); });
    if (ran_out(plan.status())) return true;
    for (size_t i = 0; i < outputs.size(); ++i)
      std::ranges::copy(call.blanks[i].bytes(), outputs[i].bytes().begin());
    const Status status = starved([&] { return plan->run(inputs, views, {&pool}); });
    if (ran_out(status)) {
      EXPECT_EQ(status.op(), name_of(plan->problem().op));
      EXPECT_TRUE(plan->run(inputs, views, {&pool}).ok());
    }
    EXPECT_TRUE(call.are_expected(outputs));
    return !status.ok();
  });
}

std::vector<std::string> calls() {
  std::vector<std::string> all = problems_of_each_op(2);
  const std::string pool = " shape=2,6,6,4 layout=NHWC window=3 strides=1 padding=same";
  const std::string boxes = " shape=2,4,6,6 layout=NCHW other_shape=3,4 ";
  all.insert(
      all.end(),
      {"max_pool dtype=int64 return_indices=true" + pool, "avg_pool dtype=int64" + pool,
       "min_pool return_indices=true compact_indices=true" + pool, "avg_pool dtype=uint8" + pool,
       "min_pool_grad dtype=int16" + pool, "max_pool_grad dtype=bfloat16" + pool,
       "avg_pool_grad dtype=float16" + pool, "avg_pool shape=1,300,3 layout=NWC window=100",
       "max_pool shape=20,20 layout=HW window=3",
       "depth_to_space shape=1,9,2,2,4 layout=NCHW_VECT_C block=3 mode=CRD",
       "roi_align output_size=2 aligned=true mode=max" + boxes,
       "roi_align_grad output_size=2 aligned=true mode=onnx_max" + boxes,
       "crop_and_resize dtype=uint8 crop_size=3" + boxes,
       "window_filter shape=9,9 reducer=max footprint=3x3:010111010 missing=0",
       "window_filter shape=9,9 reducer=min window=3 border=ignore",
       "window_filter shape=9,9 dtype=uint8 reducer=rank rank=3 window=9",
       "window_filter shape=9,9 dtype=uint16 reducer=mean window=3 result_dtype=uint16"});
  return all;
}

class OutOfMemoryInOps : public ::testing::TestWithParam<std::string> {};

TEST_P(OutOfMemoryInOps, IsAnErrorThatLeavesNothingBehind) {
  const std::string& text = GetParam();
  check(text, {});
  for (const std::string_view kernel : kernel_names(*parse_op(text.substr(0, text.find(' '))))) {
    if (!HasFailure()) check(text, {kernel, small_tile_for(text)});
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, OutOfMemoryInOps, ::testing::ValuesIn(calls()), name_of_tested_call);

// Preparing a program allocates, so a run that allocates no more than later ones prepared nothing.
TEST(Allocations, ShowThatAPlanPreparesEachLayoutOnce) {
  for (const std::string text :
       {"max_pool shape=2,4,6,6 layout=NCHW window=3",
        "max_pool_grad shape=2,4,6,6 layout=NCHW window=3 indices",
        "depth_to_space shape=2,8,6,6 layout=NCHW block=2", "equal shape=2,4,6,6 other_shape=6"}) {
    SCOPED_TRACE(text);
    SampleCall call(text);
    const std::vector<ConstTensorView> inputs = call.input_views();
    const TensorView row_major = call.blanks[0].view();
    TestTensor other(row_major.dtype, row_major.shape, Arrangement{{0, 2, 3, 1}});
    const TensorView channels_last = other.view();
    ThreadPool one_thread(1);
    const auto allocations = [&](const Plan& plan, const TensorView& output) {
      return count_allocations(
          [&] { EXPECT_TRUE(plan.run(inputs, {&output, 1}, {&one_thread}).ok()); });
    };
    // Another plan makes whatever a thread allocates only once.
    allocations(call.plan, channels_last);

    const Plan plan = Plan::create(call.plan.problem()).value();
    const int64_t first_channels_last = allocations(plan, channels_last);
    const int64_t first_row_major = allocations(plan, row_major);
    EXPECT_LT(allocations(plan, channels_last), first_channels_last);
    EXPECT_LT(allocations(plan, row_major), first_row_major);
  }
}

TEST(OutOfMemory, LeavesAKernelUnknownOnlyForThatCall) {
  const Problem problem{Op::max_pool, {4}, DType::float32, PoolOptions{"W", {2}}};
  const std::string_view expected = Plan::create(problem)->kernel();
  fail_each_allocation([&] {
    const Plan plan = Plan::create(problem).value();
    const std::string_view name = starved([&] { return plan.kernel(); });
    EXPECT_EQ(plan.kernel(), expected);
    return name == "unknown";
  });
}

TEST(OutOfMemory, IsAnErrorInOneCallFunctionsAndParsers) {
  TestTensor tensor(DType::float32, {4}, Values{1, 3, 2, 0});
  const ConstTensorView x = tensor;
  const PoolOptions options{"W", {2}};
  const Shape square{2, 2};
  const Problem defaults;
  fail_each_allocation([&] {
    const auto pooled = starved([&] { return max_pool_with_indices(x, options); });
    if (ran_out(pooled.status())) return true;
    EXPECT_EQ(values_of(pooled->indices), (Values{1, 2}));
    auto copy = starved([&] { return Tensor::copy_of(x, Device::cpu()); });
    if (ran_out(copy.status())) return true;
    return ran_out(starved([&] { return std::move(*copy).reshaped(square).status(); })) ||
           ran_out(starved([&] { return equal(x, x).status(); })) ||
           ran_out(starved([&] { return parse_problem("gather shape=4", defaults).status(); })) ||
           ran_out(starved([] { return parse_padding_mode("same").status(); }));
  });
}

}  // namespace
}  // namespace poolkit::testing
