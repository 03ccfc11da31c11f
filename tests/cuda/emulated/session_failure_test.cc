// What a session does when CUDA fails it.

#include <gtest/gtest.h>

#include "emulator/emulator.h"
#include "support/graphs.h"

namespace poolkit::testing {
namespace {

class EmulatedSession : public ::testing::Test {
 protected:
  void SetUp() override { emulator::reset(); }
  void TearDown() override { emulator::reset(); }

  Session open() const { return session_of(graph, {.device = Device::cuda()}); }

  // Fails each launch or allocation of a first run in turn.
  void fail_each(void (*inject)(int64_t), StatusCode code) {
    const Literal expected = run_one(session_of(graph), y, feeds);
    const int64_t allocations = emulator::live_allocations();
    int failures = 0;
    for (int64_t skipped = 0; skipped < 40; ++skipped) {
      {
        const Session session = open();
        inject(skipped);
        const auto results = try_run(session, {y}, feeds);
        EXPECT_EQ(cudaGetLastError(), cudaSuccess);
        emulator::reset();
        if (!results.ok()) {
          ++failures;
          EXPECT_EQ(results.status().code(), code) << results.status().message();
          EXPECT_TRUE(graph.find(results.status().node()).ok()) << results.status().message();
        }
        EXPECT_EQ(run_one(session, y, feeds), expected);
      }
      EXPECT_EQ(emulator::live_allocations(), allocations);
    }
    EXPECT_GT(failures, 1);
  }

  Graph graph;
  Input x = graph.placeholder(DType::float32, {kAny, 4});
  Input pooled =
      max_pool(x, {.layout = "HW", .window = {3}, .strides = {1}, .padding = Padding::same()});
  Input peaks = where(logical_and(equal(pooled, x), greater(x, constant(graph, {{}, {1}}))));
  Input y = transpose(gather(copy_after([] {}, x), reshape(peaks, {{-1}})), {1, 0});
  const Feeding feeds{{x, counting({4, 4})}};
};

TEST_F(EmulatedSession, AFailedLaunchNamesItsNodeAndIsForgotten) {
  fail_each(emulator::fail_launch, StatusCode::device_error);
}

TEST_F(EmulatedSession, AFailedAllocationNamesItsNodeAndLeaksNothing) {
  fail_each(emulator::fail_allocation, StatusCode::out_of_memory);
}

TEST_F(EmulatedSession, AFaultIsReportedByTheRunThatCausedIt) {
  const Session session = open();
  emulator::fault_kernel();
  EXPECT_EQ(try_run(session, {pooled}, feeds).status().code(), StatusCode::device_error);
}

TEST_F(EmulatedSession, ProgramsShareAConstant) {
  const Input above = greater(x, constant(graph, counting({4})));
  const Session session = open();
  run_one(session, above, feeds);
  const int64_t allocations = emulator::live_allocations();
  run_one(session, above, {{x, counting({5, 4})}});
  EXPECT_EQ(emulator::live_allocations(), allocations);
}

TEST_F(EmulatedSession, ARunUsesItsStreamAndRefusesCapture) {
  const Session session = open();
  TestTensor feed(DType::float32, {4, 4}, feeds[0].second.values);
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  const auto results = session.run({y}, {{x, feed}}, {.stream = stream});
  ASSERT_EQ(results.status().message(), "ok");
  EXPECT_EQ(values_of(results->front()), run_one(session_of(graph), y, feeds).values);

  ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_EQ(session.run({y}, {{x, feed}}, {.stream = stream}).status().code(),
            StatusCode::unsupported);
  cudaGraph_t captured = nullptr;
  EXPECT_EQ(cudaStreamEndCapture(stream, &captured), cudaSuccess);
  EXPECT_EQ(cudaGraphDestroy(captured), cudaSuccess);
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
}

TEST_F(EmulatedSession, CannotBeMadeWithoutADriver) {
  emulator::reset({.driver_version = 0});
  EXPECT_EQ(Session::create(graph, {.device = Device::cuda()}).status().code(),
            StatusCode::device_error);
}

}  // namespace
}  // namespace poolkit::testing
