// Every op on the caller's stream, in a graph, and with nothing to do.

#include <cuda_runtime.h>

#include <functional>
#include <thread>
#include <utility>

#include "cuda/each_op.h"
#include "cuda/lent_memory.h"
#include "poolkit/ops.h"

namespace poolkit::testing {
namespace {

// Calls `body` while a new stream with these flags captures, and expects the capture to survive.
Status while_capturing(unsigned flags, const std::function<Status()>& body) {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  EXPECT_EQ(cudaStreamCreateWithFlags(&stream, flags), cudaSuccess);
  EXPECT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
  Status status = body();
  EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
  return status;
}

class CudaStream : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), cudaSuccess);
  }
  void TearDown() override {
    EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess);
    EXPECT_EQ(cudaStreamDestroy(stream_), cudaSuccess);
  }

  // Captures the call, and replays it twice. With the caller's scratch, a clone is replayed.
  void expect_right_in_a_graph(DeviceCall& call, ScratchAllocator* scratch = nullptr) {
    ASSERT_EQ(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal), cudaSuccess);
    const Status status = call.run({.stream = stream_, .scratch = scratch});
    cudaGraph_t graph = nullptr;
    ASSERT_EQ(cudaStreamEndCapture(stream_, &graph), cudaSuccess) << status.message();
    if (scratch != nullptr) {
      cudaGraph_t clone = nullptr;
      ASSERT_EQ(cudaGraphClone(&clone, graph), cudaSuccess);
      EXPECT_EQ(cudaGraphDestroy(std::exchange(graph, clone)), cudaSuccess);
    }
    cudaGraphExec_t program = nullptr;
    ASSERT_EQ(cudaGraphInstantiate(&program, graph, 0), cudaSuccess);
    if (call.op() == Op::where) {
      EXPECT_EQ(status.code(), StatusCode::unsupported) << status.message();
    } else {
      EXPECT_TRUE(status.ok()) << status.message();
      for (int replay = 0; replay < 2; ++replay) {
        call.spoil_outputs();
        EXPECT_EQ(cudaGraphLaunch(program, stream_), cudaSuccess);
        call.expect_right_outputs(stream_);
      }
    }
    EXPECT_EQ(cudaGraphExecDestroy(program), cudaSuccess);
    EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
  }

  cudaStream_t stream_ = nullptr;
};

TEST_F(CudaStream, EveryOpRunsOnIt) {
  for (const std::string& text : problems_of_each_cuda_op(2)) {
    SCOPED_TRACE(text);
    DeviceCall call(text);
    EXPECT_EQ(call.run({.check = false, .stream = stream_}).message(), "ok");
    call.expect_right_outputs(stream_);
  }
}

TEST_F(CudaStream, EveryOpButWhereCanBeCaptured) {
  for (const std::string& text : problems_of_each_cuda_op(2)) {
    SCOPED_TRACE(text);
    DeviceCall call(text);
    expect_right_in_a_graph(call);
  }
}

TEST_F(CudaStream, WithTheCallersScratchACapturedGraphCanBeCloned) {
  for (const std::string& text : problems_of_each_cuda_op(2)) {
    SCOPED_TRACE(text);
    DeviceCall call(text);
    LentMemory memory;
    expect_right_in_a_graph(call, &memory);
  }
}

TEST_F(CudaStream, AnEmptyBatchOfAnyOpLeavesALaterWhereAlone) {
  TestTensor values(DType::int32, {4}, {1, 2, 3, 4});
  TestTensor one(DType::int32, {}, Values{1});
  const DeviceCopy there(values);
  for (const std::string& text : problems_of_each_cuda_op(0)) {
    SCOPED_TRACE(text);
    EXPECT_EQ(DeviceCall(text).run({.stream = stream_}).message(), "ok");
    EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess);
    const Tensor found = where(equal(there, one).value()).value();
    EXPECT_EQ(found.shape(), (Shape{1, 1}));
    EXPECT_EQ(values_of(found), Values{0});
  }
}

TEST_F(CudaStream, OneCanBeMadeToFollowAnother) {
  DeviceCall call(problems_of_each_cuda_op(2).front());
  ASSERT_TRUE(call.run({.stream = stream_}).ok());
  ASSERT_TRUE(order_streams(Device::cuda(), stream_, nullptr).ok());
  call.expect_right_outputs(nullptr);
}

TEST_F(CudaStream, WaitingForItLeavesAnotherStreamsCaptureIntact) {
  for (const std::string& text : problems_of_each_cuda_op(2)) {
    SCOPED_TRACE(text);
    DeviceCall call(text);
    // The first launch of a kernel loads it, which is not this test's subject.
    ASSERT_EQ(call.run({.stream = stream_}).message(), "ok");
    EXPECT_EQ(while_capturing(cudaStreamNonBlocking, [&] { return call.run({.stream = stream_}); })
                  .message(),
              "ok");
    call.expect_right_outputs(stream_);
  }
}

TEST_F(CudaStream, TheLegacyOneIsRefusedWhileABlockingOneCaptures) {
  const DeviceCall call(problems_of_each_cuda_op(2).front());
  const Status status = while_capturing(0, [&] { return call.run(); });
  EXPECT_EQ(status.code(), StatusCode::unsupported) << status.message();
  EXPECT_EQ(status.argument(), "stream");
}

TEST(CudaThreads, RunOpsSideBySide) {
  const auto run_each_op = [] {
    cudaStream_t stream = nullptr;
    ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
    for (const std::string& text : problems_of_each_cuda_op(1)) {
      DeviceCall call(text);
      EXPECT_EQ(call.run({.stream = stream}).message(), "ok") << text;
      call.expect_right_outputs(stream);
    }
    EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
  };
  const std::jthread other(run_each_op);
  run_each_op();
}

}  // namespace
}  // namespace poolkit::testing
