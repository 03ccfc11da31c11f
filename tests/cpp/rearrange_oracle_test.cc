// depth_to_space and space_to_depth against the oracle.

#include <string>

#include "ops/implementation.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

constexpr auto kWidths = {DType::uint8, DType::float16, DType::float32, DType::int64,
                          DType::complex128};

// `shape` has the channels of the flat side and the spatial extents of the deep side.
Problem make_problem(Op op, Shape shape, DType dtype, const BlockOptions& options) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (options.layout[axis] == 'N' || options.layout[axis] == 'C') continue;
    shape[op == Op::depth_to_space ? options.layout.find('C') : axis] *= options.block;
  }
  return {op, shape, dtype, options};
}

class RearrangeOracle : public ::testing::TestWithParam<Op> {
 protected:
  std::set<std::string_view> check_random(int rounds, int64_t longest, int64_t most_elements) {
    std::set<std::string_view> ran;
    for (int round = 0; round < scaled(rounds) && !HasFailure(); ++round) {
      const BlockOptions options{pick(random_, {"NCHW", "NHWC", "NCHW", "NHWC", "NCW", "NWC",
                                                "NCDHW", "NDHWC", "HWC", "CWH", "HCWN"}),
                                 pick<int64_t>(random_, {1, 2, 2, 2, 3, 3, 4, 5, 8, 17}),
                                 pick(random_, {BlockMode::dcr, BlockMode::crd})};
      Shape shape;
      for (const char letter : options.layout) {
        const int64_t most = letter == 'N' || one_in(random_, 4) ? 3 : longest;
        shape.push_back(one_in(random_, 80) ? 0 : draw(random_, 1, most));
      }
      const DType dtype = pick(random_, kWidths);
      while (count_of(make_problem(GetParam(), shape, dtype, options).shape) > most_elements) {
        int64_t& extent = shape[draw(random_, 0, std::ssize(shape) - 1)];
        extent = (extent + 1) / 2;
      }
      ran.merge(check_against_oracle(make_problem(GetParam(), shape, dtype, options), random_,
                                     random_trial(random_)));
    }
    return ran;
  }

  Random random_{static_cast<uint64_t>(GetParam())};
};

TEST_P(RearrangeOracle, SmallRandomGeometry) {
  const auto names = kernel_names(GetParam());
  EXPECT_EQ(check_random(1500, 40, 6000), std::set(names.begin(), names.end()));
}

TEST_P(RearrangeOracle, LargeEnoughForTilesAndThreads) { check_random(60, 700, 300'000); }

TEST_P(RearrangeOracle, EveryTailLength) {
  for (const DType dtype : kWidths) {
    for (int64_t length = 1; length <= 2 * 64 / size_of(dtype) + 1 && !HasFailure(); ++length) {
      for (int64_t block = 2; block <= 5; ++block) {
        const auto check = [&](const Shape& shape, const char* layout, BlockMode mode) {
          check_against_oracle(make_problem(GetParam(), shape, dtype, {layout, block, mode}),
                               random_);
        };
        check({1, 2, length}, "CHW", BlockMode::dcr);
        check({2, 2, length}, "HWC", BlockMode::dcr);
        check({1, 2, length}, "HWC", BlockMode::crd);
      }
    }
  }
}

TEST_P(RearrangeOracle, AnyAxisMayBeEmpty) {
  for (const char* layout : {"NCHW", "NHWC"}) {
    for (size_t axis = 0; axis < 4; ++axis) {
      Shape shape{2, 3, 4, 5};
      shape[axis] = 0;
      check_against_oracle(make_problem(GetParam(), shape, DType::float32, {layout, 2}), random_);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, RearrangeOracle,
                         ::testing::Values(Op::depth_to_space, Op::space_to_depth),
                         [](const auto& test) { return std::string(name_of(test.param)); });

}  // namespace
}  // namespace poolkit::testing
