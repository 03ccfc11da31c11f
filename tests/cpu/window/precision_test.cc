// The rounding of sums, most of them too long for a plain f32 accumulator.

#include <algorithm>
#include <cfenv>

#include "ops/implementation.h"
#include "poolkit/ops.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

// Equal terms round the same way every time, which is the worst case for a running sum.
TEST(LongSums, StayWithinTheirBoundOnEveryKernel) {
  for (const char* text : {
           "avg_pool shape=3000000 layout=W window=3000000",
           "avg_pool shape=1000,1000,3 layout=HWC window=1000",
           "avg_pool shape=1100,1030 layout=HW window=1099,1021 strides=1",
           "avg_pool_grad shape=10000 layout=W window=5000 strides=1 divisor=1",
           "max_pool_grad shape=3,3 layout=HW window=301 strides=1 padding=298",
       }) {
    const Problem problem = problem_of(text);
    const Shape small = Plan::create(problem)->forward_shape();
    const double term = round_to(DType::float32, 0.1);
    TestTensor x(DType::float32, problem.shape, Values{term});
    TestTensor dy(DType::float32, small, Values{term});
    // The largest element of the result: a mean, the element in most windows, or the first element.
    const double terms = problem.op == Op::avg_pool        ? 1
                         : problem.op == Op::avg_pool_grad ? 5000
                                                           : 299 * 299;
    for (const std::string_view kernel : kernel_names(problem.op)) {
      const auto plan = Plan::Implementation::create(problem, {kernel});
      TestTensor out(DType::float32, plan->output_shape());
      std::vector<ConstTensorView> inputs;
      if (problem.op != Op::avg_pool_grad) inputs.push_back(x);
      if (problem.op != Op::avg_pool) inputs.push_back(dy);
      const std::vector<TensorView> outputs{out};
      for_each_target([&] {
        if (plan->kernel() != kernel) return;
        ASSERT_TRUE(plan->run(inputs, outputs).ok());
        const Values values = out.values();
        EXPECT_NEAR(*std::max_element(values.begin(), values.end()), terms * term,
                    1e-5 * terms * term)
            << text << ", " << kernel;
      });
    }
  }
}

TEST(LongSums, AHugeValueTouchesOnlyItsOwnWindows) {
  Values signal(400, 1);
  signal[100] = 1e30;
  const Values y =
      values_of(*avg_pool(TestTensor(DType::float32, {400}, signal), {"W", {41}, {1}}));
  for (size_t i = 0; i < y.size(); ++i) EXPECT_EQ(y[i] == 1, i < 60 || i > 100) << i;
}

TEST(FloatEnvironment, WorkersRoundAsTheCallerDoes) {
  Random random(5);
  TestTensor x(DType::float32, {64, 100, 100},
               random_values(random, DType::float32, 9973, Data::smooth));
  const PoolOptions options{"CHW", {3}, {1}};
  ThreadPool one(1);
  ThreadPool five(5);
  const Values nearest = values_of(*avg_pool(x, options, {&five}));
  std::fesetround(FE_UPWARD);
  const auto alone = avg_pool(x, options, {&one});
  const auto together = avg_pool(x, options, {&five});
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(values_of(*alone) == values_of(*together));
  EXPECT_FALSE(values_of(*alone) == nearest);
  EXPECT_TRUE(values_of(*avg_pool(x, options, {&five})) == nearest);
}

TEST(VastDivisors, AreExactOrRefused) {
  Random random(1);
  const std::string vast =
      " shape=1,1,1,1,1 layout=NCDHW strides=1 padding=same count_include_pad=true "
      "window=2147483647,2147483647,2147483647,2147483647,";
  for (const std::string op : {"avg_pool", "avg_pool_grad"}) {
    check_against_oracle(problem_of(op + vast + "2147483647 dtype=float64"), random);
    check_against_oracle(problem_of(op + vast + "4"), random, {.data = Data::ties});
    expect_refusal(problem_of(op + vast + "5"),
                   "count_include_pad makes a divisor of 1.0633823946472286e+38, which of the "
                   "floating types only float64 holds",
                   StatusCode::unsupported);
  }
}

}  // namespace
}  // namespace poolkit::testing
