// The adaptive and global pools against the oracle.

#include <string>

#include "poolkit/ops.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

class AdaptiveOracle : public ::testing::TestWithParam<Op> {
 protected:
  void check(const Shape& shape, const std::string& layout, const PerAxis& output_size,
             const Trial& trial) {
    const Op op = GetParam();
    Problem problem{op, shape, random_floating_type(random_), default_options(op)};
    if (op != Op::adaptive_avg_pool_grad && op != Op::global_avg_pool_grad && one_in(random_, 3)) {
      problem.dtype =
          random_integer_type(random_, op == Op::adaptive_max_pool || op == Op::global_max_pool);
    }
    if (std::holds_alternative<GlobalOptions>(problem.options)) {
      problem.options = GlobalOptions{layout};
    } else {
      problem.options =
          AdaptiveOptions{layout, output_size, op == Op::adaptive_max_pool && one_in(random_, 2)};
    }
    if (!HasFailure()) check_against_oracle(problem, random_, trial);
  }

  void check_random(int rounds, int64_t longest_extent, int64_t max_elements) {
    for (int round = 0; round < scaled(rounds); ++round) {
      const std::string layout = random_layout(random_);
      Shape shape;
      for (const char letter : layout) {
        shape.push_back(letter == 'N'   ? draw(random_, 1, 3)
                        : letter == 'C' ? pick<int64_t>(random_, {1, 3, 8, 20, 130})
                                        : draw(random_, 1, longest_extent));
      }
      while (count_of(shape) > max_elements) halve_an_extent(random_, shape);
      PerAxis sizes;
      for (const size_t axis : spatial_axes(layout)) {
        const int64_t n = shape[axis];
        sizes.push_back(pick(random_, {draw(random_, 1, 7), draw(random_, 1, n), (n + 1) / 2,
                                       draw(random_, n, 2 * n + 1)}));
      }
      check(shape, layout, sizes, random_trial(random_));
    }
  }

  Random random_{static_cast<uint64_t>(GetParam())};
};

TEST_P(AdaptiveOracle, SmallRandomGeometry) { check_random(200, 30, 2000); }

TEST_P(AdaptiveOracle, LargeEnoughForTilesAndThreads) { check_random(6, 300, 60'000); }

TEST_P(AdaptiveOracle, EveryPairOfShortExtents) {
  for (int64_t n = 1; n <= 12; ++n) {
    for (int64_t m = 1; m <= 14; ++m) check({2, n}, "CW", {m}, {Data::ties});
  }
}

TEST_P(AdaptiveOracle, AnyAxisMayBeEmpty) {
  for (const char* layout : {"NCHW", "NHWC"}) {
    for (size_t axis = 0; axis < 4; ++axis) {
      Shape shape{2, 3, 4, 5};
      check(shape, layout, {axis % 2 == 0 ? 0 : 3, axis < 2 ? 0 : 2}, {});
      shape[axis] = 0;
      for (const int64_t size : {0, 1, 3}) check(shape, layout, {size}, {});
    }
  }
}

// Growing first, or visiting each window's elements, would take minutes.
TEST(Adaptive, AxesShrinkBeforeOthersGrow) {
  constexpr int64_t kLong = 1'000'001;
  TestTensor tall(DType::float32, {kLong, 2}, Values{1, 3});
  const Values result = values_of(*adaptive_avg_pool(tall, {"HW", {2, kLong}}));
  EXPECT_EQ((Values{result.front(), result[kLong / 2], result.back()}), (Values{1, 2, 3}));
}

INSTANTIATE_TEST_SUITE_P(Ops, AdaptiveOracle,
                         ::testing::Values(Op::adaptive_max_pool, Op::adaptive_max_pool_grad,
                                           Op::adaptive_avg_pool, Op::adaptive_avg_pool_grad,
                                           Op::global_max_pool, Op::global_max_pool_grad,
                                           Op::global_avg_pool, Op::global_avg_pool_grad),
                         name_of_tested_op);

}  // namespace
}  // namespace poolkit::testing
