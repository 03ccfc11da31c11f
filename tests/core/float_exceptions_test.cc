// No call traps, or changes the caller's invalid, overflow and divide-by-zero flags.

#include <cfenv>
#include <cmath>
#include <limits>

#include "core/types.h"
#include "ops/implementation.h"
#include "poolkit/graph_ops.h"
#include "poolkit/ops.h"
#include "support/each_op.h"
#include "support/graphs.h"

namespace poolkit::testing {
namespace {

constexpr int kFlags = FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Calls `call` with traps on, where the processor has them, then with clear flags, then with one
// that is raised. A trap ends the test with SIGFPE.
template <class Call>
void expect_no_exception(const Call& call) {
  std::feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(kFlags);
  const int enabled = fegetexcept();
  call();
  const int still_enabled = fedisableexcept(kFlags);
  EXPECT_EQ(still_enabled, enabled);
  call();
  EXPECT_EQ(std::fetestexcept(kFlags), 0);
  std::feraiseexcept(FE_OVERFLOW);
  call();
  EXPECT_EQ(std::fetestexcept(kFlags), FE_OVERFLOW);
}

class FloatExceptions : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Of, FloatExceptions, ::testing::ValuesIn(problems_of_each_op(2)),
                         name_of_tested_call);

TEST_P(FloatExceptions, StayInsideEveryKernel) {
  ThreadPool pool(3);
  const Op op = SampleCall(GetParam()).plan.problem().op;
  std::vector<std::string_view> kernels = kernel_names(op);
  kernels.emplace_back();
  for (const std::string_view kernel : kernels) {
    SampleCall call(GetParam(), {kernel, small_tile_for(GetParam())});
    for (TestTensor& input : call.inputs) {
      const TensorView view = input.view();
      if (!is_floating(view.dtype)) continue;
      const double largest = largest_finite(view.dtype);
      input = TestTensor(view.dtype, view.shape,
                         {0, 0, 1, 1, kNan, largest, largest, -INFINITY, 2, INFINITY, 0});
    }
    const auto inputs = call.input_views();
    const std::vector<TensorView> outputs(call.blanks.begin(), call.blanks.end());
    for_each_target([&] {
      expect_no_exception([&] {
        const Status status = call.plan.run(inputs, outputs, {.executor = &pool, .check = false});
        // What a kernel can do depends on the width of the target's vectors.
        const bool declines = !kernel.empty() && status.argument() == "kernel";
        EXPECT_TRUE(status.ok() || declines) << status.message();
      });
    });
  }
}

TEST(FloatExceptionsOfOneCall, TheGlobalMaximumOfANanIsNan) {
  const float x[] = {1, 2, static_cast<float>(kNan), 4};
  float y = 0;
  expect_no_exception(
      [&] { y = *global_max_pool({.data = x, .shape = {1, 1, 2, 2}}, {"NCHW"})->data<float>(); });
  EXPECT_TRUE(std::isnan(y));
}

TEST(FloatExceptionsOfOneCall, ANanAsAnOptionIsRefusedQuietly) {
  const float x[] = {1, 2};
  expect_no_exception([&] {
    EXPECT_FALSE(
        lp_pool({.data = x, .shape = {2}}, {.layout = "W", .window = {2}, .p = kNan}).ok());
  });
}

TEST(FloatExceptionsOfGraphs, StayInsideASession) {
  const float values[] = {1, static_cast<float>(kNan), 3, 2, 0, 5};
  const ConstTensorView feed{.data = values, .shape = {6}};
  expect_no_exception([&] {
    Graph graph;
    const Input x = graph.placeholder(DType::float32, {6});
    const Input peaks = where(equal(max_pool(x, {"W", {3}, {1}, Padding::same()}), x));
    const Input folded = cast(graph.constant(feed), DType::int32);
    EXPECT_TRUE(session_of(graph).run({peaks, folded}, {{x, feed}}).ok());
  });
}

}  // namespace
}  // namespace poolkit::testing
