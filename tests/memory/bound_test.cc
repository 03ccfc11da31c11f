// Scratch stays within the size of an op's tensors plus 64 MB, however many threads there are.

#include <malloc.h>

#include <algorithm>
#include <ostream>
#include <string>
#include <vector>

#include "core/environment.h"
#include "cpu/base/tiling.h"
#include "poolkit/executor.h"
#include "poolkit/plan.h"
#include "starvation.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

// Runs tasks in turn, and works out the memory that they would hold if they all ran at once.
class Crowd final : public Executor {
 public:
  int concurrency() const override { return 4096; }

  void parallel_for(int count, const std::function<void(int)>& task) override {
    const int64_t shared = live_bytes() - start_;
    const int64_t each = peak_bytes([&] {
      for (int i = 0; i < count; ++i) task(i);
    });
    bytes = std::max(bytes, shared + count * each);
    threads = std::max(threads, count);
  }

  int64_t bytes = 0;
  int threads = 1;

 private:
  int64_t start_ = live_bytes();
};

TEST(ScratchBound, TakesThreadsAwayButNeverTheLast) {
  const auto threads = [](size_t scratch, double tensors, double allocated) {
    Crowd crowd;
    int tiles = 0;
    EXPECT_TRUE(cpu::for_each_tile(cpu::Tiling(1, {{}, {100}}, {1}),
                                   {1e12, scratch, tensors, allocated}, crowd,
                                   [&](const cpu::Box&, std::byte*) { ++tiles; })
                    .ok());
    EXPECT_EQ(tiles, 100);
    return crowd.threads;
  };
  EXPECT_EQ(threads(0, 0, 0), 100);
  EXPECT_EQ(threads(1'000'000, 0, 0), 48);
  EXPECT_EQ(threads(1'000'000, 12e6, 0), 60);
  EXPECT_EQ(threads(1'000'000, 12e6, 2e6), 20);
  EXPECT_EQ(threads(1'000, 0, 1e9), 1);
}

struct BoundCase {
  std::string problem;
  /// Every box ends here, along both axes.
  float box_end = 0;

  friend void PrintTo(const BoundCase& tested, std::ostream* out) { *out << tested.problem; }
};

// Returns the most threads that the op ran on.
int expect_bounded_scratch(const BoundCase& tested) {
  // A mapped block would be measured with the slack that aligns it, which is never touched.
  mallopt(M_MMAP_MAX, 0);
  // Under qemu, glibc fails to grow a heap by `brk` once it has had to map a part of it.
  mallopt(M_TOP_PAD, 1 << 28);
  const Plan plan = Plan::create(problem_of(tested.problem)).value();
  int64_t tensor_bytes = 0;
  const auto zeros = [&](const TensorDescription& description) {
    Tensor tensor = Tensor::allocate(description.dtype, description.shape).value();
    const int64_t bytes = tensor.size() * size_of(description.dtype);
    std::fill_n(static_cast<std::byte*>(tensor.data()), bytes, std::byte{0});
    tensor_bytes += bytes;
    return tensor;
  };
  std::vector<ConstTensorView> inputs;
  for (const TensorDescription& input : plan.inputs()) {
    Tensor tensor = zeros(input);
    for (int64_t i = 0; input.name == "boxes" && i < tensor.size(); i += 4) {
      std::fill_n(tensor.data<float>() + i + 2, 2, tested.box_end);
    }
    inputs.push_back(tensor);
  }
  std::vector<Tensor> results;
  for (const TensorDescription& output : plan.outputs()) results.push_back(zeros(output));
  const std::vector<TensorView> outputs(results.begin(), results.end());

  Crowd crowd;
  const int64_t alone = peak_bytes([&] { EXPECT_TRUE(plan.run(inputs, outputs, {&crowd}).ok()); });
  EXPECT_LE(std::max(alone, crowd.bytes), tensor_bytes + 64'000'000);
  return crowd.threads;
}

class ScratchOfAnOp : public ::testing::TestWithParam<BoundCase> {};

TEST_P(ScratchOfAnOp, StaysWithinItsTensorsAnd64MB) {
  EXPECT_GT(expect_bounded_scratch(GetParam()), 1);
}

// The box ops here are sized so that a thread for each tile, or one list of all boxes, is too much.
INSTANTIATE_TEST_SUITE_P(
    Ops, ScratchOfAnOp,
    ::testing::Values(
        // Packed copies of the image.
        BoundCase{"crop_and_resize dtype=uint8 shape=1,512,256,256 layout=NCHW other_shape=2,4 "
                  "crop_size=48",
                  1},
        // Sums of the image's gradient.
        BoundCase{"crop_and_resize_grad_image dtype=float16 shape=1,2000,2000 layout=NHW "
                  "other_shape=4,4 crop_size=7",
                  1},
        // The taps of long boxes.
        BoundCase{
            "roi_align shape=1,1,100000 layout=NHW other_shape=64,4 output_size=1 aligned=true",
            1e5},
        // The list of boxes.
        BoundCase{"crop_and_resize shape=1,8,8 layout=NHW other_shape=700000,4 crop_size=2", 1},
        BoundCase{"max_unpool_grad shape=64,100,100 layout=NHW output_size=200"},
        BoundCase{"equal shape=500,1000,3 other_shape=500,1,3"}));

// A thread for each tile would take too much, since a tile holds a whole window.
INSTANTIATE_TEST_SUITE_P(
    Windows, ScratchOfAnOp,
    ::testing::Values(
        BoundCase{"max_pool dtype=float16 shape=12,300000 layout=CW window=290000 strides=1 "
                  "return_indices=true"},
        BoundCase{"lp_pool dtype=float16 shape=12,300000 layout=CW window=290000 strides=1 p=2"}));

// Windows nearly as large as their input, and many that are far smaller.
TEST(ScratchOfAFilter, StaysWithinItsTensorsAnd64MB) {
  for (const char* problem :
       {"rolling shape=6000000 dtype=float16 reducer=std window=5000000 missing=nan",
        "rolling shape=3000000,2 reducer=max window=2900000 axis=0 missing=nan",
        "window_filter shape=1500,1500 dtype=uint8 reducer=var window=1201 result_dtype=float16",
        "window_filter shape=2000,2000 dtype=uint8 reducer=min window=2001 missing=1",
        "window_filter shape=400,400 dtype=uint16 reducer=median window=31",
        "block_reduce shape=4000,4000 dtype=uint8 reducer=median block=4000",
        "block_reduce shape=8,1000,1000 dtype=uint64 reducer=mode block=1,1000,1000"}) {
    SCOPED_TRACE(problem);
    expect_bounded_scratch({problem});
  }
}

TEST(Huge, WindowsKeepScratchWithinTheirTensorsAnd64MB) {
  if (!is_switched_on("POOLKIT_TEST_HUGE")) GTEST_SKIP() << "set POOLKIT_TEST_HUGE=1";
  for (const char* problem :
       {"avg_pool dtype=uint8 shape=4000,6000,3 layout=HWC window=501 strides=1 padding=same",
        "avg_pool shape=100000000 layout=W window=10000000 strides=1",
        "max_pool shape=100000000 layout=W window=10000000 strides=1",
        "max_pool shape=4000,4000 layout=HW window=2001 strides=1 return_indices=true",
        "lp_pool shape=2000,2000 layout=HW window=1001 strides=1 p=2",
        "avg_pool_grad shape=3000,3000 layout=HW window=1501 strides=1 padding=same",
        // These also keep a number for each window that reaches a slab of dx.
        "max_pool_grad shape=2000,2000 layout=HW window=2001 strides=1 padding=same",
        "max_pool_grad dtype=float16 shape=4000,4000 layout=HW window=4001 strides=1 padding=same",
        "lp_pool_grad shape=1500,1500 layout=HW window=1501 strides=1 padding=same p=2"}) {
    SCOPED_TRACE(problem);
    expect_bounded_scratch({problem});
  }
}

}  // namespace
}  // namespace poolkit::testing
