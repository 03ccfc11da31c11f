#include "each_op.h"

#include <cmath>

namespace poolkit::testing {
namespace {

constexpr std::string_view kWithIndices = " indices";

std::string options_for(Op op) {
  const Options options = default_options(op);
  std::string layout = " layout=NHWC";
  if (std::holds_alternative<PoolOptions>(options)) {
    const bool is_lp = op == Op::lp_pool || op == Op::lp_pool_grad;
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
  if (op == Op::where) return " dtype=bool";
  return op == Op::logical_and ? " dtype=bool other_shape=4" : " other_shape=4";
}

Plan plan_of(std::string text) {
  if (text.ends_with(kWithIndices)) text.resize(text.size() - kWithIndices.size());
  return Plan::create(problem_of(text)).value();
}

TestTensor input_for(const TensorDescription& input, Random& random) {
  if (input.name == "boxes") return {input.dtype, input.shape, Values{0.125, 0.25, 0.875, 0.75}};
  if (input.name == "box_indices") return {input.dtype, input.shape, Values{0}};
  if (input.name == "indices") return {input.dtype, input.shape, Values{3, 0, 5, 1, 1}};
  return {input.dtype, input.shape, random_values(random, input.dtype, 101, Data::ties)};
}

}  // namespace

std::vector<std::string> problems_of_each_op(int batch) {
  const std::string count = std::to_string(batch);
  const std::string shape = " shape=" + count + ",6,6,4";
  std::vector<std::string> problems;
  for (const Op op : all_ops()) {
    problems.push_back(std::string(name_of(op)) + shape + options_for(op));
    if (other_input_of(op) == "boxes") problems.back() += " other_shape=" + count + ",4";
  }
  problems.push_back("max_pool_grad" + shape + options_for(Op::max_pool) +
                     std::string(kWithIndices));
  const std::string wide = " shape=" + count + ",3,900 layout=NHW window=2,500 strides=1";
  for (const char* op : {"max_pool", "avg_pool", "max_pool_grad", "avg_pool_grad"}) {
    problems.push_back(op + wide);
  }
  return problems;
}

DeviceCall::DeviceCall(const std::string& text, Device device) : plan_(plan_of(text)) {
  Random random(1);
  std::vector<TensorDescription> descriptions = plan_.inputs();
  if (text.ends_with(kWithIndices))
    descriptions.push_back({"indices", DType::int32, plan_.forward_shape()});
  for (const TensorDescription& input : descriptions) {
    has_indices_ = has_indices_ || input.name.ends_with("indices");
    device_inputs_.emplace_back(inputs_.emplace_back(input_for(input, random)), false, device);
  }
  const std::vector<ConstTensorView> views(inputs_.begin(), inputs_.end());
  const std::vector<TensorView> described = plan_.describe_outputs(views).value();
  for (const TensorView& output : described) {
    device_outputs_.emplace_back(outputs_.emplace_back(output.dtype, output.shape), false, device);
  }
  expected_ = outputs_;
  const Status status =
      plan_.run(views, std::vector<TensorView>(expected_.begin(), expected_.end()));
  EXPECT_TRUE(status.ok()) << status.message();
}

Status DeviceCall::run(const RunOptions& options) const {
  return plan_.run(std::vector<ConstTensorView>(device_inputs_.begin(), device_inputs_.end()),
                   std::vector<TensorView>(device_outputs_.begin(), device_outputs_.end()),
                   options);
}

void DeviceCall::expect_right_outputs(void* stream) {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    TestTensor actual = outputs_[i];
    device_outputs_[i].read_into(actual, stream);
    expect_right_output(i, actual);
  }
}

void DeviceCall::expect_right_output(size_t index, const ConstTensorView& actual) {
  EXPECT_EQ(actual.dtype, expected_[index].view().dtype);
  EXPECT_EQ(actual.shape, expected_[index].view().shape);
  Expected expected{{}, expected_[index].values(), {}, {}};
  // The inputs are small integers.
  for (const double value : expected.values) expected.magnitudes.push_back(std::abs(value) + 10);
  EXPECT_TRUE(matches(actual.dtype, values_of(actual), expected));
}

void DeviceCall::spoil_outputs() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const TensorView& view = device_outputs_[i].view();
    const auto& bytes = outputs_[i].bytes();
    EXPECT_TRUE(copy_bytes(view.data, view.device, bytes.data(), Device::cpu(), bytes.size()).ok());
  }
  EXPECT_TRUE(synchronize(device_outputs_[0].view().device).ok());
}

}  // namespace poolkit::testing
