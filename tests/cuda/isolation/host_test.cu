// poolkit inside a program that uses CUDA itself: neither may suffer from the other's errors.

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "support.h"

namespace poolkit::testing {
namespace {

__global__ void store_one(int* target) { *target = 1; }

cudaError_t launch_host_kernel(unsigned blocks, int* target) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(1);
  return cudaLaunchKernelEx(&config, store_one, target);
}

std::vector<Bytes> results_of(const std::string& problem, poolkit_device device) {
  const auto plan = plan_of(problem);
  const Arrays inputs = inputs_for(plan, device);
  const Arrays outputs = outputs_for(plan, inputs);
  require(run(plan, inputs, outputs));
  require(poolkit_synchronize(device, nullptr, &error));
  std::vector<Bytes> results(outputs.count());
  for (int i = 0; i < outputs.count(); ++i) results[i] = outputs.read(i);
  return results;
}

// This is the op that took the blame in TensorFlow.
void expect_where_to_work() {
  const std::string problem = "where shape=37,91 dtype=bool";
  EXPECT_TRUE(results_of(problem, kCuda) == results_of(problem, kCpu));
}

// It fails inside poolkit's runtime, which then has an error of its own to clear.
void fail_in_poolkit() {
  poolkit_buffer* buffer = nullptr;
  EXPECT_EQ(poolkit_buffer_create(kCuda, size_t{1} << 45, &buffer, &error), POOLKIT_OUT_OF_MEMORY)
      << error.message;
}

class Host : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(poolkit_check_device(kCuda, &error), POOLKIT_OK) << error.message;
    ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
    ASSERT_EQ(cudaGetLastError(), cudaSuccess);
  }
};

TEST_F(Host, ItsPendingErrorIsNeitherClearedNorBlamed) {
  // CUDA's versions differ in what they call an empty grid.
  const cudaError_t pending = launch_host_kernel(0, nullptr);
  ASSERT_NE(pending, cudaSuccess);
  ASSERT_EQ(cudaPeekAtLastError(), pending);
  for (const std::string& problem : problem_of_each_cuda_op()) {
    SCOPED_TRACE(problem);
    EXPECT_NO_THROW(results_of(problem, kCuda));
    ASSERT_EQ(cudaPeekAtLastError(), pending);
  }
  expect_where_to_work();
  fail_in_poolkit();
  EXPECT_EQ(cudaGetLastError(), pending);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST_F(Host, FindsNothingPendingAfterAnEmptyBatch) {
  for (const std::string& problem : problem_of_each_cuda_op(0)) {
    SCOPED_TRACE(problem);
    EXPECT_NO_THROW(results_of(problem, kCuda));
    EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess);
    expect_where_to_work();
    EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  }
}

TEST_F(Host, FindsNothingPendingAfterPoolkitFails) {
  fail_in_poolkit();
  EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess);
  expect_where_to_work();
}

TEST_F(Host, CanCallFromAThreadThatHasNoContext) {
  std::thread([] { EXPECT_NO_THROW(expect_where_to_work()); }).join();
}

TEST_F(Host, LendsItsMemoryAndStreamAndCapturesAGraph) {
  const std::string problem = "max_pool shape=2,4,6,6 layout=NCHW window=2";
  const Bytes expected = results_of(problem, kCpu)[0];
  const auto plan = plan_of(problem);
  const Arrays inputs = inputs_for(plan, kCuda);
  Arrays outputs = outputs_for(plan, inputs);
  void*& memory = outputs.tensors[0].data;
  ASSERT_EQ(cudaMalloc(&memory, expected.size()), cudaSuccess);
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  const poolkit_run_options options{sizeof(poolkit_run_options), nullptr, stream, 0, nullptr};
  require(run(plan, inputs, outputs, &options));
  EXPECT_TRUE(outputs.read(0, stream) == expected);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t program = nullptr;
  ASSERT_EQ(cudaMemsetAsync(memory, 0, expected.size(), stream), cudaSuccess);
  ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_EQ(run(plan, inputs, outputs, &options), POOLKIT_OK) << error.message;
  ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  EXPECT_TRUE(outputs.read(0, stream) == Bytes(expected.size()));
  ASSERT_EQ(cudaGraphInstantiate(&program, graph, 0), cudaSuccess);
  ASSERT_EQ(cudaGraphLaunch(program, stream), cudaSuccess);
  EXPECT_TRUE(outputs.read(0, stream) == expected);

  cudaGraphExecDestroy(program);
  cudaGraphDestroy(graph);
  cudaStreamDestroy(stream);
  EXPECT_EQ(cudaFree(memory), cudaSuccess);
}

// Prints what poolkit says after the fault, and exits with 0 if the statuses are as they should be.
[[noreturn]] void fault_and_call_poolkit() {
  const std::string problem = "avg_pool shape=2,4,6,6 layout=NCHW window=2";
  const auto plan = plan_of(problem);
  const Arrays inputs = inputs_for(plan, kCuda);
  const Arrays outputs = outputs_for(plan, inputs);
  require(run(plan, inputs, outputs));

  const cudaError_t launched = launch_host_kernel(1, nullptr);
  const cudaError_t fault = cudaDeviceSynchronize();
  const poolkit_status status = run(plan, inputs, outputs);
  std::fprintf(stderr, "the host got %s, and then poolkit said: %s\n", cudaGetErrorName(fault),
               status == POOLKIT_OK ? "ok" : error.message);
  const bool cpu_works = !results_of(problem, kCpu)[0].empty();
  std::_Exit(launched == cudaSuccess && status == POOLKIT_DEVICE_ERROR && cpu_works ? 0 : 1);
}

TEST_F(Host, IsToldThatItsOwnFaultHadAlreadyBrokenTheContext) {
  // This style starts the child afresh. CUDA would not survive a mere fork.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(fault_and_call_poolkit(), ::testing::ExitedWithCode(0),
              "poolkit said: avg_pool: .*context was already broken");
  expect_where_to_work();
}

}  // namespace
}  // namespace poolkit::testing
