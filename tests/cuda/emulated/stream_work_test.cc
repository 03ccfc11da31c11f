// How much work a max gradient from indices puts on its stream.

#include "emulator/emulator.h"
#include "support/on_cuda.h"

namespace poolkit::testing {
namespace {

TEST(EmulatedGradient, FromTheIndicesOfAForwardOpIsOneLaunch) {
  Random random(1);
  for (const std::string geometry :
       {"layout=NCHW shape=2,3,12,12 window=3 strides=2 padding=1",
        "layout=NHWC shape=2,12,12,8 window=3 strides=2 padding=1 dtype=float16",
        "layout=NHWC shape=2,12,12,8 window=2", "layout=NCHW shape=2,3,7,7 window=7",
        "layout=CDHW shape=2,5,6,7 window=3 strides=2 dilation=1,1,2",
        "layout=CHW shape=2,12,12 window=9 strides=1 padding=4",
        "layout=CHW shape=2,12,12 window=3 dtype=int32"}) {
    for (const bool compact : {false, true}) {
      SCOPED_TRACE(geometry + (compact ? " compact" : ""));
      Problem pool = problem_of("max_pool return_indices=true " + geometry);
      std::get<PoolOptions>(pool.options).compact_indices = compact;
      const Plan forward = Plan::create(pool).value();
      const Plan backward = Plan::create(problem_of("max_pool_grad " + geometry)).value();
      TestTensor x(pool.dtype, pool.shape,
                   random_values(random, pool.dtype, count_of(pool.shape), Data::ties));
      TestTensor y(pool.dtype, forward.output_shape());
      TestTensor indices(forward.outputs()[1].dtype, forward.output_shape());
      TestTensor expected(pool.dtype, pool.shape);
      TestTensor dx = expected;
      ASSERT_TRUE(forward.run({x}, {y, indices}).ok());
      ASSERT_TRUE(backward.run({x, y, indices}, {expected}).ok());

      const DeviceCopy device_y(y, true);
      const DeviceCopy device_indices(indices, true);
      const DeviceCopy device_dx(dx, true);
      emulator::reset();
      // Compact indices cannot leave their windows, so they need no promise.
      EXPECT_EQ(backward
                    .run({{.shape = pool.shape}, device_y, device_indices}, {device_dx},
                         {.check = false, .indices_from_forward = !compact})
                    .message(),
                "ok");
      const emulator::CallCounts counts = emulator::call_counts();
      EXPECT_EQ(counts.launches, 1);
      EXPECT_EQ(counts.allocations + counts.fills + counts.waits, 0);
      device_dx.read_into(dx);
      EXPECT_EQ(dx.values(), expected.values());
    }
  }
}

}  // namespace
}  // namespace poolkit::testing
