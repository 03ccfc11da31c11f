#include "support/oracles/box_check.h"

#include <algorithm>
#include <array>

#include "core/types.h"

namespace poolkit::testing {
namespace {

// An end of a box, where the image is [0, 1].
double random_end(Random& random) {
  if (one_in(random, 4)) return static_cast<double>(draw(random, -2, 6)) / 4;
  if (one_in(random, 4)) return static_cast<double>(draw(random, 0, 1));
  return static_cast<double>(draw(random, -200, 1200)) / 1000;
}

}  // namespace

std::set<std::string_view> check_boxes(const Problem& problem, const BoxInputs& values,
                                       Random& random, const Trial& trial, DType box_type) {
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

std::set<std::string_view> check_random_boxes(const Problem& problem, Random& random, Trial trial) {
  const auto* regions = std::get_if<RoiAlignOptions>(&problem.options);
  const auto extent_of = [&](char letter) {
    const std::string& layout =
        regions != nullptr ? regions->layout : std::get<CropOptions>(problem.options).layout;
    return problem.shape[layout.find(letter)];
  };
  const DType real = is_integer(problem.dtype) ? DType::float32 : problem.dtype;
  const bool has_argmax =
      problem.op == Op::roi_align_grad && regions != nullptr && regions->mode != RoiMode::avg;
  if (has_argmax || is_integer(problem.dtype) || one_in(random, 2)) trial.data = Data::smooth;
  BoxInputs inputs;
  inputs.x = random_values(random, problem.dtype, count_of(problem.shape), trial.data);
  // Beyond 2^53 the oracle's doubles cannot say what the tensor holds.
  if (problem.dtype == DType::uint64)
    std::ranges::replace_if(inputs.x, [](double v) { return v > 1e9; }, 1e9);
  inputs.dy = random_values(random, real, count_of(oracle_crop_shape(problem)),
                            trial.data == Data::hostile ? Data::hostile : Data::smooth);
  const DType box_type =
      pick(random, {DType::float32, DType::float64, DType::float16, DType::bfloat16});
  for (int64_t box = 0; box < problem.other_shape[0]; ++box) {
    std::array ends{random_end(random), random_end(random), random_end(random), random_end(random)};
    for (int i = 0; i < 2; ++i) {
      if (ends[i] > ends[i + 2] && !one_in(random, 4)) std::swap(ends[i], ends[i + 2]);
    }
    for (int i = 0; i < 4; ++i) {
      const double extent =
          regions == nullptr
              ? 1
              : static_cast<double>(extent_of(i % 2 == 0 ? 'W' : 'H')) / regions->spatial_scale;
      inputs.boxes.push_back(round_to(box_type, ends[i] * extent));
    }
    inputs.indices.push_back(static_cast<double>(draw(random, 0, extent_of('N') - 1)));
  }
  if (has_argmax) silence_close_calls(problem, inputs);
  return check_boxes(problem, inputs, random, trial, box_type);
}

}  // namespace poolkit::testing
