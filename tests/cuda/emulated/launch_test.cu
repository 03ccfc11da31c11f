// The launch helper, on kernels of this file's own.

#include "cuda/runtime/launch.cuh"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

#include "cuda/device/intrinsics.cuh"
#include "emulator/emulator.h"

namespace poolkit::cuda {
namespace {

// Each block writes its number, by way of the end of its shared memory.
template <int kBlockThreads>
struct NumberBlocks {
  static constexpr std::string_view kName = "number_blocks";
  static constexpr int kThreads = kBlockThreads;

  __device__ void operator()(int64_t block) const {
    int64_t& slot = shared_memory<int64_t>()[slots - 1];
    if (thread_index() == kThreads - 1) slot = block;
    __syncthreads();
    if (thread_index() == 0) numbers[block] = slot;
  }

  int64_t* numbers;
  int slots;
};

class Launch : public ::testing::Test {
 protected:
  void SetUp() override { emulator::reset(); }
  void TearDown() override { emulator::reset(); }

  template <int kThreads = 64>
  Status number_blocks(int64_t blocks, int shared_bytes = 8) {
    numbers_.assign(blocks, -1);
    return use_stream(0, nullptr, [&](Context& context) {
      return launch(context, NumberBlocks<kThreads>{numbers_.data(), shared_bytes / 8}, blocks,
                    shared_bytes);
    });
  }

  void expect_all_numbered() {
    ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    std::vector<int64_t> expected(numbers_.size());
    std::iota(expected.begin(), expected.end(), 0);
    EXPECT_EQ(numbers_, expected);
  }

  std::vector<int64_t> numbers_;
};

// CMakeLists.txt also runs this on a helper without its guard, where it must fail.
TEST_F(Launch, AnEmptyGridIsSkipped) {
  EXPECT_EQ(number_blocks(0).message(), "ok");
  EXPECT_EQ(emulator::call_counts().launches, 0);
  EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess);
}

TEST_F(Launch, DoesNotWait) {
  ASSERT_TRUE(number_blocks(3).ok());
  EXPECT_EQ(emulator::call_counts().waits, 0);
  EXPECT_EQ(numbers_[0], -1);
  expect_all_numbered();
}

TEST_F(Launch, MoreBlocksThanAGridHoldsGoInSeveral) {
  emulator::reset({.grid_blocks = 7});
  ASSERT_TRUE(number_blocks(22).ok());
  EXPECT_EQ(emulator::call_counts().launches, 4);
  expect_all_numbered();
}

TEST_F(Launch, LargeSharedMemoryIsReservedUpToTheDevicesLimit) {
  ASSERT_TRUE(number_blocks(2, 99 << 10).ok());
  expect_all_numbered();
  EXPECT_EQ(number_blocks(2, 100 << 10).message(),
            "kernel number_blocks needs blocks of 64 threads and 102400 bytes of shared memory, "
            "but the device has 1024 and 101376");
  EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess);
}

TEST_F(Launch, ABlockLargerThanTheDevicesIsRefused) {
  emulator::reset({.block_threads = 128});
  EXPECT_EQ(number_blocks<256>(1).code(), StatusCode::device_error);
  EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess);
}

TEST_F(Launch, AFailureIsReportedAndLeavesNothingPending) {
  emulator::fail_launch();
  EXPECT_EQ(number_blocks(2).message(),
            "could not launch kernel number_blocks: too many resources requested for launch "
            "(cudaErrorLaunchOutOfResources)");
  EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess);
  ASSERT_TRUE(number_blocks(2).ok());
  expect_all_numbered();
}

TEST_F(Launch, AnothersPendingErrorIsNeitherBlamedOnItNorCleared) {
  ASSERT_EQ(cudaSetDevice(99), cudaErrorInvalidDevice);
  ASSERT_TRUE(number_blocks(2).ok());
  expect_all_numbered();
  EXPECT_EQ(cudaPeekAtLastError(), cudaErrorInvalidDevice);
}

}  // namespace
}  // namespace poolkit::cuda
