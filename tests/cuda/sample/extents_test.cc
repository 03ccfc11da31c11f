// CUDA's box ops at extents beyond the limits of a grid, of float32 and of 32-bit offsets.

#include <algorithm>

#include "core/environment.h"
#include "poolkit/ops.h"
#include "support/on_cuda.h"

namespace poolkit::testing {
namespace {

Tensor on_cuda(TestTensor tensor) { return Tensor::copy_of(tensor, Device::cuda()).value(); }

// Element i is i modulo 251, plus 1.
template <class T>
Tensor pattern(DType dtype, const Shape& shape) {
  Tensor tensor = Tensor::allocate(dtype, shape).value();
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.data<T>()[i] = static_cast<T>(i % 251 + 1);
  return Tensor::copy_of(tensor, Device::cuda()).value();
}

// Of float32.
template <class Expect>
void expect_elements(const Result<Tensor>& result, const Expect& expected) {
  ASSERT_TRUE(result.ok()) << result.status().message();
  Tensor copy = Tensor::copy_of(*result, Device::cpu()).value();
  for (int64_t i = 0; i < copy.size(); ++i) {
    ASSERT_EQ(copy.data<float>()[i], static_cast<float>(expected(i))) << "element " << i;
  }
}

TEST(CudaSampleExtents, ABatchOf65536) {
  constexpr int64_t kCount = 65'536;
  Values numbers(kCount);
  for (int64_t i = 0; i < kCount; ++i) numbers[i] = static_cast<double>(kCount - 1 - i);
  const Tensor x = pattern<float>(DType::float32, {kCount, 1, 1});
  const Tensor boxes = on_cuda({DType::float32, {kCount, 4}, {0}});
  const Tensor indices = on_cuda({DType::int32, {kCount}, numbers});
  expect_elements(crop_and_resize(x, boxes, indices, {"NHW", {1}}),
                  [](int64_t i) { return (kCount - 1 - i) % 251 + 1; });

  const auto dx = crop_and_resize_grad_image(
      x.shape(), on_cuda({DType::float32, {1, 1, 1}, {7}}), on_cuda({DType::float32, {1, 4}, {0}}),
      on_cuda({DType::int32, {1}, {kCount - 1}}), {"NHW", {1}});
  expect_elements(dx, [](int64_t i) { return i == kCount - 1 ? 7 : 0; });
}

TEST(CudaSampleExtents, AMillionChannels) {
  constexpr int64_t kChannels = 1'000'000;
  const Tensor x = pattern<float>(DType::float32, {1, 1, 2, kChannels});
  const Tensor dy = pattern<float>(DType::float32, {1, 1, 1, kChannels});
  const Tensor boxes = on_cuda({DType::float32, {1, 4}, {0, 0, 0, 1}});
  const Tensor indices = on_cuda({DType::int32, {1}, {0}});
  const CropOptions options{"NHWC", {1}};
  const auto at = [](int64_t i) { return static_cast<double>(i % 251 + 1); };
  expect_elements(crop_and_resize(x, boxes, indices, options),
                  [&](int64_t i) { return (at(i) + at(kChannels + i)) / 2; });
  expect_elements(crop_and_resize_grad_image(x.shape(), dy, boxes, indices, options),
                  [&](int64_t i) { return at(i % kChannels) / 2; });
  double slope = 0;
  for (int64_t i = 0; i < kChannels; ++i) slope += at(i) * (at(kChannels + i) - at(i)) / 2;
  expect_elements(crop_and_resize_grad_boxes(x, dy, boxes, indices, options),
                  [&](int64_t i) { return i % 2 == 0 ? 0 : slope; });
}

// The samples stand on the last three pixels.
class CudaSampleLongAxis : public ::testing::Test {
 protected:
  static constexpr int64_t kLast = 1 << 24;

  const Shape shape_{1, 1, kLast + 1};
  const Tensor boxes_ = on_cuda({DType::float64, {1, 4}, {0, 1 - 2.0 / kLast, 0, 1}});
  const Tensor indices_ = on_cuda({DType::int32, {1}, {0}});
  const CropOptions options_{"NHW", {1, 3}};
};

TEST_F(CudaSampleLongAxis, AnAxisOf16777217) {
  const Tensor x = pattern<uint8_t>(DType::uint8, shape_);
  expect_elements(crop_and_resize(x, boxes_, indices_, options_),
                  [](int64_t i) { return (kLast - 2 + i) % 251 + 1; });
}

TEST_F(CudaSampleLongAxis, TheGradientOnAnAxisOf16777217) {
  if (!is_switched_on("POOLKIT_TEST_HUGE")) GTEST_SKIP() << "set POOLKIT_TEST_HUGE=1";
  const Tensor dy = pattern<float>(DType::float32, {1, 1, 3});
  expect_elements(crop_and_resize_grad_image(shape_, dy, boxes_, indices_, options_),
                  [](int64_t i) { return std::max<int64_t>(i - kLast + 3, 0); });
}

// Two elements, far apart along each axis in turn.
TEST(CudaSampleExtents, OffsetsBeyond32Bits) {
  constexpr int64_t kFar = (int64_t{1} << 31) + 5;
  Tensor memory = Tensor::allocate(DType::float16, {kFar + 1}, Device::cuda()).value();
  const auto put = [&](int64_t offset, double value) {
    const uint16_t bits = encode_half(DType::float16, value);
    EXPECT_TRUE(
        copy_bytes(memory.data<uint16_t>() + offset, Device::cuda(), &bits, Device::cpu(), 2).ok());
  };
  const auto get = [&](int64_t offset) {
    uint16_t bits = 0;
    EXPECT_TRUE(
        copy_bytes(&bits, Device::cpu(), memory.data<uint16_t>() + offset, Device::cuda(), 2).ok());
    return decode_half(DType::float16, bits);
  };
  for (int axis = 0; axis < 4; ++axis) {
    SCOPED_TRACE(axis);
    Shape shape{1, 1, 1, 1};
    shape[axis] = 2;
    Strides strides{1, 1, 1, 1};
    strides[axis] = kFar;
    TensorView far{memory.data(), DType::float16, shape, strides};
    far.device = Device::cuda();
    const Tensor near = on_cuda({DType::float16, shape, {3, 4}});
    // Each op is then a copy.
    const Tensor boxes =
        on_cuda({DType::float32, {shape[0], 4}, axis == 0 ? Values{0} : Values{0, 0, 1, 1}});
    const Tensor indices =
        on_cuda({DType::int32, {shape[0]}, axis == 0 ? Values{0, 1} : Values{0}});
    for (const Op op : {Op::crop_and_resize, Op::crop_and_resize_grad_image}) {
      const Plan plan = Plan::create({op, shape, DType::float16,
                                      CropOptions{"NCHW", {shape[2], shape[3]}}, boxes.shape()})
                            .value();
      put(0, 0);
      put(kFar, 0);
      ASSERT_TRUE(plan.run({near, boxes, indices}, {far}).ok());
      EXPECT_EQ((Values{get(0), get(kFar)}), (Values{3, 4}));
      Tensor back = on_cuda({DType::float16, shape, {0}});
      ASSERT_TRUE(plan.run({far, boxes, indices}, {back}).ok());
      EXPECT_EQ(values_of(Tensor::copy_of(back, Device::cpu()).value()), (Values{3, 4}));
    }
  }
}

}  // namespace
}  // namespace poolkit::testing
