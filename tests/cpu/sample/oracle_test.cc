// The box ops against their oracle, on random problems.

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "core/types.h"
#include "ops/implementation.h"
#include "support/oracles/box_check.h"

namespace poolkit::testing {
namespace {

using Kernels = std::set<std::string_view>;

Kernels check_random_problem(Op op, Random& random) {
  const bool crops = op != Op::roi_align && op != Op::roi_align_grad;
  std::string layout = pick(random, {"NCHW", "NHWC", "NCHW", "NHWC", "NHW"});
  if (one_in(random, 5)) std::shuffle(layout.begin(), layout.end(), random);
  const int64_t images = draw(random, 1, 3);
  const int64_t height = draw(random, 1, 12);
  const int64_t width = draw(random, 1, one_in(random, 4) ? 40 : 12);
  const int64_t channels =
      one_in(random, 3)
          ? pick<int64_t>(random, {8, 16, 32, 64, draw(random, 5, 70), draw(random, 5, 70)})
          : draw(random, 1, 4);
  const int64_t boxes = draw(random, 1, channels > 4 ? 3 : 7);
  const int64_t largest = channels > 4 || !crops ? 5 : 14;
  const PerAxis size{draw(random, 1, largest), draw(random, 1, largest)};

  Problem problem{.op = op, .other_shape = {boxes, 4}};
  for (const char letter : layout) {
    problem.shape.push_back(letter == 'N'   ? images
                            : letter == 'C' ? channels
                            : letter == 'H' ? height
                                            : width);
  }
  problem.dtype = pick(random, {DType::float32, DType::float32, DType::float32, DType::float64,
                                DType::float16, DType::bfloat16});
  if (crops && op != Op::crop_and_resize_grad_image && one_in(random, 3)) {
    problem.dtype =
        pick(random, {DType::uint8, DType::uint8, DType::uint8, DType::int8, DType::uint16,
                      DType::int16, DType::uint32, DType::int32, DType::uint64, DType::int64});
  }
  const RoiMode mode = pick(random, {RoiMode::avg, RoiMode::avg, RoiMode::max, RoiMode::onnx_max});
  const double scale = pick(random, {1.0, 1.0, 0.25, 0.3, -2.0});
  if (crops) {
    problem.options =
        CropOptions{layout, size, one_in(random, 4) ? CropMethod::nearest : CropMethod::bilinear,
                    pick(random, {0.0, -7.5})};
  } else {
    problem.options = RoiAlignOptions{
        layout, size, one_in(random, 2), scale, pick<int64_t>(random, {0, 0, 0, 1, 2, 2, 3, 7}),
        mode};
  }

  return check_random_boxes(problem, random, random_trial(random));
}

// Checks an op and its gradients. Values are positive, so that errors in a sum cannot cancel.
void check_family(const std::string& op, const std::string& options, const Values& boxes) {
  Random random(1);
  const auto suffixes =
      op == "roi_align" ? std::vector{"", "_grad"} : std::vector{"", "_grad_image", "_grad_boxes"};
  for (const char* suffix : suffixes) {
    Problem problem = problem_of((op + suffix).append(" ").append(options));
    problem.other_shape = {std::ssize(boxes) / 4, 4};
    BoxInputs inputs{.boxes = boxes, .indices = Values(boxes.size() / 4)};
    inputs.x = random_values(random, problem.dtype, count_of(problem.shape), Data::smooth);
    for (double& value : inputs.x) value = std::abs(value);
    inputs.dy.assign(count_of(oracle_crop_shape(problem)), round_to(problem.dtype, 0.1));
    if (options.find("max") != std::string::npos) silence_close_calls(problem, inputs);
    check_boxes(problem, inputs, random, {.data = Data::smooth});
  }
}

TEST(BoxShapes, EachEmptyAxis) {
  for (const std::string shape : {"2,0,4,5", "2,3,0,5", "2,3,4,0", "2,0,0,0", "2,3,0,0"}) {
    for (const char* layout : {" layout=NCHW", " layout=NHWC"}) {
      const std::string base = "shape=" + shape + layout;
      for (const Values& boxes : {Values{0, 0, 1, 1, 0, 0, 0, 0, -1, -1, 0.5, 0.5}, Values{}}) {
        check_family("crop_and_resize", base + " crop_size=2,1 extrapolation_value=3", boxes);
        for (const char* mode : {"avg", "max", "onnx_max"}) {
          check_family("roi_align", base + " output_size=2 aligned=true mode=" + mode, boxes);
        }
      }
    }
  }
}

TEST(BoxShapes, NoBoxesGiveAnEmptyBatchAndAZeroGradient) {
  for (const std::string base : {"shape=2,3,4,5 layout=NCHW", "shape=0,3,4,5 layout=NHWC"}) {
    check_family("crop_and_resize", base + " crop_size=2", {});
    check_family("roi_align", base + " output_size=2 aligned=false", {});
    check_family("roi_align", base + " output_size=2 aligned=false mode=max", {});
  }
}

TEST(BoxShapes, LargerThanATileOrABlock) {
  const Values boxes{0, 0, 1, 1, 0.9, 1.1, 0.2, -0.1, 0.4, 0.45, 0.6, 0.55};
  for (const char* options :
       {"shape=1,3,5,900 layout=NCHW crop_size=3,600",
        "shape=1,2,5,2100 layout=NCHW crop_size=2,270",
        "shape=1,3,5,900 layout=NCHW crop_size=3,20",
        "shape=1,70,150,3 layout=NHWC crop_size=50,40", "shape=1,6,7,300 layout=NHWC crop_size=5,4",
        "shape=1,21,9,8 layout=NCHW crop_size=19,18 dtype=f16"}) {
    check_family("crop_and_resize", options, boxes);
  }
  check_family("roi_align", "shape=1,14,13,330 layout=NHWC output_size=2 aligned=true",
               {0, 0, 13, 14, 2.5, 1.25, 11, 16});
}

TEST(BoxPrecision, ThousandsOfSamplesInABin) {
  check_family("roi_align", "shape=1,1,40000 layout=NHW output_size=1 aligned=true",
               {0, 0, 4e4, 1});
  check_family("roi_align", "shape=1,70,66,9 layout=NHWC output_size=1 aligned=true",
               {0, 0, 66, 70});
  for (const std::string mode : {"avg", "max", "onnx_max"}) {
    check_family(
        "roi_align",
        "shape=1,2,4,5 layout=NCHW output_size=1,2 aligned=true sampling_ratio=77 mode=" + mode,
        {-2, 0.3, 7, 3.9, 4.5, 3, 0.5, 1});
  }
}

TEST(BoxPrecision, ThousandsOfBoxesOnAPixel) {
  Values boxes;
  for (int box = 0; box < 5000; ++box) boxes.insert(boxes.end(), {0.1, 0.2, 0.7, 0.9});
  for (const std::string base :
       {"shape=1,2,2,2 layout=NCHW", "shape=1,2,2,2 layout=NHWC dtype=bf16"}) {
    check_family("crop_and_resize", base + " crop_size=1", boxes);
    check_family("roi_align", base + " output_size=1 aligned=false", boxes);
  }
}

class BoxOracle : public ::testing::TestWithParam<Op> {};

TEST_P(BoxOracle, RandomProblems) {
  Random random(static_cast<int>(GetParam()));
  Kernels ran;
  for (int round = 0; round < scaled(300) && !HasFailure(); ++round) {
    ran.merge(check_random_problem(GetParam(), random));
  }
  for (const std::string_view kernel : kernel_names(GetParam())) {
    EXPECT_EQ(ran.contains(kernel), GetParam() == Op::crop_and_resize || kernel != "planes")
        << kernel;
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, BoxOracle,
                         ::testing::Values(Op::crop_and_resize, Op::crop_and_resize_grad_image,
                                           Op::crop_and_resize_grad_boxes, Op::roi_align,
                                           Op::roi_align_grad),
                         name_of_tested_op);

}  // namespace
}  // namespace poolkit::testing
