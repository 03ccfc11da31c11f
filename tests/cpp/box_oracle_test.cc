// The box ops against their oracle, on random problems.

#include "support/box_oracle.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "core/types.h"
#include "ops/implementation.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

using Kernels = std::set<std::string_view>;

Kernels check_boxes(const Problem& problem, const BoxInputs& values, Random& random,
                    const Trial& trial, DType box_type = DType::float64) {
  SCOPED_TRACE(to_string(problem));
  const auto plan = Plan::create(problem);
  EXPECT_TRUE(plan.ok()) << plan.status().message();
  if (!plan.ok()) return {};
  const Expected expected = oracle_boxes(problem, values);

  Arranger images(random, problem.shape.size(), trial.placement);
  Arranger lists(random, 2, trial.placement);
  const auto arrange = [&](DType dtype, const Shape& shape) {
    if (shape.size() == 1) return Arranger(random, 1, trial.placement).next(size_of(dtype));
    return (shape.size() == 2 ? lists : images).next(size_of(dtype));
  };
  std::vector<TestTensor> inputs;
  for (const TensorDescription& input : plan->inputs()) {
    const auto add = [&](DType dtype, const Values& elements) {
      inputs.emplace_back(dtype, input.shape, elements, arrange(dtype, input.shape));
    };
    if (input.name == "x") add(input.dtype, values.x);
    if (input.name == "dy") add(input.dtype, values.dy);
    if (input.name == "boxes") add(box_type, values.boxes);
    if (input.name == "box_indices")
      add(pick(random, {DType::int32, DType::int64}), values.indices);
  }
  const DType dtype = plan->outputs()[0].dtype;
  const std::vector<TestTensor> outputs{{dtype, expected.shape, arrange(dtype, expected.shape)}};
  return run_everywhere(problem, trial, inputs, outputs, [&](std::vector<TestTensor>& results) {
    EXPECT_TRUE(matches(dtype, results[0].values(), expected));
  });
}

// An end of a box, where the image is [0, 1].
double random_end(Random& random) {
  if (one_in(random, 4)) return static_cast<double>(draw(random, -2, 6)) / 4;
  if (one_in(random, 4)) return static_cast<double>(draw(random, 0, 1));
  return static_cast<double>(draw(random, -200, 1200)) / 1000;
}

Kernels check_random_problem(Op op, Random& random) {
  const bool crops = op != Op::roi_align && op != Op::roi_align_grad;
  std::string layout = pick(random, {"NCHW", "NHWC", "NCHW", "NHWC", "NHW"});
  if (one_in(random, 5)) std::shuffle(layout.begin(), layout.end(), random);
  const int64_t images = draw(random, 1, 3);
  const int64_t height = draw(random, 1, 12);
  const int64_t width = draw(random, 1, one_in(random, 4) ? 40 : 12);
  const int64_t channels = one_in(random, 3) ? draw(random, 5, 70) : draw(random, 1, 4);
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
  const DType real = is_integer(problem.dtype) ? DType::float32 : problem.dtype;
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

  Trial trial = random_trial(random);
  const bool has_winners = op == Op::roi_align_grad && mode != RoiMode::avg;
  if (has_winners || is_integer(problem.dtype) || one_in(random, 2)) trial.data = Data::smooth;
  BoxInputs inputs;
  inputs.x = random_values(random, problem.dtype, count_of(problem.shape), trial.data);
  // Beyond 2^53 the oracle's doubles cannot say what the tensor holds.
  if (problem.dtype == DType::uint64)
    std::ranges::replace_if(inputs.x, [](double v) { return v > 1e9; }, 1e9);
  inputs.dy = random_values(random, real, count_of(oracle_crop_shape(problem)),
                            trial.data == Data::hostile ? Data::hostile : Data::smooth);
  const DType box_type =
      pick(random, {DType::float32, DType::float64, DType::float16, DType::bfloat16});
  for (int64_t box = 0; box < boxes; ++box) {
    std::array ends{random_end(random), random_end(random), random_end(random), random_end(random)};
    for (int i = 0; i < 2; ++i) {
      if (ends[i] > ends[i + 2] && !one_in(random, 4)) std::swap(ends[i], ends[i + 2]);
    }
    for (int i = 0; i < 4; ++i) {
      const double extent = crops ? 1 : static_cast<double>(i % 2 == 0 ? width : height) / scale;
      inputs.boxes.push_back(round_to(box_type, ends[i] * extent));
    }
    inputs.indices.push_back(static_cast<double>(draw(random, 0, images - 1)));
  }
  if (has_winners) silence_close_calls(problem, inputs);
  return check_boxes(problem, inputs, random, trial, box_type);
}

class BoxOracle : public ::testing::TestWithParam<Op> {};

TEST_P(BoxOracle, RandomProblems) {
  Random random(static_cast<int>(GetParam()));
  Kernels ran;
  for (int round = 0; round < scaled(300) && !HasFailure(); ++round) {
    ran.merge(check_random_problem(GetParam(), random));
  }
  const bool forward = GetParam() == Op::crop_and_resize || GetParam() == Op::roi_align;
  for (const std::string_view kernel : kernel_names(GetParam())) {
    EXPECT_EQ(ran.contains(kernel), forward || kernel != "rows") << kernel;
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, BoxOracle,
                         ::testing::Values(Op::crop_and_resize, Op::crop_and_resize_grad_image,
                                           Op::crop_and_resize_grad_boxes, Op::roi_align,
                                           Op::roi_align_grad),
                         [](const auto& test) { return std::string(name_of(test.param)); });

}  // namespace
}  // namespace poolkit::testing
