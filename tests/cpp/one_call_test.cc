// The one-call functions, on values worked out by hand.

#include <cmath>
#include <limits>

#include "poolkit/ops.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

constexpr DType kFloat = DType::float32;

TEST(OneCall, EveryOp) {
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

TEST(OneCall, AWindowWithNoRealCell) {
  TestTensor x(kFloat, {1}, Values{-4});
  const PoolOptions options{"W", {1}, {1}, Padding::per_axis({{1, 0}})};
  const auto pooled = max_pool_with_indices(x, options);
  EXPECT_EQ(values_of(pooled->values), (Values{-std::numeric_limits<double>::infinity(), -4}));
  EXPECT_EQ(values_of(pooled->indices), (Values{-1, 0}));
  EXPECT_EQ(values_of(*avg_pool(x, options)), (Values{0, -4}));
}

TEST(OneCall, AResultTooLargeForMemoryIsAnError) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "sanitizers end the process instead of failing an allocation";
#endif
  TestTensor x(kFloat, {1, 1}, Values{1});
  const Status status = max_pool(x, {"HW", {1}, {1}, Padding::uniform(1 << 28)}).status();
  EXPECT_EQ(status.code(), StatusCode::out_of_memory);
  EXPECT_EQ(status.message(), "max_pool: out of memory");
}

// Large enough for several bands, none of which holds the cells that its windows' indices name.
TEST(OneCall, AnIndexMayNameAnyCellOfItsPlane) {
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
  for (const double stray : {4.0, -2.0, 0x1p62, -0x1p63}) {
    TestTensor indices(DType::int64, {2, 2}, {0, stray, 1, -1});
    const Status status = max_pool_grad({2, 4}, dy, indices, {"CW", {2}}).status();
    EXPECT_EQ(status.message(),
              "max_pool_grad: indices at [0, 1] must be in the range [-1, 4) but is " +
                  std::to_string(static_cast<int64_t>(stray)));
    EXPECT_EQ(values_of(*max_pool_grad({2, 4}, dy, indices, {"CW", {2}}, {.check = false})),
              (Values{1, 0, 0, 0, 0, 3, 0, 0}));
  }
}

}  // namespace
}  // namespace poolkit::testing
