// The select engine on a stream of the caller's: captured into a graph, and with data that changes.

#include <cuda_runtime.h>

#include <algorithm>

#include "poolkit/ops.h"
#include "support/on_cuda.h"

namespace poolkit::testing {
namespace {

class SelectOnAStream : public ::testing::Test {
 protected:
  void SetUp() override {
    for (cudaStream_t* stream : {&stream_, &other_}) {
      ASSERT_EQ(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking), cudaSuccess);
    }
  }

  void TearDown() override {
    for (cudaStream_t stream : {stream_, other_}) EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
  }

  // Runs what `queue` captures twice, so that a table left over from the first run would show.
  void capture_and_replay(
      const std::function<void()>& queue, const std::function<void()>& between = [] {}) {
    ASSERT_EQ(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal), cudaSuccess);
    queue();
    cudaGraph_t graph = nullptr;
    ASSERT_EQ(cudaStreamEndCapture(stream_, &graph), cudaSuccess);
    cudaGraphExec_t program = nullptr;
    ASSERT_EQ(cudaGraphInstantiate(&program, graph, 0), cudaSuccess);
    for (int round = 0; round < 2; ++round) {
      if (round > 0) between();
      EXPECT_EQ(cudaGraphLaunch(program, stream_), cudaSuccess);
      EXPECT_EQ(cudaStreamSynchronize(stream_), cudaSuccess);
    }
    EXPECT_EQ(cudaGraphExecDestroy(program), cudaSuccess);
    EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
  }

  void overwrite(const DeviceCopy& copy, TestTensor tensor) {
    EXPECT_TRUE(copy_bytes(copy.view().data, Device::cuda(), tensor.element(0), Device::cpu(),
                           tensor.bytes().size(), other_)
                    .ok());
  }

  cudaStream_t stream_ = nullptr;
  cudaStream_t other_ = nullptr;
};

TEST_F(SelectOnAStream, WhereIsRefusedUnderCaptureAndLeavesItIntact) {
  TestTensor condition(DType::boolean, {4}, Values{1, 0});
  TestTensor rows(DType::int64, {2, 1});
  TestTensor both(DType::boolean, {4});
  const DeviceCopy condition_there(condition);
  const DeviceCopy rows_there(rows);
  const DeviceCopy both_there(both);
  const auto find = Plan::create({Op::where, {4}, DType::boolean, NoOptions()});
  const auto join = Plan::create({Op::logical_and, {4}, DType::boolean, NoOptions(), {4}});
  const RunOptions options{.stream = stream_};
  capture_and_replay([&] {
    for (const Status& status : {find->run({condition_there}, {rows_there}, options),
                                 where(condition_there, options).status()}) {
      EXPECT_EQ(status.code(), StatusCode::unsupported);
      EXPECT_EQ(status.message(),
                "where: stream must be waited for, so it cannot be capturing a graph");
    }
    EXPECT_EQ(join->run({condition_there, condition_there}, {both_there}, options).message(), "ok");
  });
  both_there.read_into(both);
  EXPECT_EQ(both.values(), condition.values());
}

TEST_F(SelectOnAStream, AGraphFollowsTheIndicesOfEachRunAndSkipsThoseOutOfRange) {
  TestTensor y(DType::float32, {4}, Values{1, 2, 3, 4});
  TestTensor indices(DType::int32, {4}, Values{0, 1, 2, 3});
  TestTensor unpooled(DType::float32, {4});
  TestTensor gathered(DType::float32, {4});
  const DeviceCopy y_there(y);
  const DeviceCopy indices_there(indices);
  const DeviceCopy unpooled_there(unpooled);
  const DeviceCopy gathered_there(gathered);
  const auto unpool = Plan::create({Op::max_unpool, {4}, DType::float32, UnpoolOptions{"W", {4}}});
  const auto take = Plan::create({Op::gather, {4}, DType::float32, GatherOptions{}, {4}});
  const RunOptions options{.stream = stream_};
  capture_and_replay(
      [&] {
        EXPECT_EQ(unpool->run({y_there, indices_there}, {unpooled_there}, options).message(), "ok");
        EXPECT_EQ(take->run({y_there, indices_there}, {gathered_there}, options).message(), "ok");
      },
      [&] { overwrite(indices_there, {DType::int32, {4}, Values{3, 3, 99, 0}}); });
  unpooled_there.read_into(unpooled);
  gathered_there.read_into(gathered);
  EXPECT_EQ(unpooled.values(), (Values{4, 0, 0, 2}));
  EXPECT_EQ(gathered.values(), (Values{4, 4, 0, 1}));
}

// The emulator holds the scatter back until its stream is waited for. On a GPU it is a race.
TEST_F(SelectOnAStream, AConditionThatChangesAfterTheCountStaysInBounds) {
  constexpr int64_t kLength = 10'000;
  const auto plan = Plan::create({Op::where, {kLength}, DType::boolean, NoOptions()});
  for (const double now : {0, 1}) {
    TestTensor condition(DType::boolean, {kLength}, Values{1, 0});
    TestTensor out(DType::int64, {kLength, 1}, Values{-7});
    const DeviceCopy condition_there(condition);
    const DeviceCopy out_there(out);
    TensorView rows = out_there;
    rows.shape[0] = kLength / 2;
    EXPECT_EQ(plan->run({condition_there}, {rows}, {.stream = stream_}).message(), "ok");
    overwrite(condition_there, {DType::boolean, {kLength}, Values{now}});
    out_there.read_into(out, stream_);
    const Values values = out.values();
    EXPECT_EQ(std::count(values.begin() + kLength / 2, values.end(), -7), kLength / 2);
  }
}

}  // namespace
}  // namespace poolkit::testing
