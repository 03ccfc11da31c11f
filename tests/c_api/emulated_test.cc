// The caller's stream and device, on the emulator, where work waits until its stream is waited for.

#include <cuda_runtime.h>

#include "support.h"

namespace poolkit::testing {
namespace {

class Streams : public ::testing::Test {
 protected:
  Streams() {
    cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking);
    options_.stream = stream_;
    require(run(plan_, inputs_for(plan_, kCpu), expected_));
  }
  ~Streams() override { cudaStreamDestroy(stream_); }

  cudaStream_t stream_ = nullptr;
  poolkit_run_options options_ = POOLKIT_RUN_OPTIONS_INIT;
  Owned<poolkit_plan> plan_ = plan_of("space_to_depth shape=2,4,6,6 layout=NCHW block=2");
  Arrays expected_ = outputs_for(plan_, inputs_for(plan_, kCpu));
  Arrays inputs_ = inputs_for(plan_, kCuda);
  Arrays outputs_ = outputs_for(plan_, inputs_);
};

// Or else the other files would skip CUDA unnoticed.
TEST(Emulator, HasDevices) {
  EXPECT_EQ(poolkit_cuda_device_count(), 2);
  EXPECT_EQ(poolkit_check_device(kCuda, &error), POOLKIT_OK);
}

TEST_F(Streams, AnOpIsQueuedOnTheCallersAndOutlivesItsPlan) {
  require(run(plan_, inputs_, outputs_, &options_));
  plan_.reset();
  EXPECT_EQ(cudaStreamQuery(stream_), cudaErrorNotReady);
  EXPECT_FALSE(outputs_.read(0) == expected_.read(0));
  require(poolkit_synchronize(kCuda, stream_, &error));
  EXPECT_TRUE(outputs_.read(0) == expected_.read(0));
}

TEST_F(Streams, CanBeOrdered) {
  require(run(plan_, inputs_, outputs_, &options_));
  require(poolkit_order_streams(kCuda, stream_, nullptr, &error));
  EXPECT_TRUE(outputs_.read(0) == expected_.read(0));
}

TEST_F(Streams, CanBeCapturedButNotWhileWhereCounts) {
  const auto where = plan_of("where shape=9 dtype=bool");
  const Arrays condition = inputs_for(where, kCuda);
  poolkit_tensor places = POOLKIT_TENSOR_INIT;

  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_EQ(run(plan_, inputs_, outputs_, &options_), POOLKIT_OK);
  EXPECT_EQ(poolkit_plan_describe_outputs(where.get(), condition.tensors.data(), 1, &places, 1,
                                          &options_, &error),
            POOLKIT_UNSUPPORTED);
  ASSERT_EQ(cudaStreamEndCapture(stream_, &graph), cudaSuccess);
  EXPECT_FALSE(outputs_.read(0, stream_) == expected_.read(0));

  cudaGraphExec_t program = nullptr;
  ASSERT_EQ(cudaGraphInstantiate(&program, graph, 0), cudaSuccess);
  ASSERT_EQ(cudaGraphLaunch(program, stream_), cudaSuccess);
  EXPECT_TRUE(outputs_.read(0, stream_) == expected_.read(0));
  cudaGraphExecDestroy(program);
  cudaGraphDestroy(graph);
}

TEST_F(Streams, ScratchCanBeTheCallers) {
  struct Loans {
    std::vector<Owned<poolkit_buffer>> blocks;
    size_t bytes = 0;
    void* stream = nullptr;
  } loans;
  poolkit_scratch_allocator scratch = POOLKIT_SCRATCH_ALLOCATOR_INIT;
  scratch.context = &loans;
  options_.scratch = &scratch;
  const auto plan = plan_of("max_pool shape=3,900 layout=HW window=2,800 strides=1");
  const Arrays inputs = inputs_for(plan, kCuda);
  const Arrays outputs = outputs_for(plan, inputs);
  expect_error(run(plan, inputs, outputs, &options_),
               "max_pool: scratch.allocate must not be null");
  scratch.allocate = [](void* context, size_t bytes, int32_t device, void* stream) {
    Loans& all = *static_cast<Loans*>(context);
    poolkit_buffer* block = nullptr;
    require(poolkit_buffer_create({POOLKIT_DEVICE_CUDA, device}, bytes, &block, &error));
    all.blocks.emplace_back(block);
    all.bytes += bytes;
    all.stream = stream;
    return poolkit_buffer_data(block);
  };
  expect_error(run(plan, inputs, outputs, &options_),
               "max_pool: scratch.deallocate must not be null");
  scratch.deallocate = [](void* context, void*, size_t bytes, int32_t, void*) {
    static_cast<Loans*>(context)->bytes -= bytes;
  };
  require(run(plan, inputs, outputs, &options_));
  EXPECT_EQ(loans.stream, stream_);
  EXPECT_EQ(loans.bytes, 0U);

  const Arrays on_cpu = inputs_for(plan, kCpu);
  const Arrays expected = outputs_for(plan, on_cpu);
  require(run(plan, on_cpu, expected));
  EXPECT_TRUE(outputs.read(0, stream_) == expected.read(0));
}

TEST_F(Streams, AnOpRunsOnItsTensorsDevice) {
  const Arrays inputs = inputs_for(plan_, {POOLKIT_DEVICE_CUDA, 1});
  const Arrays outputs = outputs_for(plan_, inputs);
  EXPECT_EQ(outputs.tensors[0].device.index, 1);
  require(run(plan_, inputs, outputs));
  EXPECT_TRUE(outputs.read(0) == expected_.read(0));
  expect_error(run(plan_, inputs, outputs_),
               "space_to_depth: out must be on cuda:1, as x is, but is on cuda:0");
}

}  // namespace
}  // namespace poolkit::testing
