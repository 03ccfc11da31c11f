// What the box ops refuse, and what they do with a bad box when told not to check.

#include <cmath>
#include <string>

#include "poolkit/ops.h"
#include "support/oracles/box_oracle.h"
#include "support/same_on_cuda.h"

namespace poolkit::testing {
namespace {

constexpr auto kCrops = {"crop_and_resize", "crop_and_resize_grad_image",
                         "crop_and_resize_grad_boxes"};
constexpr auto kRegions = {"roi_align", "roi_align_grad"};

// Calls `visit(valid problem, name of its size)` for each op.
template <class Visit>
void for_each_op(const Visit& visit) {
  const std::string base = " shape=2,3,4,5 other_shape=4,4 layout=NCHW ";
  for (const char* op : kCrops) {
    visit(problem_of(op + base + "crop_size=2 extrapolation_value=9"), std::string("crop_size"));
  }
  for (const char* op : kRegions) {
    visit(problem_of(op + base + "output_size=2 aligned=true"), std::string("output_size"));
  }
}

Problem with(Problem problem, const std::string& layout, const PerAxis& size) {
  if (auto* crop = std::get_if<CropOptions>(&problem.options)) {
    *crop = {layout, size};
  } else {
    problem.options = RoiAlignOptions{layout, size, true};
  }
  return problem;
}

TEST(BoxValidation, SizesAndLayouts) {
  for_each_op([](const Problem& valid, const std::string& size) {
    expect_refusal(with(valid, "NCHW", {0}), size + " for dimension 2 must be positive but is 0");
    expect_refusal(with(valid, "NHWC", {2, -3}),
                   size + " for dimension 2 must be positive but is -3");
    expect_refusal(with(valid, "??", {0}), size + " must be positive but is 0");
    expect_refusal(with(valid, "NCHW", {2, 2, 0}), size + " must be positive but is 0");
    expect_refusal(with(valid, "NCHW", {}), size + " is required");
    expect_refusal(with(valid, "NCHW", {1, 2, 3}),
                   size + " must have 1 value or one per spatial axis (2) but has 3");
    expect_refusal(with(valid, "NCHW", {INT64_MAX}),
                   "output shape [4, 3, 9223372036854775807, 9223372036854775807] of float32 "
                   "overflows 63 bits of bytes");
    expect_refusal(with(valid, "", {2}), "layout is required, for example NCHW or NHWC");
    for (const std::string layout : {"CHW", "NCW", "NDHW", "NCHX"}) {
      expect_refusal(
          with(valid, layout, {2}),
          "layout must have, in any order, N, H, W and an optional C, but is '" + layout + "'");
    }
    expect_refusal(with(valid, "nhw", {2}),
                   "layout names 3 axes but the input has rank 4, with shape [2, 3, 4, 5]");
  });
}

TEST(BoxValidation, ShapesAndTypes) {
  for_each_op([](const Problem& valid, const std::string& size) {
    const auto with_boxes = [&](const Shape& shape) {
      return Problem{valid.op, valid.shape, valid.dtype, valid.options, shape};
    };
    expect_refusal(with_boxes({}), "boxes must have shape [n, 4] but has shape []");
    expect_refusal(with_boxes({3, 5}), "boxes must have shape [n, 4] but has shape [3, 5]");
    expect_refusal(with_boxes({-1, 4}), "boxes must have shape [n, 4] but has shape [-1, 4]");
    expect_refusal(with_boxes({INT64_MAX, 4}),
                   "boxes [9223372036854775807, 4] of float64 overflows 63 bits of bytes");
    Problem problem = valid;
    problem.shape[1] = -3;
    expect_refusal(problem, "input shape for dimension 1 must not be negative but is -3");

    problem = valid;
    const bool integers = size == "crop_size" && valid.op != Op::crop_and_resize_grad_image;
    problem.dtype = integers ? DType::boolean : DType::uint8;
    expect_refusal(problem,
                   integers ? "dtype must be a floating or integer type but is bool"
                            : "dtype must be float16, bfloat16, float32 or float64 but is uint8",
                   StatusCode::unsupported);
  });
}

TEST(BoxValidation, Options) {
  for_each_op([](const Problem& valid, const std::string& size) {
    const auto expect = [&](const Options& options, const std::string& message) {
      expect_refusal({valid.op, valid.shape, valid.dtype, options, valid.other_shape}, message);
    };
    if (size == "crop_size") {
      return expect(CropOptions{"NCHW", {2}, static_cast<CropMethod>(7)},
                    "method must be a CropMethod but is 7");
    }
    expect(RoiAlignOptions{"NCHW", {2}}, "aligned is required");
    expect(RoiAlignOptions{"NCHW", {2}, true, -kInfinity},
           "spatial_scale must be finite but is -inf");
    expect(RoiAlignOptions{"NCHW", {2}, true, std::nan("")},
           "spatial_scale must be finite but is nan");
    expect(RoiAlignOptions{"NCHW", {2}, true, 1, -1},
           "sampling_ratio must not be negative but is -1");
    expect(RoiAlignOptions{"NCHW", {2}, true, 1, int64_t{1} << 31},
           "sampling_ratio must be at most 2147483647 but is 2147483648");
    expect(RoiAlignOptions{"NCHW", {2}, true, 1, 0, static_cast<RoiMode>(3)},
           "mode must be a RoiMode but is 3");
  });
}

TEST(BoxValidation, ExtremeExtentsPlanOrAreRefused) {
  Random random(3);
  int planned = 0;
  const auto extreme = [&] {
    return pick<int64_t>(random,
                         {0, 1, 1, 1, 2, INT32_MAX, int64_t{1} << 57, INT64_MAX, INT64_MIN});
  };
  for_each_op([&](const Problem& valid, const std::string&) {
    for (int round = 0; round < 2000; ++round) {
      Problem problem = with(valid, pick(random, {"NCHW", "NHWC", "WCHN"}), {extreme(), extreme()});
      problem.shape = {extreme(), extreme(), extreme(), extreme()};
      problem.other_shape[0] = extreme();
      const auto plan = Plan::create(problem);
      if (!plan.ok()) {
        EXPECT_EQ(plan.status().code(), StatusCode::invalid_argument);
        continue;
      }
      ++planned;
      EXPECT_EQ(plan->forward_shape(), oracle_crop_shape(problem));
      EXPECT_EQ(plan->kernel() == "none", count_of(plan->output_shape()) == 0);
    }
  });
  EXPECT_GT(planned, 200);
}

// Refused with `message`, or skipped if there is no check.
void expect_bad_box(const Problem& problem, BoxInputs values, const std::string& message) {
  Random random(2);
  const auto plan = Plan::create(problem);
  values.x = random_values(random, DType::float32, count_of(problem.shape), Data::smooth);
  values.dy = random_values(random, DType::float32, count_of(plan->forward_shape()), Data::smooth);
  std::vector<TestTensor> inputs;
  for (const TensorDescription& input : plan->inputs()) {
    inputs.emplace_back(input.dtype, input.shape,
                        input.name == "x"       ? values.x
                        : input.name == "dy"    ? values.dy
                        : input.name == "boxes" ? values.boxes
                                                : values.indices);
  }
  const std::vector<ConstTensorView> views(inputs.begin(), inputs.end());
  TestTensor output(DType::float32, plan->output_shape());
  const std::vector<TensorView> outputs{output};
  const Status status = plan->run(views, outputs);
  EXPECT_EQ(status.code(), StatusCode::invalid_argument);
  EXPECT_EQ(status.message(), std::string(name_of(problem.op)) + ": " + message);
  ASSERT_TRUE(plan->run(views, outputs, {.check = false}).ok());
  const Expected expected = oracle_boxes(problem, values);
  EXPECT_TRUE(matches(DType::float32, output.values(), expected)) << message;

  if (!tests_cuda()) return;
  std::vector blank{TestTensor(DType::float32, plan->output_shape())};
  const auto verify = [&](std::vector<TestTensor>& results) {
    EXPECT_TRUE(matches(DType::float32, results[0].values(), expected)) << message;
  };
  run_cuda_kernels(problem, {}, inputs, blank, verify, {.check = false});
  const Status on_cuda = run_on_cuda(*plan, inputs, blank);
  EXPECT_EQ(on_cuda.code(), status.code());
  EXPECT_EQ(on_cuda.message(), status.message());
}

TEST(BoxValidation, ABadBoxIsNamedOrSkipped) {
  for_each_op([](Problem problem, const std::string&) {
    const Values good{0, 0, 1, 1, 0.25, 0.5, 2, 3, 1, 1, 0, 0, 0, 0.5, 0.75, 1};
    expect_bad_box(problem, {.boxes = good, .indices = {0, 2, 1, 5}},
                   "box_indices at [1] must be in the range [0, 2) but is 2");
    expect_bad_box(problem, {.boxes = good, .indices = {0, 1, -1, 1}},
                   "box_indices at [2] must be in the range [0, 2) but is -1");
    Values bad = good;
    bad[14] = -std::nan("");
    expect_bad_box(problem, {.boxes = bad, .indices = {0, 1, 0, 1}},
                   "boxes at [3] must be finite but has nan");
    bad[1] = -kInfinity;
    expect_bad_box(problem, {.boxes = bad, .indices = {0, 1, 0, 1}},
                   "boxes at [0] must be finite but has -inf");
    if (problem.op == Op::crop_and_resize_grad_image || problem.op == Op::roi_align_grad) return;
    problem.shape[0] = 0;
    expect_bad_box(problem, {.boxes = good, .indices = {0, 0, 0, 0}},
                   "box_indices at [0] must be in the range [0, 0) but is 0");
  });
}

TEST(BoxValidation, Tensors) {
  TestTensor x(DType::uint8, {1, 4, 4}, {1});
  TestTensor boxes(DType::float32, {2, 4}, {0});
  TestTensor indices(DType::int32, {2}, {0});
  TestTensor whole_boxes(DType::int32, {2, 4}, {0});
  TestTensor forward_indices(DType::float32, {2}, {0});
  TestTensor few_indices(DType::int32, {1}, {0});
  TestTensor dy(DType::float32, {2, 3, 2}, {0});
  const CropOptions options{"NHW", {3}};
  EXPECT_EQ(crop_and_resize(x, boxes, indices, options)->dtype(), DType::float32);
  EXPECT_EQ(crop_and_resize(x, whole_boxes, indices, options).status().message(),
            "crop_and_resize: boxes must have dtype float16, bfloat16, float32 or float64 but has "
            "dtype int32");
  EXPECT_EQ(crop_and_resize(x, boxes, forward_indices, options).status().message(),
            "crop_and_resize: box_indices must have dtype int32 or int64 but has dtype float32");
  EXPECT_EQ(crop_and_resize(x, boxes, few_indices, options).status().message(),
            "crop_and_resize: box_indices must have shape [2] but has shape [1]");
  EXPECT_EQ(crop_and_resize_grad_boxes(x, dy, boxes, indices, options).status().message(),
            "crop_and_resize_grad_boxes: dy must have shape [2, 3, 3] but has shape [2, 3, 2]");

  const ConstTensorView shape{.shape = {1, 4, 4}};
  RoiAlignOptions region{"NHW", {3, 2}, true};
  EXPECT_TRUE(roi_align_grad(shape, dy, boxes, indices, region).ok());
  region.mode = RoiMode::max;
  EXPECT_EQ(roi_align_grad(shape, dy, boxes, indices, region).status().message(),
            "roi_align_grad: x is not empty but its data is null");
}

}  // namespace
}  // namespace poolkit::testing
