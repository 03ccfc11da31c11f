#include "support/each_op.h"

#include <algorithm>

#include "ops/implementation.h"

namespace poolkit::testing {
namespace {

constexpr std::string_view kWithIndices = " indices";

std::string options_for(Op op) {
  const Options options = default_options(op);
  std::string layout = " layout=NHWC";
  if (std::holds_alternative<PoolOptions>(options)) {
    const bool is_lp = row_of(op).takes_extra_field("p");
    return layout + " window=3 strides=2 padding=1" + (is_lp ? " p=2" : "");
  }
  if (std::holds_alternative<BlockOptions>(options)) return layout + " block=2";
  if (std::holds_alternative<AdaptiveOptions>(options)) return layout + " output_size=4";
  if (std::holds_alternative<GlobalOptions>(options)) return layout;
  if (std::holds_alternative<UnpoolOptions>(options)) return layout + " output_size=9";
  if (std::holds_alternative<CropOptions>(options)) return layout + " crop_size=3";
  if (std::holds_alternative<RoiAlignOptions>(options))
    return layout + " output_size=2 aligned=true";
  if (op == Op::reduce_window) return " reducer=sum window=1,2,2,2 base_dilation=1,2,1,1";
  if (op == Op::select_and_scatter) return " select=min window=1,2,2,2";
  if (op == Op::gather) return " axis=1 other_shape=5";
  if (op == Op::window_filter) return " reducer=median window=1,3,3,1";
  if (op == Op::rolling) return " reducer=std window=3 axis=1 missing=nan min_count=1";
  if (op == Op::block_reduce) return " reducer=mode block=2 axes=1,2";
  const OpRow& row = row_of(op);
  return std::string(row.has(kBoolOnly) ? " dtype=bool" : "") +
         (row.other_input() ? " other_shape=4" : "");
}

Plan plan_of(std::string text, const Override& override) {
  if (text.ends_with(kWithIndices)) text.resize(text.size() - kWithIndices.size());
  return Plan::Implementation::create(problem_of(text), override).value();
}

}  // namespace

std::vector<Problem> plain_problem_of_each_op(int batch) {
  std::vector<Problem> problems;
  for (const Op op : all_ops()) {
    Problem& problem =
        problems.emplace_back(problem_of(std::string(name_of(op)) + options_for(op)));
    problem.shape = {batch, 6, 6, 4};
    if (other_input_of(op) == "boxes") problem.other_shape = {batch, 4};
  }
  return problems;
}

std::vector<std::string> problems_of_each_op(int batch) {
  std::vector<std::string> problems;
  for (const Problem& problem : plain_problem_of_each_op(batch))
    problems.push_back(to_string(problem));
  problems.push_back(problems[static_cast<int>(Op::max_pool_grad)] + std::string(kWithIndices));
  const std::string wide =
      " shape=" + std::to_string(batch) + ",3,900 layout=NHW window=2,500 strides=1";
  for (const char* op : {"max_pool", "avg_pool", "max_pool_grad", "avg_pool_grad"}) {
    problems.push_back(op + wide);
  }
  return problems;
}

std::vector<std::string> problems_of_each_cuda_op(int batch) {
  std::vector<std::string> problems = problems_of_each_op(batch);
  std::erase_if(problems, [](const std::string& text) {
    return row_of(*parse_op(text.substr(0, text.find(' ')))).has(kCpuOnly);
  });
  return problems;
}

TestTensor input_for(const TensorDescription& input, Random& random) {
  if (input.name == "boxes") return {input.dtype, input.shape, Values{0.125, 0.25, 0.875, 0.75}};
  if (input.name == "box_indices") return {input.dtype, input.shape, Values{0}};
  if (input.name == "indices") return {input.dtype, input.shape, Values{3, 0, 5, 1, 1}};
  return {input.dtype, input.shape, random_values(random, input.dtype, 101, Data::ties)};
}

SampleCall::SampleCall(const std::string& text, const Override& override)
    : plan(plan_of(text, override)) {
  Random random(1);
  for (const TensorDescription& input : plan.inputs()) inputs.push_back(input_for(input, random));
  if (text.ends_with(kWithIndices))
    inputs.push_back(input_for({"indices", DType::int32, plan.forward_shape()}, random));
  const std::vector<TensorView> described = plan.describe_outputs(input_views()).value();
  for (const TensorView& output : described) blanks.emplace_back(output.dtype, output.shape);
  expected = blanks;
  const std::vector<TensorView> views(expected.begin(), expected.end());
  Status status = plan.run(input_views(), views);
  if (status.argument() == "kernel") {
    plan = plan_of(text, {.tile_extent = override.tile_extent});
    status = plan.run(input_views(), views);
  }
  EXPECT_TRUE(status.ok()) << status.message();
}

bool SampleCall::are_expected(const std::vector<TestTensor>& outputs) const {
  return std::ranges::equal(outputs, expected, [](const TestTensor& a, const TestTensor& b) {
    return a.bytes() == b.bytes();
  });
}

bool SampleCall::repeats(const RunOptions& options) {
  std::vector<TestTensor> outputs = blanks;
  const std::vector<TensorView> views(outputs.begin(), outputs.end());
  return plan.run(input_views(), views, options).ok() && are_expected(outputs);
}

}  // namespace poolkit::testing
