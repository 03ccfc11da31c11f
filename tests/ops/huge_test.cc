// Tensors beyond 2^31 elements. They need 17 GB, so they run only with POOLKIT_TEST_HUGE=1.

#include <cstring>

#include "core/environment.h"
#include "poolkit/ops.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

class Huge : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!is_switched_on("POOLKIT_TEST_HUGE")) GTEST_SKIP() << "set POOLKIT_TEST_HUGE=1";
  }
};

TEST_F(Huge, OffsetsAndIndicesAreSixtyFourBit) {
  constexpr int64_t kWidth = (int64_t{1} << 30) + 64;
  constexpr int64_t kPeak = 3 * kWidth - 5;
  const uint16_t nine = encode_half(DType::float16, 9);
  Tensor x = Tensor::allocate(DType::float16, {3, kWidth}).value();
  std::memset(x.data(), 0, x.size() * sizeof nine);
  x.data<uint16_t>()[kPeak] = nine;

  // The elements of one window lie more than 2^31 apart.
  const PoolOptions options{
      "HW", {3, 2}, {1, kWidth / 2}, Padding::per_axis({{0, 0}, {0, 0}}), {1, kWidth / 2 - 5}};
  const auto pooled = max_pool_with_indices(x, options);
  EXPECT_EQ(values_of(pooled->values), (Values{0, 9}));
  EXPECT_EQ(values_of(pooled->indices), (Values{0, kPeak}));
  EXPECT_EQ(values_of(*max_pool(x, {"HW", {3, kWidth}})), Values{9});
  EXPECT_EQ(values_of(*avg_pool(x, {.layout = "HW", .window = {3, kWidth}, .divisor = 2})),
            Values{4.5});

  const auto halved = max_pool(x, {"CW", {2}});
  EXPECT_EQ(halved->data<uint16_t>()[kPeak / 2], nine);
  Tensor dx = max_pool_grad(x, *halved, {"CW", {2}}).value();
  EXPECT_EQ(std::memcmp(dx.data(), x.data(), x.size() * sizeof nine), 0);

  const auto plan = Plan::create({Op::depth_to_space, x.shape(), x.dtype(), BlockOptions{"CW", 3}});
  ASSERT_TRUE(plan->run({x}, {{dx.data(), x.dtype(), plan->output_shape()}}).ok());
  EXPECT_EQ(dx.data<uint16_t>()[3 * (kWidth - 5) + 2], nine);
}

TEST_F(Huge, BytesAreCountedAndFoundBeyondThirtyTwoBits) {
  constexpr int64_t kLength = (int64_t{1} << 32) + 7;
  Tensor x = Tensor::allocate(DType::uint8, {kLength}).value();
  std::memset(x.data(), 200, kLength);
  x.data<uint8_t>()[kLength - 2] = 255;
  EXPECT_EQ(values_of(*global_max_pool(x, {"W"})), Values{255});
  EXPECT_EQ(values_of(*global_avg_pool(x, {"W"})), Values{200});
  EXPECT_EQ(values_of(*adaptive_max_pool(x, {"W", {3}})), (Values{200, 200, 255}));

  TestTensor level(DType::uint8, {}, Values{200});
  const auto found = where(*greater(x, level));
  EXPECT_EQ(values_of(*found), Values{kLength - 2});
  EXPECT_EQ(values_of(*gather(x, *found)), Values{255});
}

TEST_F(Huge, TheLastPixelOfAnImageIsReachedBothWays) {
  constexpr int64_t kSide = 3 << 14;
  const DType half = DType::float16;
  Tensor x = Tensor::allocate(half, {1, 1, kSide, kSide}).value();
  const size_t bytes = x.size() * sizeof(uint16_t);
  std::memset(x.data(), 0, bytes);
  x.data<uint16_t>()[x.size() - 1] = encode_half(half, 9);
  const auto is_image = [&](const Result<Tensor>& dx) {
    return dx.ok() && dx->shape() == x.shape() && std::memcmp(dx->data(), x.data(), bytes) == 0;
  };
  TestTensor nine(half, {1, 1, 1, 1}, Values{9});
  TestTensor image(DType::int32, {1}, Values{0});

  TestTensor corner(DType::float32, {1, 4}, Values{1, 1, 1, 1});
  const CropOptions crop{"NCHW", {1}};
  EXPECT_EQ(values_of(*crop_and_resize(x, corner, image, crop)), Values{9});
  EXPECT_TRUE(is_image(crop_and_resize_grad_image(x.shape(), nine, corner, image, crop)));

  TestTensor pixel(DType::float32, {1, 4}, Values{kSide - 1, kSide - 1, kSide, kSide});
  const RoiAlignOptions align{"NCHW", {1}, true};
  EXPECT_EQ(values_of(*roi_align(x, pixel, image, align)), Values{9});
  EXPECT_TRUE(is_image(roi_align_grad(x, nine, pixel, image, align)));

  TestTensor last(DType::int64, {1, 1, 1, 1}, Values{kSide * kSide - 1});
  EXPECT_TRUE(is_image(max_unpool(nine, last, {"NCHW", {kSide}})));
  EXPECT_TRUE(is_image(global_max_pool_grad(x, nine, {"NCHW"})));

  const PoolOptions corners{"NCHW", {1}, {kSide - 1}};
  EXPECT_EQ(values_of(*lp_pool(x, {.layout = "NCHW", .window = {kSide / 2}, .p = 2})),
            (Values{0, 0, 0, 9}));
  EXPECT_TRUE(is_image(avg_pool_grad(x.shape(), *avg_pool(x, corners), corners)));

  const Tensor deep = space_to_depth(x, {"NCHW", 2}).value();
  EXPECT_EQ(values_of(*global_max_pool(deep, {"NCHW"})), (Values{0, 0, 0, 9}));
}

}  // namespace
}  // namespace poolkit::testing
