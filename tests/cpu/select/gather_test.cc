// gather against plain loops.

#include <algorithm>

#include "poolkit/ops.h"
#include "support/bits.h"
#include "support/oracles/select_check.h"
#include "support/same_on_cuda.h"

namespace poolkit::testing {
namespace {

Problem gather_of(const Shape& shape, const Shape& indices, int64_t axis,
                  DType dtype = DType::float32) {
  return {Op::gather, shape, dtype, GatherOptions{axis}, indices};
}

TEST(Gather, SmallRandomGeometry) {
  Random random(1);
  for (int round = 0; round < scaled(1500) && !HasFailure(); ++round) {
    Shape shape = random_shape(random, one_in(random, 4) ? 8 : 3, 300);
    if (shape.empty()) shape = {7};
    const int64_t rank = std::ssize(shape);
    const Shape indices = random_shape(random, std::min<int64_t>(9 - rank, 3), 20);
    check_gather(gather_of(shape, indices, draw(random, -rank, rank - 1), pick(random, kWidths)),
                 random, random_trial(random));
  }
}

TEST(Gather, EveryRowLength) {
  Random random(2);
  for (int64_t bytes = 1; bytes <= 130; ++bytes) {
    check_gather(gather_of({5, bytes}, {9}, 0, DType::uint8), random);
  }
}

TEST(Gather, LargeEnoughForTilesAndThreads) {
  Random random(3);
  check_gather(gather_of({1000}, {90'001}, 0), random);
  check_gather(gather_of({3, 70'001}, {4}, 0), random);
  check_gather(gather_of({50, 60, 7}, {9, 31}, 1), random, {.placement = Placement::anyhow});
}

TEST(Gather, AnyAxisMayBeEmpty) {
  Random random(4);
  for (const Shape& shape : {Shape{0, 3, 4}, {2, 0, 4}, {2, 3, 0}, {2, 3, 4}}) {
    for (const Shape& indices : {Shape{}, {5}, {0}, {2, 0}}) {
      check_gather(gather_of(shape, indices, 1), random);
    }
  }
}

TEST(Gather, AnIndexOutOfRangeIsNamed) {
  const auto message = [](const Shape& shape, const Shape& indices, const Values& values) {
    const Plan plan = Plan::create(gather_of(shape, indices, 1)).value();
    TestTensor out(DType::float32, plan.output_shape());
    return message_everywhere(plan, {{DType::float32, shape}, {DType::int64, indices, values}},
                              {&out, 1});
  };
  EXPECT_EQ(message({2, 3}, {2, 2}, {0, 2, 3, -1}),
            "gather: indices at [1, 0] must be in the range [0, 3) but is 3");
  EXPECT_EQ(message({2, 3}, {}, {-1}), "gather: indices must be in the range [0, 3) but is -1");
  EXPECT_EQ(message({2, 3}, {1}, {0x1p32}),
            "gather: indices at [0] must be in the range [0, 3) but is 4294967296");
  EXPECT_EQ(message({2, 0}, {1}, {0}),
            "gather: indices at [0] must be in the range [0, 0) but is 0");

  Values many(10'000, 2);
  many[9'999] = 4;
  many[7'001] = 3;
  EXPECT_EQ(message({1, 3}, {100, 100}, many),
            "gather: indices at [70, 1] must be in the range [0, 3) but is 3");
}

TEST(Gather, InvalidArguments) {
  expect_refusal(gather_of({2, 3}, {1}, 2), "axis must be in the range [-2, 2) but is 2");
  expect_refusal(gather_of({2, 3}, {1}, -3), "axis must be in the range [-2, 2) but is -3");
  expect_refusal(gather_of({}, {1}, 0), "input shape must have at least 1 axis but has 0");
  expect_refusal(gather_of({-2}, {1}, 0),
                 "input shape for dimension 0 must not be negative but is -2");
  expect_refusal(gather_of({2}, {-1}, 0),
                 "indices shape for dimension 0 must not be negative but is -1");
  expect_refusal(gather_of(Shape(5, 1), Shape(5, 1), 0),
                 "output shape must have at most 8 axes but has 9");
  expect_refusal(gather_of({1, int64_t{1} << 31}, {int64_t{1} << 30}, 0),
                 "output shape [1073741824, 2147483648] of float32 overflows 63 bits of bytes");
  EXPECT_EQ(gather(TestTensor(DType::int8, {2}), TestTensor(DType::int8, {1})).status().message(),
            "gather: indices must have dtype int32 or int64 but has dtype int8");
}

TEST(Gather, ExtremeArgumentsGiveAPlanOrAnError) {
  Random random(5);
  int planned = 0;
  for (int round = 0; round < 5000; ++round) {
    planned += plans_or_refuses(gather_of(
        extreme_shape(random, draw(random, 1, 4)), extreme_shape(random, draw(random, 0, 2)),
        pick<int64_t>(random, {0, 0, -1, 1, INT64_MIN, INT64_MAX}), pick(random, kWidths)));
  }
  EXPECT_GT(planned, 500);
}

}  // namespace
}  // namespace poolkit::testing
