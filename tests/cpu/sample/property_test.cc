// What must hold of the box ops where the oracle cannot go, or apart from it, on each device.

#include <limits>
#include <numeric>

#include "poolkit/ops.h"
#include "support/check.h"
#include "support/each_device.h"

namespace poolkit::testing {
namespace {

constexpr double kLargest = std::numeric_limits<double>::max();
constexpr auto kModes = {RoiMode::avg, RoiMode::max, RoiMode::onnx_max};

TestTensor doubles(const Shape& shape, const Values& values) {
  return {DType::float64, shape, values};
}

Values values_in(const Result<Tensor>& result) {
  EXPECT_TRUE(result.ok()) << result.status().message();
  return result.ok() ? values_of(*result) : Values();
}

// Boxes, all of image 0.
struct Boxes {
  explicit Boxes(const Values& values)
      : coordinates(doubles({std::ssize(values) / 4, 4}, values)),
        indices(DType::int64, {std::ssize(values) / 4}, {0}) {}

  TestTensor coordinates;
  TestTensor indices;
};

class BoxTest : public OnEachDevice {
 protected:
  static Tensor there(TestTensor& tensor) { return Tensor::copy_of(tensor, device()).value(); }

  // `op` takes the tensors, then the boxes and the options.
  template <class Op, class Options, class... Tensors>
  static Values run(const Op& op, Boxes boxes, const Options& options, Tensors... tensors) {
    return values_in(op(there(tensors)..., there(boxes.coordinates), there(boxes.indices), options,
                        RunOptions()));
  }

  static Values crop(const TestTensor& x, const Boxes& boxes, const CropOptions& options) {
    return run(crop_and_resize, boxes, options, x);
  }

  static Values align(const TestTensor& x, const Boxes& boxes, const RoiAlignOptions& options) {
    return run(roi_align, boxes, options, x);
  }

  static void expect_adjoint(Random& random, const Values& coordinates, double scale,
                             int64_t ratio);
};

using BoxValues = BoxTest;
using BoxGradients = BoxTest;

TEST_P(BoxValues, ByHand) {
  const TestTensor x = doubles({1, 2, 2}, {1, 2, 3, 4});
  EXPECT_EQ(crop(x, Boxes({0, 0, 1, 1}), {"NHW", {1}}), Values{2.5});
  EXPECT_EQ(crop(x, Boxes({1, 0, 0, 2}), {"NHW", {2, 3}, CropMethod::bilinear, -1}),
            (Values{3, 4, -1, 1, 2, -1}));
  EXPECT_EQ(crop(x, Boxes({0, 0, 0, 1}), {"NHW", {1, 3}, CropMethod::nearest}), (Values{1, 2, 2}));
  EXPECT_EQ(crop(x, Boxes({0, 0, 0, 1}), {"NWH", {2, 1}}), (Values{1, 3}));
  // The one sample is at (x, y) = (0.25, 0.5).
  const Boxes box({0.25, 0.5, 1.25, 1.5});
  EXPECT_EQ(align(x, box, {"NHW", {1}, true}), Values{2.25});
  EXPECT_EQ(align(x, box, {"NHW", {1}, true, 1, 0, RoiMode::max}), Values{2.25});
  EXPECT_EQ(align(x, box, {"NHW", {1}, true, 1, 0, RoiMode::onnx_max}), Values{1.125});
  // An empty box has no samples if aligned, and otherwise an extent of 1.
  EXPECT_EQ(align(x, Boxes({0, 0, 0, 0}), {"NHW", {1}, true}), Values{0});
  EXPECT_EQ(align(x, Boxes({0, 0, 0, 0}), {"NHW", {1}, false}), Values{2.5});
}

TEST_P(BoxValues, RoundingKeepsABoxInTheImage) {
  for (int64_t width = 1; width < 40; ++width) {
    const TestTensor x = doubles({1, 1, width}, {1});
    for (int64_t size = 1; size < 40; ++size) {
      const Boxes boxes({0, 0.1, 1, 1, 0, 1, 1, 0, 0, 0.7, 0, 0, 1, 1, 1, 1});
      for (const double value : crop(x, boxes, {"NHW", {1, size}})) ASSERT_NEAR(value, 1, 1e-15);
    }
  }
}

TEST_P(BoxValues, TiesGoToTheFirstSampleInTheImage) {
  TestTensor x = doubles({1, 2, 3}, {0});
  TestTensor dy = doubles({1, 1, 1}, {8});
  // Its samples stand on the pixels, and on some beyond the image.
  Boxes box({-3, 0, 3, 2});
  for (const RoiMode mode : {RoiMode::max, RoiMode::onnx_max}) {
    const RoiAlignOptions options{"NHW", {1}, true, 1, 0, mode};
    EXPECT_EQ(run(roi_align_grad, box, options, x, dy), (Values{8, 0, 0, 0, 0, 0}));
  }
}

TEST_P(BoxValues, AHugeBoxStillFindsTheImage) {
  const TestTensor x = doubles({1, 2, 3}, {1, 2, 3, 4, 5, 6});
  for (const double far : {1e15, 1e30, 1e150, 1e308, kLargest}) {
    SCOPED_TRACE(far);
    // Samples fall on -1 to 2 down and on 0 to 3 across, so the edges count twice.
    const Boxes strip({0, -1, far, 3});
    EXPECT_NEAR(align(x, strip, {"NHW", {1}, true})[0] * far, (9 + 21) / 2.0, 1e-9);
    EXPECT_EQ(align(x, strip, {"NHW", {1, 2}, true, 1, 0, RoiMode::max}), (Values{6, 0}));
    EXPECT_EQ(align(x, Boxes({-far, 0, 2, 2}), {"NHW", {1, 3}, true, 1, 0, RoiMode::onnx_max}),
              (Values{0, 0, 5}));
    const Boxes centred({-far, -far, far, far});
    for (const double scale : {1.0, 1e300}) {
      EXPECT_EQ(align(x, centred, {"NHW", {1}, false, scale, 1}), Values{1});
      EXPECT_GE(align(x, centred, {"NHW", {1}, true, scale, 0, RoiMode::max})[0], 6);
    }
    EXPECT_EQ(crop(x, centred, {"NHW", {3, 1}, CropMethod::bilinear, -1}), (Values{-1, 1, -1}));
    EXPECT_EQ(crop(x, Boxes({1, 1, far, -far}), {"NHW", {2}}), (Values{6, 0, 0, 0}));
  }
}

TEST_P(BoxValues, TheLargestSamplingRatioGivesTheLimit) {
  const TestTensor x = doubles({1, 2, 3}, {1, 2, 3, 4, 5, 6});
  const auto limit = [&](RoiMode mode) {
    return align(x, Boxes({0, 0, 2, 1}), {"NHW", {1}, false, 1, INT32_MAX, mode})[0];
  };
  EXPECT_NEAR(limit(RoiMode::avg), 3.5, 1e-8);
  EXPECT_NEAR(limit(RoiMode::max), 6, 1e-8);
  EXPECT_NEAR(limit(RoiMode::onnx_max), 6, 1e-8);
}

// Each op is linear in x, at least near it, so <y, dy> = <x, dx>.
void BoxTest::expect_adjoint(Random& random, const Values& coordinates, double scale,
                             int64_t ratio) {
  const bool planar = one_in(random, 2);
  const char* layout = planar ? "NCHW" : "NHWC";
  const Shape shape{1, 5, 6, 5};
  const int64_t size = draw(random, 1, 4);
  const Shape crops = planar ? Shape{2, 5, size, size} : Shape{2, size, size, 5};
  const Values xs = random_values(random, DType::float64, count_of(shape), Data::smooth);
  const Values dys = random_values(random, DType::float64, count_of(crops), Data::smooth);
  TestTensor x = doubles(shape, xs);
  TestTensor dy = doubles(crops, dys);
  Boxes boxes(coordinates);
  SCOPED_TRACE(::testing::PrintToString(std::tuple(coordinates, scale, ratio, size, layout)));
  for (const CropMethod method : {CropMethod::bilinear, CropMethod::nearest}) {
    const CropOptions options{layout, {size}, method};
    const auto dx = crop_and_resize_grad_image(shape, there(dy), there(boxes.coordinates),
                                               there(boxes.indices), options);
    EXPECT_NEAR(dot(crop(x, boxes, options), dys), dot(values_in(dx), xs), 1e-9);
  }
  for (const RoiMode mode : kModes) {
    const RoiAlignOptions options{layout, {size}, one_in(random, 2), scale, ratio, mode};
    const Values dx = run(roi_align_grad, boxes, options, x, dy);
    EXPECT_NEAR(dot(align(x, boxes, options), dys), dot(dx, xs), 1e-9);
  }
}

TEST_P(BoxGradients, AreAdjointAtAnyMagnitude) {
  Random random(4);
  for (int round = 0; round < scaled(device().is_cpu() ? 1500 : 200) && !HasFailure(); ++round) {
    Values coordinates(8);
    for (double& value : coordinates) {
      value = one_in(random, 3) ? pick(random, {5e-324, 1e-20, 3e9, 0x1p40, 0x1p42, 0x1p53, 0x1p63,
                                                1e30, 1e308, kLargest})
                                : static_cast<double>(draw(random, 0, 40)) / pick(random, {8, 37});
      if (one_in(random, 4)) value = -value;
    }
    expect_adjoint(random, coordinates, pick(random, {1.0, 1.0, 1.0, 0.0, -1.5, 1e-308, 1e308}),
                   pick<int64_t>(random, {0, 0, 1, 2, 1000, INT32_MAX}));
  }
}

TEST_P(BoxGradients, OfBoxesMatchFiniteDifferences) {
  Random random(5);
  const Shape shape{1, 7, 9, 3};
  TestTensor x =
      doubles(shape, random_values(random, DType::float64, count_of(shape), Data::smooth));
  // No sample stands on a pixel, where the slope has a kink.
  const Values coordinates{0.11, 0.23, 0.79, 0.94, 0.87, 1.31, 0.07, 0.17};
  for (const PerAxis& size : {PerAxis{4, 5}, PerAxis{1, 3}, PerAxis{2, 1}}) {
    const CropOptions options{"NHWC", size};
    const Shape crops{2, size[0], size[1], 3};
    const Values dys = random_values(random, DType::float64, count_of(crops), Data::smooth);
    TestTensor dy = doubles(crops, dys);
    Boxes boxes(coordinates);
    const Values gradient = run(crop_and_resize_grad_boxes, boxes, options, x, dy);
    for (size_t i = 0; i < coordinates.size(); ++i) {
      const auto loss = [&](double move) {
        Values moved = coordinates;
        moved[i] += move;
        return dot(crop(x, Boxes(moved), options), dys);
      };
      EXPECT_NEAR(gradient[i], (loss(1e-6) - loss(-1e-6)) / 2e-6, 1e-4) << i;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, BoxValues, OnEachDevice::devices(), OnEachDevice::name);
INSTANTIATE_TEST_SUITE_P(On, BoxGradients, OnEachDevice::devices(), OnEachDevice::name);

}  // namespace
}  // namespace poolkit::testing
