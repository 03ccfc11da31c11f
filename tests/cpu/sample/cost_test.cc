// Boxes that are large for what is asked of them, where a careless engine does far too much work.

#include <algorithm>
#include <span>
#include <vector>

#include "cpu/sample/sample.h"
#include "poolkit/ops.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

Tensor filled(const Shape& shape, float value) {
  Tensor tensor = Tensor::allocate(DType::float32, shape).value();
  std::fill_n(tensor.data<float>(), tensor.size(), value);
  return tensor;
}

std::span<float> elements(Tensor& tensor) {
  return {tensor.data<float>(), static_cast<size_t>(tensor.size())};
}

TEST(BoxCost, PackingIsForBoxesThatReadMuchOfTheirBounds) {
  const auto kernel = [](int64_t count, double end, const Override& override) {
    const SampleGeometry geometry = SampleGeometry::create({1, 64, 500, 500}, DType::float32,
                                                           {count, 4}, CropOptions{"NCHW", {7}})
                                        .value();
    const cpu::SampleProblem problem{geometry,
                                     SampleKind::forward,
                                     {.strides = row_major_strides(geometry.input_shape())},
                                     {.strides = row_major_strides(geometry.output_shape())}};
    const std::vector boxes(count, cpu::SampleBox{.coordinates = {0, 0, end, end}});
    return cpu::choose_kernel(problem, override, *cpu::placed_boxes(geometry, boxes))->name;
  };
  EXPECT_EQ(kernel(1, 1, {}), "general");
  EXPECT_EQ(kernel(1, 1, {.kernel = "packed"}), "packed");
  EXPECT_EQ(kernel(1, 0.03, {}), "packed");
  EXPECT_EQ(kernel(1000, 1, {}), "packed");
}

TEST(BoxCost, FewSamplesOfAVastImage) {
  constexpr int64_t kChannels = 10'000;
  constexpr int64_t kSide = 1400;
  // Each element is the sum of its channel, its row and twice its column.
  Tensor ramp = filled({kChannels + 3 * kSide}, 0);
  for (int64_t i = 0; i < ramp.size(); ++i) elements(ramp)[i] = static_cast<float>(i);
  const ConstTensorView x{ramp.data(), DType::float32, {1, kChannels, kSide, kSide}, {0, 1, 1, 2}};
  TestTensor boxes(DType::float32, {1, 4}, {0, 0, 1, 1});
  TestTensor indices(DType::int32, {1}, {0});
  const auto y = crop_and_resize(x, boxes, indices, {"NCHW", {2}});
  ASSERT_TRUE(y.ok()) << y.status().message();
  Values expected;
  for (int64_t channel = 0; channel < kChannels; ++channel) {
    for (const int64_t corner : {0, 2, 1, 3}) {
      expected.push_back(static_cast<double>(channel + corner * (kSide - 1)));
    }
  }
  EXPECT_EQ(values_of(*y), expected);

  // The one sample is at the centre, between four pixels.
  TestTensor dy(DType::float32, {1, kChannels, 1, 1}, {1});
  const auto box_grad = crop_and_resize_grad_boxes(x, dy, boxes, indices, {"NCHW", {1}});
  ASSERT_TRUE(box_grad.ok()) << box_grad.status().message();
  constexpr double kDown = kChannels * (kSide - 1) / 2.0;
  EXPECT_EQ(values_of(*box_grad), (Values{kDown, 2 * kDown, kDown, 2 * kDown}));
}

TEST(BoxCost, TheArgmaxOfAVastBin) {
  constexpr int64_t kSide = 1200;
  constexpr int64_t kArgmax = 901 * kSide + 333;
  Tensor x = filled({1, kSide, kSide}, 1);
  elements(x)[kArgmax] = 2;
  TestTensor dy(DType::float32, {1, 1, 1}, {8});
  TestTensor boxes(DType::float32, {1, 4}, {0, 0, kSide, kSide});
  TestTensor indices(DType::int32, {1}, {0});
  for (const RoiMode mode : {RoiMode::max, RoiMode::onnx_max}) {
    Tensor dx = roi_align_grad(x, dy, boxes, indices, {"NHW", {1}, true, 1, 0, mode}).value();
    EXPECT_EQ(elements(dx)[kArgmax], 8);
    EXPECT_EQ(std::ranges::count(elements(dx), 0.0F), dx.size() - 1);
  }
}

TEST(BoxCost, TheAverageOfVeryLongBins) {
  constexpr int64_t kLength = 1 << 19;
  TestTensor dy(DType::float32, {2, 1, 1}, {kLength, kLength});
  TestTensor boxes(DType::float32, {2, 4}, {0, 0, kLength, 1, 0, 0, kLength / 2.0, 1});
  TestTensor indices(DType::int32, {2}, {0});
  for (const bool across : {true, false}) {
    const Tensor x = filled(across ? Shape{1, 1, kLength} : Shape{1, kLength, 1}, 0);
    Tensor dx = roi_align_grad(x, dy, boxes, indices, {across ? "NHW" : "NWH", {1}, true}).value();
    EXPECT_EQ(std::ranges::count(elements(dx).first(kLength / 2), 3.0F), kLength / 2);
    EXPECT_EQ(std::ranges::count(elements(dx).last(kLength / 2), 1.0F), kLength / 2);
  }
}

}  // namespace
}  // namespace poolkit::testing
