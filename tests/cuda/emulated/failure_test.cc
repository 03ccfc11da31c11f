// What every op does when CUDA fails it, and what it asks of CUDA when all goes well.

#include <cstdlib>
#include <iostream>

#include "cuda/each_op.h"
#include "emulator/emulator.h"
#include "poolkit/info.h"
#include "poolkit/ops.h"

namespace poolkit::testing {
namespace {

using ::testing::ExitedWithCode;

class Emulated : public ::testing::Test {
 protected:
  void SetUp() override { emulator::reset(); }
  void TearDown() override { emulator::reset(); }

  // Fails each of the op's launches or allocations in turn. Returns how many there are.
  static int64_t fail_each(DeviceCall& call, void (*inject)(int64_t), StatusCode code) {
    const int64_t allocations = emulator::live_allocations();
    for (int64_t skipped = 0;; ++skipped) {
      emulator::reset();
      inject(skipped);
      const Status status = call.run();
      EXPECT_EQ(cudaGetLastError(), cudaSuccess);
      emulator::reset();
      EXPECT_EQ(emulator::live_allocations(), allocations);
      if (status.ok()) return skipped;
      EXPECT_EQ(status.code(), code) << status.message();
      EXPECT_EQ(status.op(), name_of(call.op()));
      EXPECT_EQ(call.run().message(), "ok");
      call.expect_right_outputs();
      if (HasFailure()) return skipped;
    }
  }
};

TEST_F(Emulated, AnyFailedLaunchOrAllocationIsReportedByItsOpAndForgotten) {
  for (const std::string& text : problems_of_each_cuda_op(2)) {
    SCOPED_TRACE(text);
    DeviceCall call(text);
    emulator::reset();
    ASSERT_EQ(call.run().message(), "ok");
    const emulator::CallCounts clean = emulator::call_counts();
    emulator::reset();
    EXPECT_GT(clean.launches, 0);
    EXPECT_EQ(fail_each(call, emulator::fail_launch, StatusCode::device_error), clean.launches);
    EXPECT_EQ(fail_each(call, emulator::fail_allocation, StatusCode::out_of_memory),
              clean.allocations);
  }
}

TEST_F(Emulated, OnlyWhereAndChecksWait) {
  for (const std::string& text : problems_of_each_cuda_op(2)) {
    const DeviceCall call(text);
    for (const bool check : {false, true}) {
      emulator::reset();
      EXPECT_TRUE(call.run({.check = check}).ok());
      EXPECT_EQ(emulator::call_counts().waits,
                call.op() == Op::where || (check && call.has_indices()) ? 1 : 0)
          << text;
    }
  }
}

TEST_F(Emulated, AnErrorThatWasPendingIsNeitherClearedNorBlamed) {
  for (const std::string& text : problems_of_each_cuda_op(2)) {
    SCOPED_TRACE(text);
    DeviceCall call(text);
    ASSERT_EQ(cudaSetDevice(99), cudaErrorInvalidDevice);
    EXPECT_EQ(call.run().message(), "ok");
    call.expect_right_outputs();
    EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidDevice);
  }
}

TEST_F(Emulated, EveryOpFitsATinyGridAndPlainSharedMemory) {
  emulator::reset({.grid_blocks = 2, .shared_bytes = 48 << 10});
  for (const std::string& text : problems_of_each_cuda_op(9)) {
    SCOPED_TRACE(text);
    DeviceCall call(text);
    EXPECT_EQ(call.run().message(), "ok");
    call.expect_right_outputs();
  }
}

TEST_F(Emulated, AnOpTouchesOnlyItsOwnDeviceAndRestoresTheThreads) {
  for (const std::string& text : problems_of_each_cuda_op(2)) {
    SCOPED_TRACE(text);
    DeviceCall call(text, Device::cuda(1));
    EXPECT_EQ(call.run().message(), "ok");
    call.expect_right_outputs();
    EXPECT_EQ(emulator::current_device(), -1);
  }
  EXPECT_EQ(emulator::call_counts().devices_used, 0b10U);
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  EXPECT_TRUE(DeviceCall(problems_of_each_cuda_op(2).front(), Device::cuda(1)).run().ok());
  EXPECT_EQ(emulator::current_device(), 0);
}

TEST_F(Emulated, AnotherDevicesStreamOrMemoryIsAnError) {
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  const DeviceCall call(problems_of_each_cuda_op(2).front(), Device::cuda(1));
  EXPECT_EQ(call.run({.stream = stream}).code(), StatusCode::device_error);
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
  EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess);

  Tensor there = Tensor::allocate(DType::float32, {1}, Device::cuda(1)).value();
  float value = 0;
  EXPECT_EQ(copy_bytes(&value, Device::cpu(), there.data(), Device::cuda(0), 4).message(),
            "copy_bytes: source is said to be on cuda:0 but its data is on cuda:1");
}

TEST_F(Emulated, AReversedViewThatStartsBeforeItsMemoryIsRefused) {
  Tensor memory = Tensor::allocate(DType::uint8, {4}, Device::cuda()).value();
  const ConstTensorView reversed{memory.data<char>() + 3, DType::uint8, {5}, {-1}, Device::cuda()};
  EXPECT_EQ(equal(reversed, reversed).status().message(),
            "equal: a is said to be on cuda:0 but its data is not CUDA's memory");
}

TEST_F(Emulated, AMachineThatCannotServeSaysWhy) {
  for (const auto& [machine, reason] :
       std::initializer_list<std::pair<emulator::Machine, std::string>>{
           {{.driver_version = 0}, "no NVIDIA driver is installed"},
           {{.driver_version = 12040},
            "the driver is for CUDA 12.4, but poolkit was built with 13.0"},
           {{.devices = 0}, "the driver shows no device (see CUDA_VISIBLE_DEVICES)"},
           {{.architecture = 70},
            "its compute capability is 7.0, and this build of poolkit needs 7.5 or later"}}) {
    for (const int batch : {0, 2}) {
      emulator::reset();
      const DeviceCall call(problems_of_each_cuda_op(batch).front());
      emulator::reset(machine);
      const Status status = call.run();
      EXPECT_EQ(status.code(), StatusCode::device_error);
      EXPECT_EQ(status.message(), "max_pool: cuda:0 is not available: " + reason);
      EXPECT_EQ(devices(), std::vector<std::string_view>{"cpu"});
      EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess);
      emulator::reset();
    }
  }
}

TEST_F(Emulated, EveryOpRunsWithinTheLimitsOfAT4) {
  emulator::reset({.architecture = 75, .shared_bytes = 64 << 10});
  EXPECT_EQ(check_device(Device::cuda()).message(), "ok");
  for (const std::string& text : problems_of_each_cuda_op(2)) {
    SCOPED_TRACE(text);
    DeviceCall call(text);
    EXPECT_EQ(call.run().message(), "ok");
    call.expect_right_outputs();
  }
}

TEST_F(Emulated, CheckingADeviceLoadsAKernelButListingThemCreatesNoContext) {
  emulator::reset({.loads_kernels = false});
  EXPECT_EQ(cuda_devices(), (std::vector{Device::cuda(0), Device::cuda(1)}));
  EXPECT_EQ(emulator::call_counts().devices_used, 0U);
  EXPECT_EQ(check_device(Device::cuda(1)).message(),
            "cuda:1 is not available: could not load a kernel: no kernel image is available for "
            "execution on the device (cudaErrorNoKernelImageForDevice)");
  EXPECT_EQ(emulator::call_counts().devices_used, 0b10U);
  EXPECT_EQ(emulator::current_device(), -1);
  EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess);
}

// Those are the thread's context and device, whether the stream is capturing, and what lies at the
// two ends of each tensor.
TEST_F(Emulated, AForwardCallAsksOnlyWhatCanChange) {
  const DeviceCall call(problems_of_each_cuda_op(2).front());
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  ASSERT_TRUE(check_device(Device::cuda()).ok());
  const int64_t before = emulator::call_counts().queries;
  EXPECT_TRUE(check_device(Device::cuda()).ok());
  EXPECT_EQ(call.run().message(), "ok");
  EXPECT_EQ(emulator::call_counts().queries - before, 3 + 2 * 2);
}

TEST_F(Emulated, AfterAFaultOpsSayThatTheContextWasBroken) {
  const DeviceCall first(problems_of_each_cuda_op(2)[0]);
  const DeviceCall second(problems_of_each_cuda_op(2)[1]);
  emulator::fault_kernel();
  EXPECT_TRUE(first.run().ok());
  EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  const Status status = second.run();
  EXPECT_EQ(status.code(), StatusCode::device_error);
  EXPECT_NE(
      status.message().find(
          "the CUDA context was already broken by an earlier fault: an illegal memory access"),
      std::string::npos)
      << status.message();
  emulator::reset();
}

// The variable is read once, so these need a new process.
void run_with_sync(bool fault_is_earlier) {
  const DeviceCall call(problems_of_each_cuda_op(2).front());
  setenv("POOLKIT_CUDA_SYNC", "1", 1);
  emulator::fault_kernel();
  if (fault_is_earlier) {
    const cudaLaunchConfig_t config{1, 1, 0, nullptr};
    static_cast<void>(cudaLaunchKernelEx(&config, +[] {}));
  }
  std::cerr << call.run().message();
  std::_Exit(0);
}

TEST_F(Emulated, WithSyncAFaultIsReportedByTheOpThatCausedIt) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run_with_sync(false), ExitedWithCode(0),
              "max_pool: kernel strips faulted: an illegal memory access");
  EXPECT_EXIT(run_with_sync(true), ExitedWithCode(0), "max_pool: .* was already broken");
}

}  // namespace
}  // namespace poolkit::testing
