// Window ops at the extents where other libraries' CUDA kernels have broken.

#include <algorithm>

#include "core/environment.h"
#include "poolkit/ops.h"
#include "support/on_cuda.h"

namespace poolkit::testing {
namespace {

// The CPU is the reference here, since the oracle would take minutes. The elements are small
// integers, so that sums are exact in any order.
void expect_as_on_the_cpu(const std::string& text) {
  SCOPED_TRACE(text);
  const Plan plan = Plan::create(problem_of(text)).value();
  Random random(1);
  std::vector<Tensor> here;
  std::vector<Tensor> there;
  for (const TensorDescription& input : plan.inputs()) {
    TestTensor pattern(input.dtype, {1009}, random_values(random, input.dtype, 1009, Data::ties));
    Tensor& tensor = here.emplace_back(Tensor::allocate(input.dtype, input.shape).value());
    const int64_t bytes = tensor.size() * size_of(input.dtype);
    for (int64_t at = 0; at < bytes; at += std::ssize(pattern.bytes())) {
      std::copy_n(pattern.bytes().data(), std::min(bytes - at, std::ssize(pattern.bytes())),
                  tensor.data<std::byte>() + at);
    }
    there.push_back(Tensor::copy_of(tensor, Device::cuda()).value());
  }
  const auto result_of = [&](const std::vector<Tensor>& inputs) {
    Tensor result =
        Tensor::allocate(plan.problem().dtype, plan.output_shape(), inputs[0].device()).value();
    const TensorView view = result;
    EXPECT_EQ(
        plan.run(std::vector<ConstTensorView>(inputs.begin(), inputs.end()), {&view, 1}).message(),
        "ok");
    return Tensor::copy_of(result, Device::cpu()).value();
  };
  const Tensor expected = result_of(here);
  const Tensor actual = result_of(there);
  const auto* bytes = expected.data<std::byte>();
  EXPECT_TRUE(std::equal(bytes, bytes + expected.size() * size_of(expected.dtype()),
                         actual.data<std::byte>()));
}

TEST(CudaWindowExtents, ABatchOf65536) {
  for (const std::string op :
       {"max_pool", "avg_pool divisor=4", "max_pool_grad", "avg_pool_grad divisor=4"}) {
    expect_as_on_the_cpu(op + " shape=65536,1,3,2 layout=NCHW window=2 strides=1");
    expect_as_on_the_cpu(op + " shape=65536,2,2,4 layout=NHWC window=2");
  }
}

TEST(CudaWindowExtents, AMillionChannels) {
  for (const std::string op : {"max_pool", "avg_pool_grad"}) {
    expect_as_on_the_cpu(op + " shape=1,1000000,2 layout=NCW window=2");
    expect_as_on_the_cpu(op + " shape=1,2,1000000 layout=NWC window=2");
  }
}

TEST(CudaWindowExtents, AnAxisOf16777217) {
  expect_as_on_the_cpu("max_pool shape=16777217 dtype=int8 layout=W window=8 padding=same");
  expect_as_on_the_cpu(
      "min_pool shape=16777217 dtype=int8 layout=W window=2 strides=4097 dilation=3");
}

TEST(CudaWindowExtents, AWindowOf2049) {
  for (const std::string op :
       {"max_pool", "avg_pool divisor=4", "max_pool_grad", "avg_pool_grad divisor=4"}) {
    expect_as_on_the_cpu(op + " shape=2,5000 layout=CW window=2049 strides=1");
    expect_as_on_the_cpu(op + " shape=4100,4 layout=WC window=2049");
  }
}

TEST(CudaWindowExtents, WindowsWithoutElementsCostNothing) {
  expect_as_on_the_cpu(
      "max_pool shape=512,512,0 layout=DHW window=1023,1023,1 strides=1 padding=511,511,1:0");
}

// The planes are too large for one block of `coloured_scatter`.
TEST(CudaWindowExtents, RowsOfPaddingCostNothing) {
  for (const std::string op : {"max_pool_grad", "avg_pool_grad divisor=4"}) {
    expect_as_on_the_cpu(op +
                         " shape=40,5,1000 layout=CHW window=536870913,2 strides=1,2 padding=same");
  }
}

TEST(CudaWindowExtents, ALongWindowOverLittleOfItsAxis) {
  expect_as_on_the_cpu("max_pool shape=1000003 dtype=int16 layout=W window=9000 strides=1000003");
}

// Only the elements that the windows read are ever touched.
TEST(CudaWindowExtents, OffsetsAndIndicesBeyondThirtyTwoBits) {
  constexpr int64_t kWidth = (int64_t{1} << 31) + 64;
  Tensor x = Tensor::allocate(DType::uint8, {2, kWidth}, Device::cuda()).value();
  const std::array<uint8_t, 4> elements{5, 7, 6, 9};
  for (int i = 0; i < 4; ++i) {
    ASSERT_TRUE(copy_bytes(x.data<uint8_t>() + i / 2 * kWidth + i % 2 * INT32_MAX, x.device(),
                           &elements[i], Device::cpu(), 1)
                    .ok());
  }
  const auto pooled =
      max_pool_with_indices(x, {"HW", {2}, {INT32_MAX}, {}, {1, INT32_MAX}}).value();
  EXPECT_EQ(values_of(pooled.values), Values{9});
  EXPECT_EQ(values_of(pooled.indices), Values{kWidth + INT32_MAX});
  const ConstTensorView first_elements{x.data(), x.dtype(), {2, 1}, {kWidth, 1}, x.device()};
  EXPECT_EQ(values_of(max_pool(first_elements, {"CW", {1}, {1}, Padding::uniform(1)}).value()),
            (Values{0, 5, 0, 0, 6, 0}));
}

TEST(CudaWindowExtents, MoreThanTwoToThe31Elements) {
  if (!is_switched_on("POOLKIT_TEST_HUGE")) GTEST_SKIP() << "set POOLKIT_TEST_HUGE=1";
  expect_as_on_the_cpu("max_pool shape=33,512,512,256 dtype=int8 layout=NHWC window=2");
  expect_as_on_the_cpu("max_pool shape=2147483777 dtype=int8 layout=W window=300");
}

}  // namespace
}  // namespace poolkit::testing
