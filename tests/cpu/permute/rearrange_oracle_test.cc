// depth_to_space and space_to_depth against the oracle.

#include <algorithm>
#include <string>

#include "ops/implementation.h"
#include "support/bits.h"
#include "support/same_on_cuda.h"

namespace poolkit::testing {
namespace {

// `shape` has the channels of the flat side and the spatial extents of the deep side.
Problem make_problem(Op op, Shape shape, DType dtype, const BlockOptions& options) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (options.layout[axis] == 'N' || options.layout[axis] == 'C') continue;
    shape[op == Op::depth_to_space ? options.layout.find('C') : axis] *= options.block;
  }
  return {op, shape, dtype, options};
}

// The row-major number of an element of [N, C / v, H, W, v]. Its channel is outer * v + inner.
int64_t vector_number(const Shape& shape, int64_t n, int64_t channel, int64_t y, int64_t x) {
  const int64_t plane = n * shape[1] + channel / shape[4];
  return ((plane * shape[2] + y) * shape[3] + x) * shape[4] + channel % shape[4];
}

class RearrangeOracle : public ::testing::TestWithParam<Op> {
 protected:
  std::set<std::string_view> check_random(int rounds, int64_t longest, int64_t max_elements) {
    std::set<std::string_view> ran;
    for (int round = 0; round < scaled(rounds) && !HasFailure(); ++round) {
      const BlockOptions options{pick(random_, {"NCHW", "NHWC", "NCHW", "NHWC", "NCW", "NWC",
                                                "NCDHW", "NDHWC", "HWC", "CWH", "HCWN"}),
                                 pick<int64_t>(random_, {1, 2, 2, 2, 3, 3, 4, 5, 8, 17}),
                                 pick(random_, {BlockMode::dcr, BlockMode::crd})};
      Shape shape;
      for (const char letter : options.layout) {
        const int64_t max_extent = letter == 'N' || one_in(random_, 4) ? 3 : longest;
        shape.push_back(one_in(random_, 80) ? 0 : draw(random_, 1, max_extent));
      }
      const DType dtype = pick(random_, kWidths);
      while (count_of(make_problem(GetParam(), shape, dtype, options).shape) > max_elements)
        halve_an_extent(random_, shape);
      ran.merge(check_against_oracle(make_problem(GetParam(), shape, dtype, options), random_,
                                     random_trial(random_)));
    }
    return ran;
  }

  // `shape` is as in `make_problem`.
  std::set<std::string_view> check_vectors(const Shape& shape, DType dtype, int64_t block,
                                           BlockMode mode, const Trial& trial = {}) {
    const Shape deep{shape[0], shape[1] * block * block, shape[2], shape[3], shape[4]};
    const Shape flat{shape[0], shape[1], shape[2] * block, shape[3] * block, shape[4]};
    const bool flattens = GetParam() == Op::depth_to_space;
    const Problem problem{GetParam(), flattens ? deep : flat, dtype,
                          BlockOptions{pick(random_, {"NCHW_VECT_C", "nchw_vect_c"}), block, mode}};
    SCOPED_TRACE(to_string(problem));
    std::vector<int64_t> sources(count_of(flat));
    Shape at(flat.size());
    for (int64_t i = 0; i < count_of(flat); ++i, advance(at, flat)) {
      const int64_t channel = at[1] * flat[4] + at[4];
      const int64_t offset = at[2] % block * block + at[3] % block;
      const int64_t depth = mode == BlockMode::dcr ? offset * flat[1] * flat[4] + channel
                                                   : channel * block * block + offset;
      const int64_t partner = vector_number(deep, at[0], depth, at[2] / block, at[3] / block);
      sources[flattens ? i : partner] = flattens ? partner : i;
    }
    Arranger arranger(random_, flat.size(), trial.placement);
    std::vector<TestTensor> inputs{random_bits(random_, dtype, problem.shape, arranger.next(1))};
    return run_everywhere(
        problem, trial, inputs, {{dtype, flattens ? flat : deep, arranger.next(1)}},
        [&](auto& results) { EXPECT_TRUE(holds_elements(results[0], inputs[0], sources)); });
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
          if (!is_sampled(random_)) return;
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

// Each number of planes up to 9 has its own loops, for rows of half a block, one block and two.
TEST_P(RearrangeOracle, EveryNumberOfPlanesWithShortAndLongRows) {
  for (const DType dtype : kWidths) {
    for (const int64_t block : {2, 3, 4, 5, 6, 7, 8, 9, 10, 16, 19, 67}) {
      for (const int64_t bytes : {8, 15, 16, 31, 32, 72}) {
        if (!is_sampled(random_)) continue;
        const int64_t length = std::max<int64_t>(bytes / size_of(dtype), 2);
        check_against_oracle(make_problem(GetParam(), {2, length}, dtype, {"CW", block}), random_,
                             {.only_cpu = true, .only_chosen = true});
      }
    }
  }
}

TEST_P(RearrangeOracle, FewChannelsLastAreShuffled) {
  for (const DType dtype : {DType::uint8, DType::float16}) {
    for (int64_t block = 2; block <= 8; ++block) {
      const Shape shape{2, draw(random_, 70, 140) * 2 / block, pick<int64_t>(random_, {2, 3, 5})};
      const Problem problem =
          make_problem(GetParam(), shape, dtype, {"HWC", block, BlockMode::crd});
      EXPECT_TRUE(check_against_oracle(problem, random_, {.only_cpu = true}).contains("shuffle"))
          << to_string(problem);
    }
  }
}

TEST_P(RearrangeOracle, LongRowsAndLongRunsEndInAPart) {
  const auto check = [&](const Shape& shape, DType dtype) {
    check_against_oracle(make_problem(GetParam(), shape, dtype, {"HWC", 2}), random_,
                         {.tile_extent = pick<int64_t>(random_, {0, 3}), .only_cpu = true});
  };
  check({2, 211, 5}, DType::float32);
  check({1, 2, 4099}, DType::float64);
}

TEST_P(RearrangeOracle, LargeEnoughToBePrefetched) {
  check_against_oracle(make_problem(GetParam(), {1, 205, 401}, DType::float64, {"CHW", 4}), random_,
                       {.only_cpu = true, .only_chosen = true});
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

TEST_P(RearrangeOracle, VectorsOfChannelsWithEveryBlock) {
  for (const BlockMode mode : {BlockMode::dcr, BlockMode::crd}) {
    for (const int64_t block : {1, 2, 3, 4, 6, 8}) {
      for (const int64_t lanes : {1, 2, 3, 4, 4, 4, 8, 9, 32}) {
        check_vectors({draw(random_, 1, 2), draw(random_, 1, 2), draw(random_, 1, 3),
                       draw(random_, 1, 24 / block), lanes},
                      pick(random_, kWidths), block, mode, random_trial(random_));
      }
    }
    for (const int64_t block : {2, 3})
      check_vectors({1, 2, 23, 50, 4}, DType::float32, block, mode);
  }
}

TEST_P(RearrangeOracle, EveryCudaKernelDoesSomeBlock) {
  if (!tests_cuda()) GTEST_SKIP();
  const Trial trial{.only_cuda = true};
  std::set<std::string_view> ran =
      check_vectors({2, 2, 3, 5, 4}, DType::int8, 3, BlockMode::crd, trial);
  const std::string_view weaver = GetParam() == Op::depth_to_space ? "interleave" : "deinterleave";
  for (const DType dtype : {DType::uint8, DType::float16, DType::float32, DType::int64}) {
    const auto check = [&](const Shape& shape, const BlockOptions& options) {
      return check_against_oracle(make_problem(GetParam(), shape, dtype, options), random_, trial);
    };
    for (int64_t block = 2; block <= 4; ++block) {
      std::set<std::string_view> planar = check({2, 3, 48}, {"CHW", block});
      EXPECT_TRUE(planar.contains(weaver));
      ran.merge(planar);
    }
    ran.merge(check({3, 5, 48}, {"HWC", 2, BlockMode::crd}));
    ran.merge(check({3, 5, 48}, {"HWC", 2, BlockMode::dcr}));
  }
  const auto names = cuda_kernel_names(GetParam());
  EXPECT_EQ(ran, std::set(names.begin(), names.end()));
}

TEST_P(RearrangeOracle, AnyAxisMayBeEmptyWithVectorsOfChannels) {
  for (size_t axis = 0; axis < 5; ++axis) {
    Shape shape{2, 3, 4, 5, 4};
    shape[axis] = 0;
    check_vectors(shape, DType::int8, 3, BlockMode::crd);
  }
}

TEST_P(RearrangeOracle, ExtremeVectorsOfChannelsGiveAPlanOrAnError) {
  int planned = 0;
  for (int round = 0; round < 10'000; ++round) {
    const BlockOptions options{"NCHW_VECT_C", pick<int64_t>(random_, {1, 1, 3, INT32_MAX}),
                               pick(random_, {BlockMode::dcr, BlockMode::crd})};
    planned += plans_or_refuses({GetParam(), extreme_shape(random_, 5), DType::int8, options});
  }
  EXPECT_GT(planned, 500);
}

INSTANTIATE_TEST_SUITE_P(Ops, RearrangeOracle,
                         ::testing::Values(Op::depth_to_space, Op::space_to_depth),
                         name_of_tested_op);

TEST(VectorsOfChannels, InvalidShapes) {
  const BlockOptions options{"NCHW_VECT_C", 2};
  expect_refusal({Op::depth_to_space, {1, 2, 3, 3, 4}, DType::int8, options},
                 "input shape for dimension 1 must be divisible by the block 2 to the power 2, so "
                 "that the result's channels fill whole vectors of 4, but is 2");
  expect_refusal({Op::space_to_depth, {1, 2, 4, 3, 4}, DType::int8, options},
                 "input shape for dimension 3 must be divisible by the block 2 but is 3");
  expect_refusal({Op::space_to_depth, {1, 4, 2, 2}, DType::int8, options},
                 "layout names 5 axes but the input has rank 4, with shape [1, 4, 2, 2]");
}

TEST(VectorsOfChannels, OnlyDigitsThatDoNotNestAreStaged) {
  const auto kernel = [](int64_t block, BlockMode mode) {
    const BlockOptions options{"NCHW_VECT_C", block, mode};
    return Plan::create({Op::space_to_depth, {1, 1, 12, 12, 4}, DType::int8, options})->kernel();
  };
  EXPECT_EQ(kernel(3, BlockMode::crd), "staged");
  EXPECT_NE(kernel(3, BlockMode::dcr), "staged");
  for (const int64_t block : {2, 4, 12}) EXPECT_NE(kernel(block, BlockMode::crd), "staged");
}

}  // namespace
}  // namespace poolkit::testing
