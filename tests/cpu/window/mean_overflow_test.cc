// Means that fit their type although their sums do not.

#include <algorithm>
#include <array>
#include <cfenv>
#include <cmath>

#include "poolkit/ops.h"
#include "support/check.h"
#include "support/each_device.h"

namespace poolkit::testing {
namespace {

// What netCDF files hold where there is no measurement.
constexpr double kFillValue = 9.96921e36;

// Together they reach every forward kernel, on the CPU and on CUDA.
constexpr std::array kAverages{
    "avg_pool shape=6,6 layout=HW window=6",
    "avg_pool shape=2,9,21 layout=CHW window=3 strides=1 padding=same",
    "avg_pool shape=2,12,18 layout=CHW window=5 strides=1 padding=2",
    "avg_pool shape=2,11,7,8 layout=NHWC window=3 strides=2 padding=1",
    "avg_pool shape=10,6,8 layout=HWC window=2",
    "avg_pool shape=3,10,14 layout=CHW window=2",
    "avg_pool shape=13,24 layout=HW window=9 strides=1 padding=same",
    "avg_pool shape=5,6,7 layout=DHW window=3,2,4 strides=1,2,1 dilation=1,2,1",
    "avg_pool shape=3,90 layout=CW window=40 strides=7 padding=5",
    "adaptive_avg_pool shape=17,19,3 layout=HWC output_size=2,5",
    "global_avg_pool shape=40,40,3 layout=HWC",
    "global_avg_pool shape=2,70,70 layout=CHW",
};

std::set<std::string_view> check_constant(const Problem& problem, double value,
                                          const Trial& trial) {
  SCOPED_TRACE(to_string(problem));
  std::vector<TestTensor> inputs{{problem.dtype, problem.shape, Values{value}}};
  const Shape shape = Plan::create(problem)->output_shape();
  return run_everywhere(problem, trial, inputs, {{problem.dtype, shape}},
                        [&](std::vector<TestTensor>& results) {
                          EXPECT_EQ(results[0].values(), Values(count_of(shape), value));
                        });
}

class MeanOverflow : public ::testing::TestWithParam<DType> {
 protected:
  static Problem problem_for(const std::string& text) {
    return problem_of(text + " dtype=" + std::string(name_of(GetParam())));
  }
};

INSTANTIATE_TEST_SUITE_P(Of, MeanOverflow,
                         ::testing::Values(DType::float16, DType::bfloat16, DType::float32,
                                           DType::float64),
                         [](const auto& test) { return std::string(name_of(test.param)); });

TEST_P(MeanOverflow, TheMeanOfTheLowestValueIsThatValueOnEveryKernel) {
  std::set<std::string_view> ran;
  for (const char* text : kAverages) {
    const Problem problem = problem_for(text);
    ran.merge(check_constant(problem, -largest_finite(GetParam()), {.only_cpu = true}));
    if (tests_cuda())
      ran.merge(check_constant(problem, -largest_finite(GetParam()), {.only_cuda = true}));
  }
  if (GetParam() != DType::float32) return;
  std::set<std::string_view> kernels{"direct", "rows", "scan", "fold", "pieces"};
  if (tests_cuda())
    kernels.insert({"strips", "sliding_rows", "separable_tiles", "unpadded", "staged", "axiswise"});
  EXPECT_EQ(ran, kernels);
}

TEST_P(MeanOverflow, VastValuesOfBothSignsMatchTheOracle) {
  Random random(1);
  for (const char* text : kAverages) {
    Trial trial = random_trial(random);
    trial.data = Data::vast;
    check_against_oracle(problem_for(text), random, trial);
    check_against_oracle(problem_for(text), random, {.data = Data::vast});
  }
}

TEST_P(MeanOverflow, RegionsOfTheLowestValueStayFinite) {
  const double lowest = -largest_finite(GetParam());
  const Values boxes{0.3, 0.7, 6.1, 5.3, 1.1, 0.2, 7.0, 6.9, 0, 0, 5, 7};
  Values unit_boxes = boxes;
  for (double& coordinate : unit_boxes) coordinate /= 7;
  for (const std::string op :
       {"roi_align aligned=false output_size=5", "crop_and_resize crop_size=11"}) {
    for (const char* layout : {" layout=NHWC", " layout=NCHW"}) {
      const Problem problem = problem_for(op + layout + " shape=1,8,8,8 other_shape=3,4");
      SCOPED_TRACE(to_string(problem));
      std::vector<TestTensor> inputs{
          {problem.dtype, problem.shape, Values{lowest}},
          {DType::float64, {3, 4}, problem.op == Op::roi_align ? boxes : unit_boxes},
          {DType::int64, {3}, Values{0}}};
      const Shape shape = Plan::create(problem)->output_shape();
      run_everywhere(problem, {}, inputs, {{problem.dtype, shape}},
                     [&](std::vector<TestTensor>& results) {
                       for (const double value : results[0].values())
                         ASSERT_NEAR(value / lowest, 1, 1e-6);
                     });
    }
  }
}

TEST(MeanOverflowOfFloat32, TheMeanOfNetCdfsFillValueIsThatValue) {
  check_constant(problem_of(kAverages[0]), round_to(DType::float32, kFillValue), {});
}

// Only one worker meets the overflow, and the large window is redone in pieces.
TEST(MeanOverflowOfFloat32, IsSeenOnEveryThreadAndInWindowsOfAnySize) {
  ThreadPool pool(5);
  constexpr int64_t kLength = 3 << 20;
  std::vector<float> x(kLength, 1);
  std::fill_n(x.end() - 4, 4, 0x1p127F);
  const ConstTensorView view{.data = x.data(), .shape = {kLength}};
  const Values small = values_of(*avg_pool(view, {"W", {4}}, {&pool}));
  EXPECT_EQ(small.back(), 0x1p127);
  EXPECT_EQ(std::ranges::count(small, 1), kLength / 4 - 1);
  EXPECT_EQ(values_of(*global_avg_pool(view, {"W"}, {&pool})),
            Values{round_to(DType::float32, 0x1p129 / kLength)});
}

TEST(MeanOverflowOfFloat32, IsSeenInEveryRoundingMode) {
  const double largest = largest_finite(DType::float32);
  for (const int mode : {FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD}) {
    TestTensor x(DType::float32, {2, 3}, {largest, largest, largest, -largest, -largest, -largest});
    std::fesetround(mode);
    const auto y = avg_pool(x, {"CW", {3}});
    std::fesetround(FE_TONEAREST);
    EXPECT_EQ(values_of(*y), (Values{largest, -largest})) << mode;
  }
}

using MeanOverflowRules = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(On, MeanOverflowRules, OnEachDevice::devices(), OnEachDevice::name);

TEST_P(MeanOverflowRules, OtherWindowsKeepTheirBits) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    const double largest = largest_finite(dtype);
    Random random(2);
    Values x = random_values(random, dtype, 300, Data::smooth);
    x[7] = x[8] = x[9] = dtype == DType::float32 ? 0x1p-149 : 0x1p-1074;
    const PoolOptions options{"W", {3}, {1}};
    Values expected = values_of(*avg_pool(tensor(dtype, {300}, x), options));
    x[297] = x[298] = x[299] = largest;
    Values y = values_of(*avg_pool(tensor(dtype, {300}, x), options));
    EXPECT_EQ(y.back(), largest);
    EXPECT_EQ(y[7], x[7]);
    y.resize(295);
    expected.resize(295);
    EXPECT_EQ(y, expected);
  }
}

TEST_P(MeanOverflowRules, OnlyAResultThatDoesNotFitIsInfinite) {
  for (const DType dtype : {DType::bfloat16, DType::float32, DType::float64}) {
    const double big = largest_finite(dtype);
    const Tensor x =
        tensor(dtype, {12}, {big, big, -big, big, big, 0, big, big, -kInfinity, -big, -big, -big});
    EXPECT_EQ(values_of(*reduce_window(x, {Reducer::sum, {3}, {3}})),
              (Values{big, kInfinity, -kInfinity, -kInfinity}));
    EXPECT_EQ(values_of(*avg_pool(x, {.layout = "W", .window = {3}, .divisor = -2})),
              (Values{-big / 2, -big, kInfinity, kInfinity}));
  }
}

}  // namespace
}  // namespace poolkit::testing
