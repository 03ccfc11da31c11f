// Every op through the C ABI. The oracle has judged the C++ API, so that is the reference here.

#include <poolkit/plan.h>

#include <cmath>
#include <cstring>

#include "support.h"

namespace poolkit::testing {
namespace {

std::vector<Tensor> run_in_cpp(const std::string& text, const Arrays& arrays) {
  const Plan plan = Plan::create(parse_problem(text).value()).value();
  std::vector<ConstTensorView> inputs;
  for (const TensorDescription& input : plan.inputs()) {
    inputs.push_back({arrays.tensors[inputs.size()].data, input.dtype, input.shape});
  }
  std::vector<Tensor> outputs;
  const std::vector<TensorView> described = plan.describe_outputs(inputs).value();
  outputs.reserve(described.size());
  for (const TensorView& output : described) {
    outputs.push_back(Tensor::allocate(output.dtype, output.shape).value());
  }
  EXPECT_TRUE(plan.run(inputs, std::vector<TensorView>(outputs.begin(), outputs.end())).ok());
  return outputs;
}

// Devices may add in different orders.
void expect_close(const Bytes& actual, const Tensor& expected) {
  for (int64_t i = 0; i < expected.size(); ++i) {
    float value = 0;
    std::memcpy(&value, &actual[i * sizeof value], sizeof value);
    const float wanted = expected.data<float>()[i];
    ASSERT_NEAR(value, wanted, 1e-4 * (1 + std::abs(wanted))) << "element " << i;
  }
}

void expect_every_op_to_match_cpp(poolkit_device device, int batch) {
  ASSERT_EQ(problem_of_each_op(batch).size(), all_ops().size());
  for (const std::string& text : device.kind == POOLKIT_DEVICE_CPU
                                     ? problem_of_each_op(batch)
                                     : problem_of_each_cuda_op(batch)) {
    SCOPED_TRACE(text);
    const auto plan = plan_of(text);
    const std::vector<Tensor> expected = run_in_cpp(text, inputs_for(plan, kCpu));
    const Arrays inputs = inputs_for(plan, device);
    const Arrays outputs = outputs_for(plan, inputs);
    require(run(plan, inputs, outputs));
    ASSERT_EQ(outputs.count(), std::ssize(expected));
    for (int i = 0; i < outputs.count(); ++i) {
      const poolkit_tensor& output = outputs.tensors[i];
      EXPECT_EQ(output.device.kind, device.kind);
      ASSERT_EQ(poolkit_dtype_name(output.dtype), name_of(expected[i].dtype()));
      ASSERT_EQ(Shape(output.shape, output.shape + output.rank), expected[i].shape());
      EXPECT_EQ(expected[i].size() == 0, batch == 0);
      const Bytes actual = outputs.read(i);
      if (device.kind == POOLKIT_DEVICE_CUDA && output.dtype == POOLKIT_FLOAT32) {
        expect_close(actual, expected[i]);
      } else {
        EXPECT_TRUE(std::equal(actual.begin(), actual.end(), expected[i].data<std::byte>()));
      }
    }
  }
}

bool has_cuda() { return poolkit_check_device(kCuda, &error) == POOLKIT_OK; }

TEST(EveryOp, MatchesCppOnTheCpu) {
  for (const int batch : {0, 2}) expect_every_op_to_match_cpp(kCpu, batch);
}

TEST(EveryOp, MatchesCppOnCuda) {
  if (!has_cuda()) GTEST_SKIP() << error.message;
  for (const int batch : {0, 2}) expect_every_op_to_match_cpp(kCuda, batch);
}

TEST(EveryOp, SaysWhyADeviceIsMissing) {
  const poolkit_device missing{POOLKIT_DEVICE_CUDA, poolkit_cuda_device_count()};
  ASSERT_EQ(poolkit_check_device(missing, &error), POOLKIT_DEVICE_ERROR);
  const std::string reason = error.message + std::strlen("poolkit_check_device");
  EXPECT_TRUE(reason.starts_with(": cuda:" + std::to_string(missing.index) + " is not available"));
  EXPECT_TRUE(reason.find("driver") != std::string::npos ||
              reason.find("built without CUDA") != std::string::npos)
      << reason;

  poolkit_buffer* buffer = nullptr;
  expect_error(poolkit_buffer_create(missing, 8, &buffer, &error), "poolkit_buffer_create" + reason,
               POOLKIT_DEVICE_ERROR);
  for (const std::string& text : problem_of_each_cuda_op()) {
    const auto plan = plan_of(text);
    Arrays inputs = inputs_for(plan, kCpu);
    Arrays outputs = outputs_for(plan, inputs);
    for (poolkit_tensor& tensor : inputs.tensors) tensor.device = missing;
    for (poolkit_tensor& tensor : outputs.tensors) tensor.device = missing;
    expect_error(run(plan, inputs, outputs), poolkit_op_name(info_of(plan).op) + reason,
                 POOLKIT_DEVICE_ERROR);
  }
}

TEST(EveryOp, RunsOnCudaOrSaysThatItCannot) {
  for (const poolkit_op op :
       {POOLKIT_OP_WINDOW_FILTER, POOLKIT_OP_ROLLING, POOLKIT_OP_BLOCK_REDUCE}) {
    const auto plan = plan_of(problem_of_each_op()[op]);
    Arrays inputs = inputs_for(plan, kCpu);
    Arrays outputs = outputs_for(plan, inputs);
    inputs.tensors[0].device = outputs.tensors[0].device = kCuda;
    expect_error(
        run(plan, inputs, outputs),
        poolkit_op_name(op) +
            std::string(": x must be on cpu, since the op has no CUDA kernel, but is on cuda:0"),
        POOLKIT_UNSUPPORTED);
  }
}

}  // namespace
}  // namespace poolkit::testing
