// What a build without nvcc does when it is asked for CUDA.

#include <gtest/gtest.h>

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "poolkit/info.h"
#include "poolkit/ops.h"

namespace poolkit {
namespace {

void expect_absence(const Status& status) {
  EXPECT_EQ(status.code(), StatusCode::device_error);
  EXPECT_NE(status.message().find("cuda:0 is not available: poolkit was built without CUDA"),
            std::string::npos)
      << status.message();
}

TEST(WithoutCuda, TheCpuIsTheOnlyDevice) {
  EXPECT_EQ(devices(), std::vector<std::string_view>{"cpu"});
  EXPECT_EQ(cuda_device_count(), 0);
  EXPECT_TRUE(check_device(Device::cpu()).ok());
}

TEST(WithoutCuda, ACudaDeviceIsAnErrorThatSaysWhy) {
  std::array<float, 2> bytes{};
  expect_absence(check_device(Device::cuda()));
  expect_absence(synchronize(Device::cuda()));
  expect_absence(order_streams(Device::cuda(), nullptr, nullptr));
  expect_absence(copy_bytes(&bytes[0], Device::cuda(), &bytes[1], Device::cpu(), sizeof(float)));
  expect_absence(Tensor::allocate(DType::float32, {4}, Device::cuda()).status());
}

TEST(WithoutCuda, OpsRunOnTheCpuAlone) {
  const Tensor x = Tensor::allocate(DType::float32, {2}).value();
  ConstTensorView view = x;
  std::array values{1.0F, 2.0F};
  view.data = values.data();
  EXPECT_EQ(*max_pool(view, {"W", {2}}).value().data<float>(), 2);
  view.device = Device::cuda();
  expect_absence(max_pool(view, {"W", {2}}).status());
}

}  // namespace
}  // namespace poolkit
