// The one-call functions, on values worked out by hand.

#include <array>
#include <limits>

#include "poolkit/ops.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

constexpr DType kFloat = DType::float32;

TEST(OneCall, MaximaAveragesAndRearrangements) {
  TestTensor x(kFloat, {2, 4}, {1, 5, 2, 2, 3, 0, -1, -2});
  TestTensor dy(kFloat, {1, 2}, {8, 4});
  const PoolOptions options{"HW", {2}};
  EXPECT_EQ(values_of(*max_pool(x, options)), (Values{5, 2}));
  EXPECT_EQ(values_of(*avg_pool(x, options)), (Values{2.25, 0.25}));
  const auto pooled = max_pool_with_indices(x, options);
  EXPECT_EQ(values_of(pooled->values), (Values{5, 2}));
  EXPECT_EQ(values_of(pooled->indices), (Values{1, 2}));
  EXPECT_EQ(values_of(*max_pool_grad(x, dy, options)), (Values{0, 8, 4, 0, 0, 0, 0, 0}));
  EXPECT_EQ(values_of(*max_pool_grad({2, 4}, dy, pooled->indices, options)),
            (Values{0, 8, 4, 0, 0, 0, 0, 0}));
  EXPECT_EQ(values_of(*max_pool_grad_grad(x, x, options)), (Values{5, 2}));
  EXPECT_EQ(values_of(*avg_pool_grad({2, 4}, dy, options)), (Values{2, 2, 1, 1, 2, 2, 1, 1}));
  const auto flat = depth_to_space(x, {"CW", 2});
  EXPECT_EQ(values_of(*flat), (Values{1, 3, 5, 0, 2, -1, 2, -2}));
  EXPECT_EQ(values_of(*space_to_depth(*flat, {"CW", 2})), x.values());
}

TEST(OneCall, TheOtherWindowOps) {
  TestTensor x(kFloat, {4}, {3, -4, 0, 2});
  TestTensor dy(kFloat, {2}, {10, 4});
  const PoolOptions pairs{"W", {2}};
  EXPECT_EQ(values_of(*min_pool(x, pairs)), (Values{-4, 0}));
  const auto lowest = min_pool_with_indices(x, pairs);
  EXPECT_EQ(values_of(lowest->indices), (Values{1, 2}));
  EXPECT_EQ(values_of(*min_pool_grad(x, dy, pairs)), (Values{0, 10, 4, 0}));
  EXPECT_EQ(values_of(*min_pool_grad({4}, dy, lowest->indices, pairs)), (Values{0, 10, 4, 0}));
  const PoolOptions squares{.layout = "W", .window = {2}, .p = 2};
  EXPECT_EQ(values_of(*lp_pool(x, squares)), (Values{5, 2}));
  EXPECT_EQ(values_of(*lp_pool_grad(x, dy, squares)), (Values{6, -8, 0, 4}));

  const AdaptiveOptions bins{"W", {3}};
  TestTensor three(kFloat, {3}, {2, 4, 8});
  EXPECT_EQ(values_of(*adaptive_max_pool(x, bins)), (Values{3, 0, 2}));
  const auto binned = adaptive_max_pool_with_indices(x, bins);
  EXPECT_EQ(values_of(binned->indices), (Values{0, 2, 3}));
  EXPECT_EQ(values_of(*adaptive_max_pool_grad(x, three, bins)), (Values{2, 0, 4, 8}));
  EXPECT_EQ(values_of(*adaptive_max_pool_grad({4}, three, binned->indices, bins)),
            (Values{2, 0, 4, 8}));
  EXPECT_EQ(values_of(*adaptive_avg_pool(x, bins)), (Values{-0.5, -2, 1}));
  EXPECT_EQ(values_of(*adaptive_avg_pool_grad({4}, three, bins)), (Values{1, 3, 6, 4}));

  TestTensor one(kFloat, {1}, Values{8});
  EXPECT_EQ(values_of(*global_max_pool(x, {"W"})), Values{3});
  EXPECT_EQ(values_of(*global_max_pool_grad(x, one, {"W"})), (Values{8, 0, 0, 0}));
  EXPECT_EQ(values_of(*global_avg_pool(x, {"W"})), Values{0.25});
  EXPECT_EQ(values_of(*global_avg_pool_grad({4}, one, {"W"})), (Values{2, 2, 2, 2}));

  const ReduceWindowOptions spread{Reducer::sum, {3}, {1}, Padding::per_axis({{-1, 1}}), {2}};
  EXPECT_EQ(values_of(*reduce_window(x, spread)), (Values{-4, -4, 0, 2, 2}));
  EXPECT_EQ(values_of(*select_and_scatter(x, three, {Reducer::min, {2}})), (Values{0, 6, 8, 0}));
}

// A copy of all that these windows span would take terabytes.
TEST(OneCall, ScratchFollowsTheRealElements) {
  constexpr int64_t kFar = INT32_MAX;
  TestTensor number(kFloat, {}, Values{3});
  TestTensor byte(DType::uint8, {}, Values{3});
  const auto repeated = [&](TestTensor& element) {
    return ConstTensorView{element.view().data, element.view().dtype, {1 << 20, kFar + 1}, {0, 0}};
  };
  PoolOptions corners{"HW", {2}, {1}, {}, {(1 << 20) - 1, kFar}};
  EXPECT_EQ(values_of(min_pool_with_indices(repeated(number), corners)->values), Values{3});
  EXPECT_EQ(values_of(max_pool_with_indices(repeated(byte), corners)->indices), Values{0});
  EXPECT_EQ(values_of(*avg_pool(repeated(byte), corners)), Values{3});
  corners.p = 2;
  EXPECT_EQ(values_of(*lp_pool(repeated(number), corners)), Values{6});
}

TEST(OneCall, AnyByteButZeroIsEquallyTrue) {
  const std::array<uint8_t, 3> bytes{0, 1, 2};
  EXPECT_EQ(
      values_of(max_pool_with_indices({bytes.data(), DType::boolean, {3}}, {"W", {3}})->indices),
      Values{1});
}

TEST(OneCall, APlanChecksAndDescribesWithoutRunning) {
  const auto plan =
      Plan::create(problem_of("max_pool shape=2,4 layout=CW window=2 return_indices=1"));
  TestTensor columns(kFloat, {2, 4}, Values{1}, {{1, 0}});
  const std::array<ConstTensorView, 1> right{columns};
  EXPECT_TRUE(plan->check_inputs(right).ok());
  EXPECT_EQ(plan->check_inputs({}).message(), "max_pool: inputs must be (x) but 0 were given");
  const auto outputs = plan->describe_outputs(right);
  ASSERT_EQ(outputs->size(), 2U);
  EXPECT_EQ(outputs->back().dtype, DType::int64);
  EXPECT_EQ(outputs->back().shape, (Shape{2, 2}));
  EXPECT_EQ(outputs->back().strides, (Strides{1, 2}));
}

TEST(OneCall, EmptyBatchesAndErrorsLeaveTheNextCallAlone) {
  const PoolOptions same{"NHWC", {2}, {1}, Padding::same()};
  EXPECT_EQ(max_pool({nullptr, kFloat, {0, 4, 4, 1}}, same)->shape(), (Shape{0, 4, 4, 1}));
  const auto flat = depth_to_space({nullptr, kFloat, {0, 2, 3, 12}}, {"NHWC", 2});
  EXPECT_EQ(flat->shape(), (Shape{0, 4, 6, 3}));
  EXPECT_EQ(space_to_depth(*flat, {"NHWC", 2})->shape(), (Shape{0, 2, 3, 12}));

  TestTensor one(kFloat, {1, 1, 1, 1}, Values{3});
  const Shape zeros{1, 0, 0, 0};
  EXPECT_EQ(avg_pool_grad(zeros, one, {"NCHW", zeros, zeros, Padding::same()}).status().message(),
            "avg_pool_grad: window for dimension 1 must be positive but is 0");
  EXPECT_EQ(values_of(*max_pool(one, same)), Values{3});
}

TEST(OneCall, ResultsKeepTheMemoryOrder) {
  TestTensor x(kFloat, {2, 3, 4, 6}, Values{1}, {{0, 2, 3, 1}});
  EXPECT_EQ(max_pool(x, {"NCHW", {2}})->strides(), (Strides{18, 1, 9, 3}));
}

TEST(OneCall, AWindowWithNoRealElement) {
  TestTensor x(kFloat, {1}, Values{-4});
  const PoolOptions options{"W", {1}, {1}, Padding::per_axis({{1, 0}})};
  const auto pooled = max_pool_with_indices(x, options);
  EXPECT_EQ(values_of(pooled->values), (Values{-std::numeric_limits<double>::infinity(), -4}));
  EXPECT_EQ(values_of(pooled->indices), (Values{-1, 0}));
  EXPECT_EQ(values_of(*avg_pool(x, options)), (Values{0, -4}));
}

TEST(OneCall, AResultTooLargeForMemoryIsAnError) {
  TestTensor x(kFloat, {1, 1}, Values{1});
  const Status status = max_pool(x, {"HW", {1}, {1}, Padding::uniform(1 << 28)}).status();
  EXPECT_EQ(status.code(), StatusCode::out_of_memory);
  EXPECT_EQ(status.message(), "max_pool: out of memory");
}

// Large enough for several bands, none of which holds the elements that its windows' indices name.
TEST(OneCall, AnIndexMayNameAnyElementOfItsPlane) {
  Random random(3);
  for (const DType dtype : {kFloat, DType::bfloat16}) {
    for (const std::vector<int>& order : {std::vector{0, 1, 2}, {1, 2, 0}, {2, 0, 1}}) {
      constexpr int64_t kPlane = int64_t{200} * 300;
      Values indices(2 * kPlane / 4);
      Values expected(2 * kPlane);
      for (int64_t i = 0; i < std::ssize(indices); ++i) {
        const int64_t index = draw(random, -1, kPlane - 1);
        indices[i] = static_cast<double>(index);
        if (index >= 0) expected[i / (kPlane / 4) * kPlane + index] += 1;
      }
      TestTensor dy(dtype, {2, 100, 150}, Values{1}, {order});
      TestTensor where(DType::int32, {2, 100, 150}, indices);
      EXPECT_EQ(values_of(*max_pool_grad({2, 200, 300}, dy, where, {"CHW", {2}})), expected);
    }
  }
}

TEST(OneCall, AnIndexOutOfRangeIsReportedOrSkipped) {
  TestTensor dy(kFloat, {2, 2}, {1, 2, 3, 4});
  for (const double bad : {4.0, -2.0, 0x1p62, -0x1p63}) {
    TestTensor indices(DType::int64, {2, 2}, {0, bad, 1, -1});
    const Status status = max_pool_grad({2, 4}, dy, indices, {"CW", {2}}).status();
    EXPECT_EQ(status.message(),
              "max_pool_grad: indices at [0, 1] must be in the range [-1, 4) but is " +
                  std::to_string(static_cast<int64_t>(bad)));
    EXPECT_EQ(values_of(*max_pool_grad({2, 4}, dy, indices, {"CW", {2}}, {.check = false})),
              (Values{1, 0, 0, 0, 0, 3, 0, 0}));
  }
}

}  // namespace
}  // namespace poolkit::testing
