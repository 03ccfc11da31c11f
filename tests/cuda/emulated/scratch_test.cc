// Where scratch comes from: the caller, the library's pool, or neither.

#include <functional>

#include "cuda/each_op.h"
#include "cuda/lent_memory.h"
#include "emulator/emulator.h"

namespace poolkit::testing {
namespace {

class EmulatedScratch : public ::testing::Test {
 protected:
  void SetUp() override { emulator::reset({.has_memory_pools = false}); }
  void TearDown() override { emulator::reset(); }

  DeviceCall needs_scratch_{"max_pool_grad shape=3,900 layout=HW window=2,500 strides=1"};
};

// Gives whatever it is told to, and counts what comes back.
struct FaultyAllocator final : ScratchAllocator {
  explicit FaultyAllocator(std::function<void*()> give) : result(std::move(give)) {}

  void* allocate(size_t /*bytes*/, int /*device*/, void* /*stream*/) override { return result(); }
  void deallocate(void* /*memory*/, size_t /*bytes*/, int /*device*/,
                  void* /*stream*/) noexcept override {
    ++returned;
  }

  std::function<void*()> result;
  int returned = 0;
};

TEST_F(EmulatedScratch, WithTheCallersNoOpAllocatesOrWaitsForMemory) {
  emulator::reset();
  size_t blocks = 0;
  for (const std::string& text : problems_of_each_cuda_op(2)) {
    SCOPED_TRACE(text);
    DeviceCall call(text, Device::cuda(1));
    LentMemory memory;
    emulator::reset();
    EXPECT_EQ(call.run({.check = false, .scratch = &memory}).message(), "ok");
    const emulator::CallCounts counts = emulator::call_counts();
    EXPECT_EQ(counts.memory_nodes, 0);
    EXPECT_EQ(counts.allocations, std::ssize(memory.blocks));
    EXPECT_EQ(counts.waits, call.op() == Op::where ? 1 : 0);
    EXPECT_TRUE(memory.lent.empty());
    call.expect_right_outputs();
    blocks += memory.blocks.size();
  }
  EXPECT_GT(blocks, 5U);
}

TEST_F(EmulatedScratch, EveryOpRunsOnADeviceWithoutPools) {
  for (const std::string& text : problems_of_each_cuda_op(2)) {
    SCOPED_TRACE(text);
    DeviceCall call(text);
    const int64_t allocations = emulator::live_allocations();
    EXPECT_EQ(call.run().message(), "ok");
    EXPECT_EQ(emulator::live_allocations(), allocations);
    call.expect_right_outputs();
  }
}

TEST_F(EmulatedScratch, WithoutPoolsOnlyTheCallersCanBeCaptured) {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  LentMemory memory;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_EQ(needs_scratch_.run({.stream = stream}).message(),
            "max_pool_grad: scratch must be given while a graph is captured, since cuda:0 has no "
            "memory pools");
  EXPECT_EQ(needs_scratch_.run({.stream = stream, .scratch = &memory}).message(), "ok");
  EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
}

TEST_F(EmulatedScratch, MemoryThatCannotServeIsAnErrorAndIsGivenBack) {
  Tensor small = Tensor::allocate(DType::uint8, {32}, Device::cuda(1)).value();
  const auto expect = [&](void* memory, StatusCode code, const std::string& message) {
    FaultyAllocator allocator([=] { return memory; });
    const Status status = needs_scratch_.run({.scratch = &allocator});
    EXPECT_EQ(status.code(), code);
    EXPECT_EQ(status.message(), "max_pool_grad: " + message);
    EXPECT_EQ(allocator.returned, memory != nullptr ? 1 : 0);
  };
  expect(nullptr, StatusCode::out_of_memory, "could not allocate 6416 bytes of scratch on cuda:0");
  expect(small.data<char>() + 8, StatusCode::invalid_argument,
         "scratch must give memory that is aligned to 16 bytes");
  expect(small.data(), StatusCode::invalid_argument,
         "scratch is said to be on cuda:0 but its data is on cuda:1");
  EXPECT_EQ(emulator::call_counts().launches, 0);

  FaultyAllocator throwing([]() -> void* { throw std::bad_alloc(); });
  EXPECT_EQ(needs_scratch_.run({.scratch = &throwing}).code(), StatusCode::out_of_memory);
}

}  // namespace
}  // namespace poolkit::testing
