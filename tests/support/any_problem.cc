#include "support/any_problem.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "ops/op_table.h"
#include "support/each_op.h"
#include "support/fence.h"
#include "support/oracles/box_check.h"
#include "support/oracles/filter_check.h"
#include "support/oracles/select_check.h"

namespace poolkit::testing {
namespace {

constexpr int64_t kMaxElements = 6000;

std::vector<Shape> shapes_of(const Plan& plan) {
  std::vector<Shape> shapes{plan.problem().shape};
  if (plan.problem().op == Op::where) return shapes;
  for (const auto& tensors : {plan.inputs(), plan.outputs()}) {
    for (const TensorDescription& tensor : tensors) shapes.push_back(tensor.shape);
  }
  return shapes;
}

bool is_small(const Shape& shape) { return count_of(shape) <= kMaxElements; }

// The oracles also visit the other axes of an empty tensor.
bool is_small_even_if_filled(Shape shape) {
  std::ranges::replace(shape, 0, 1);
  return is_small(shape);
}

// The oracles take each sample, and each power, as it comes.
bool oracle_can_do(const Plan& plan) {
  const Problem& problem = plan.problem();
  if (!std::ranges::all_of(shapes_of(plan), is_small_even_if_filled)) return false;
  if (const auto* pool = std::get_if<PoolOptions>(&problem.options); pool != nullptr && pool->p) {
    if (*pool->p < 0.25 || *pool->p > 4) return false;
  }
  if (const auto* block = std::get_if<BlockOptions>(&problem.options)) {
    return !equal_ignoring_case(block->layout, "NCHW_VECT_C");
  }
  if (const auto* regions = std::get_if<RoiAlignOptions>(&problem.options)) {
    const double scale = std::abs(regions->spatial_scale);
    if (regions->sampling_ratio > 4 || scale < 0.25 || scale > 64) return false;
  }
  if (other_input_of(problem.op) == "boxes" && count_of(problem.shape) == 0) return false;
  return count_of(problem.shape) * std::abs(count_of(plan.forward_shape())) <= 1 << 20;
}

// Some oracles know only upper case.
Problem in_upper_case(Problem problem) {
  std::visit(
      [](auto& options) {
        if constexpr (requires { options.layout; }) {
          for (char& letter : options.layout)
            letter = upper_case(letter) == 'L' ? 'W' : upper_case(letter);
        }
      },
      problem.options);
  return problem;
}

void verify(const Problem& problem, Random& random, const Trial& trial) {
  if (other_input_of(problem.op) == "boxes") {
    check_random_boxes(problem, random, trial);
  } else if (other_input_of(problem.op) == "b") {
    check_comparison(problem, random, trial);
  } else if (problem.op == Op::where) {
    check_where(problem.shape, draw(random, 1, 4), random, trial);
  } else if (problem.op == Op::gather) {
    check_gather(problem, random, trial);
  } else if (std::holds_alternative<UnpoolOptions>(problem.options)) {
    check_unpool(problem, random, trial, one_in(random, 4));
  } else {
    check_against_oracle(problem, random, trial);
  }
}

// Boxes lie anywhere, and indices may be out of range.
void run_unverified(const Plan& plan, Random& random) {
  std::vector<TestTensor> inputs;
  for (const TensorDescription& input : plan.inputs()) {
    if (input.name != "boxes") {
      inputs.push_back(input_for(input, random));
      continue;
    }
    Values ends(count_of(input.shape));
    for (double& end : ends) {
      end = one_in(random, 3) ? kOddReals[draw(random, 0, kOddReals.size() - 1)]
                              : static_cast<double>(draw(random, -8, 40)) / 8;
    }
    inputs.emplace_back(input.dtype, input.shape, ends);
  }
  const auto described =
      plan.describe_outputs(std::vector<ConstTensorView>(inputs.begin(), inputs.end()));
  ASSERT_TRUE(described.ok()) << described.status().message();
  std::vector<TestTensor> outputs;
  for (const TensorView& output : *described) outputs.emplace_back(output.dtype, output.shape);
  for (const Fence::Side side : {Fence::Side::below, Fence::Side::above}) {
    const Status status = run_fenced(plan, inputs, outputs, side, {.check = false});
    EXPECT_TRUE(status.ok()) << status.message();
  }
}

}  // namespace

void expect_clear_error(const Status& status, std::string_view op) {
  EXPECT_TRUE(status.code() == StatusCode::invalid_argument ||
              status.code() == StatusCode::unsupported)
      << status.message();
  EXPECT_EQ(status.op(), op) << status.message();
  EXPECT_NE(status.argument(), "") << status.message();
  EXPECT_TRUE(status.detail().starts_with(status.argument())) << status.message();
}

Outcome check_any_problem(const Problem& problem, Random& random, const Trial& trial) {
  const std::string text = to_string(problem);
  SCOPED_TRACE(text);
  const auto plan = Plan::create(problem);
  if (!plan.ok()) {
    expect_clear_error(plan.status(), name_of(problem.op));
    return Outcome::refused;
  }
  EXPECT_NE(plan->kernel(), "");
  const auto replayed = Plan::create(problem_of(text));
  EXPECT_TRUE(replayed.ok() && replayed->output_shape() == plan->output_shape());

  if (!std::ranges::all_of(shapes_of(*plan), is_small)) return Outcome::planned;
  if (row_of(problem.op).computes.family == OpFamily::filter) {
    // A border makes work that the tensors' sizes do not bound.
    if (oracle_filter_work(problem) > 1 << 18) return Outcome::planned;
    check_filter(problem, random, trial, one_in(random, 4));
    return Outcome::verified;
  }
  if (!oracle_can_do(*plan)) {
    run_unverified(*plan, random);
    return Outcome::ran;
  }
  verify(in_upper_case(problem), random, trial);
  return Outcome::verified;
}

}  // namespace poolkit::testing
