// A thread's scratch is sized by a tile, so a larger batch must not raise it.

#include <gtest/gtest.h>

#include <string>

#include "cpu/window/kernels/kernels.h"
#include "ops/families/geometry.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

size_t scratch_for(const std::string& text, int64_t batch) {
  Problem problem = problem_of(text);
  problem.shape[0] = batch;
  const WindowGeometry geometry = window_geometry_of(problem).value();
  const StrideArray input = row_major_strides(problem.shape);
  const StrideArray output = row_major_strides(geometry.output_shape());
  const cpu::WindowProblem lowered(geometry, window_desc_of(problem, geometry).value(),
                                   {input, input, output, output});
  return cpu::choose_window_kernel(lowered).schedule.workload.scratch_bytes;
}

TEST(Scratch, DoesNotGrowWithTheBatch) {
  for (const char* text : {
           "max_pool shape=1,64,112,112 layout=NCHW window=3 strides=2 padding=1",
           "max_pool shape=1,512,20,20 layout=NCHW window=13 strides=1 padding=6",
           "max_pool shape=1,20,20,512 layout=NHWC window=13 strides=1 padding=6",
           "avg_pool shape=1,1,352,352 layout=NCHW window=31 strides=1 padding=15",
           "avg_pool shape=1,360,321 layout=NWC window=25 strides=1",
           "avg_pool_grad shape=1,56,56,64 layout=NHWC window=7 strides=2 padding=3",
           "adaptive_avg_pool shape=1,65,65,2048 layout=NHWC output_size=6",
       }) {
    // Tiles are found by halving, so their size wanders within a factor of two.
    const size_t bound = 2 * scratch_for(text, 16);
    EXPECT_LE(bound, 4U << 20) << text;
    for (const int64_t batch : {160, 1600, 160'000}) {
      EXPECT_LE(scratch_for(text, batch), bound) << text << " with a batch of " << batch;
    }
  }
}

}  // namespace
}  // namespace poolkit::testing
