// Naming devices, and tensors that live on one.

#include "poolkit/info.h"
#include "poolkit/ops.h"
#include "support/on_cuda.h"

namespace poolkit::testing {
namespace {

TEST(Device, NamesReadBack) {
  for (const Device device : {Device::cpu(), Device::cuda(), Device::cuda(12)}) {
    EXPECT_EQ(*parse_device(to_string(device)), device);
  }
  EXPECT_EQ(*parse_device("CUDA"), Device::cuda(0));
  for (const char* name : {"", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999", "cpu:1"}) {
    EXPECT_EQ(parse_device(name).status().code(), StatusCode::invalid_argument) << name;
  }
}

TEST(Device, OneThatIsNotThereIsRefused) {
  EXPECT_EQ(devices(), (std::vector<std::string_view>{"cpu", "cuda"}));
  const Status status = check_device(Device::cuda(cuda_device_count()));
  EXPECT_EQ(status.code(), StatusCode::device_error);
  EXPECT_NE(status.message().find("is not available: the driver shows"), std::string::npos);
  EXPECT_EQ(check_device(Device::cuda(-1)).code(), StatusCode::invalid_argument);
}

TEST(DeviceTensor, CopiesKeepValuesAndMemoryOrder) {
  TestTensor source(DType::float32, {2, 3}, Values{1, 2, 3, 4, 5, 6}, {.order = {1, 0}});
  const Tensor there = Tensor::copy_of(source, Device::cuda()).value();
  EXPECT_EQ(there.device(), Device::cuda());
  const Tensor back = Tensor::copy_of(there, Device::cpu()).value();
  EXPECT_EQ(back.strides(), (Strides{1, 2}));
  EXPECT_EQ(values_of(back), source.values());

  TestTensor ragged(DType::float32, {4, 4}, Arrangement{.ragged = true});
  EXPECT_EQ(Tensor::copy_of(ragged, Device::cuda()).status().code(), StatusCode::unsupported);
}

TEST(DeviceTensor, AllOfAnOpsTensorsShareADevice) {
  TestTensor x(DType::float32, {4}, Values{1});
  TestTensor half(DType::float32, {2}, Values{1});
  const DeviceCopy there(x);
  EXPECT_EQ(max_pool_grad(there, half, {"W", {2}}).status().message(),
            "max_pool_grad: dy must be on cuda:0, as x is, but is on cpu");
  const auto plan = Plan::create(problem_of("max_pool shape=4 layout=W window=2"));
  EXPECT_EQ(plan->run({there}, {half.view()}).message(),
            "max_pool: out must be on cuda:0, as x is, but is on cpu");
}

TEST(DeviceTensor, TheHostsMemoryUnderACudaLabelIsRefused) {
  TestTensor x(DType::float32, {4}, Values{1});
  ConstTensorView mislabelled = x;
  mislabelled.device = Device::cuda();
  EXPECT_EQ(max_pool(mislabelled, {"W", {2}}).status().message(),
            "max_pool: x is said to be on cuda:0 but its data is not CUDA's memory");
}

}  // namespace
}  // namespace poolkit::testing
