// max_unpool and its gradient against plain loops.

#include "ops/implementation.h"
#include "poolkit/ops.h"
#include "support/bits.h"
#include "support/oracles/select_check.h"
#include "support/same_on_cuda.h"

namespace poolkit::testing {
namespace {

bool is_spatial(char letter) { return letter != 'N' && letter != 'C'; }

class Unpool : public ::testing::TestWithParam<Op> {
 protected:
  static Problem problem_for(const std::string& layout, const Shape& shape, const PerAxis& sizes,
                             DType dtype = DType::float32) {
    return {GetParam(), shape, dtype, UnpoolOptions{layout, sizes}};
  }

  static bool is_gradient() { return GetParam() == Op::max_unpool_grad; }

  std::set<std::string_view> check(const Problem& problem, const Trial& trial = {},
                                   bool bad_indices = false) {
    return check_unpool(problem, random_, trial, bad_indices);
  }

  Random random_{static_cast<uint64_t>(GetParam())};
};

TEST_P(Unpool, SmallRandomGeometry) {
  std::set<std::string_view> ran;
  for (int round = 0; round < scaled(600) && !HasFailure(); ++round) {
    const std::string layout = pick(random_, {"NCHW", "NHWC", "NCHW", "NHWC", "W", "WC", "NCW",
                                              "HW", "NCDHW", "NDHWC", "CWH", "HCWN"});
    Shape shape;
    PerAxis sizes;
    for (const char letter : layout) {
      shape.push_back(draw(random_, 1, letter == 'N' ? 3 : 24 / std::ssize(layout)));
      if (is_spatial(letter)) sizes.push_back(draw(random_, 1, 2 * shape.back() + 1));
    }
    ran.merge(check(problem_for(layout, shape, sizes, pick(random_, kWidths)),
                    random_trial(random_), one_in(random_, 5)));
  }
  const auto names = kernel_names(GetParam());
  EXPECT_EQ(ran, std::set(names.begin(), names.end()));
}

TEST_P(Unpool, LargeEnoughForTilesThreadsAndManyChunksOfZeros) {
  for (const Placement placement : {Placement::row_major, Placement::anyhow}) {
    const Trial trial{.placement = placement};
    check(problem_for("NCHW", {2, 3, 70, 71}, {140, 141}), trial);
    check(problem_for("NHWC", {1, 20, 21, 70}, {40, 41}), trial);
    check(problem_for("NCHW", {3, 300, 2, 3}, {4, 7}, DType::uint8), trial);
    check(problem_for("CW", {2, 5}, {20'000}), trial);
  }
}

TEST_P(Unpool, EveryCudaKernelDoesSlabsOfPlanes) {
  if (!tests_cuda()) GTEST_SKIP();
  const auto names = cuda_kernel_names(GetParam());
  for (const char* layout : {"NCHW", "NHWC", "HWNC"}) {
    for (const int64_t planes : {0, 2, 12}) {
      EXPECT_EQ(check(problem_for(layout, {5, 5, 5, 5}, {9, 11}),
                      {.tile_extent = planes, .only_cuda = true}),
                std::set(names.begin(), names.end()));
    }
  }
}

TEST_P(Unpool, AnyAxisMayBeEmpty) {
  for (const char* layout : {"NCHW", "NHWC"}) {
    for (size_t axis = 0; axis < 4; ++axis) {
      Shape shape{2, 3, 4, 5};
      shape[axis] = 0;
      check(problem_for(layout, shape, {6, 7}));
    }
    for (const PerAxis& sizes : {PerAxis{0, 7}, {6, 0}}) {
      for (const bool bad_indices : {false, true}) {
        check(problem_for(layout, {2, 3, 4, 5}, sizes), {}, bad_indices);
      }
    }
  }
}

TEST_P(Unpool, AnIndexOutOfRangeIsNamed) {
  const auto plan = Plan::create(problem_for("CHW", {2, 1, 2}, {3}));
  for (const int bad_index : {-2, 9}) {
    TestTensor input(DType::float32, plan->inputs()[0].shape);
    TestTensor indices(DType::int32, {2, 1, 2}, Values{8, -1, static_cast<double>(bad_index), 10});
    TestTensor out(DType::float32, plan->output_shape());
    EXPECT_EQ(message_everywhere(*plan, {input, indices}, {&out, 1}),
              std::string(name_of(GetParam())) +
                  ": indices at [1, 0, 0] must be in the range [-1, 9) but is " +
                  std::to_string(bad_index));
  }
}

TEST_P(Unpool, InvalidArguments) {
  expect_refusal(problem_for("", {2, 2}, {4}), "layout is required, for example NCHW or NHWC");
  expect_refusal(problem_for("CHW", {2, 2}, {4}),
                 "layout names 3 axes but the input has rank 2, with shape [2, 2]");
  expect_refusal(problem_for("HW", {2, -2}, {4}),
                 "input shape for dimension 1 must not be negative but is -2");
  expect_refusal(problem_for("HW", {2, 2}, {}), "output_size is required");
  expect_refusal(problem_for("HW", {2, 2}, {4, 4, 4}),
                 "output_size must have 1 value or one per spatial axis (2) but has 3");
  expect_refusal(problem_for("CHW", {1, 2, 2}, {4, -4}),
                 "output_size for dimension 2 must not be negative but is -4");
  expect_refusal(problem_for("HW", {2, 2}, {int64_t{1} << 31}),
                 "output shape [2147483648, 2147483648] of float32 overflows 63 bits of bytes");
}

TEST_P(Unpool, ExtremeArgumentsGiveAPlanOrAnError) {
  int planned = 0;
  for (int round = 0; round < 5000; ++round) {
    const std::string layout = pick(random_, {"HW", "CHW", "HWC", "NHWC"});
    planned += plans_or_refuses(problem_for(layout, extreme_shape(random_, std::ssize(layout)),
                                            extreme_shape(random_, 2), pick(random_, kWidths)));
  }
  EXPECT_GT(planned, 500);
}

INSTANTIATE_TEST_SUITE_P(Ops, Unpool, ::testing::Values(Op::max_unpool, Op::max_unpool_grad),
                         name_of_tested_op);

TEST(Unpooling, TheLastOfRepeatedIndicesWinsAndAloneGetsTheGradient) {
  TestTensor indices(DType::int64, {4}, Values{2, 0, 2, -1});
  const UnpoolOptions options{"W", {3}};
  EXPECT_EQ(
      values_of(*max_unpool(TestTensor(DType::float32, {4}, Values{1, 2, 3, 4}), indices, options)),
      (Values{2, 0, 3}));
  EXPECT_EQ(values_of(*max_unpool_grad({4}, TestTensor(DType::float32, {3}, Values{5, 6, 7}),
                                       indices, options)),
            (Values{0, 5, 7, 0}));
}

TEST(Unpooling, TheGradientOfAVastPlaneCostsOnlyItsPoints) {
  const float dy = 3;
  const int64_t side = int64_t{1} << 30;
  TestTensor indices(DType::int64, {1, 3}, Values{0x1p59, 1, 0x1p59});
  const auto dx =
      max_unpool_grad({1, 3}, {&dy, DType::float32, {side, side}, {0, 0}}, indices, {"HW", {side}});
  EXPECT_EQ(values_of(*dx), (Values{0, 3, 3}));

  if (!tests_cuda()) return;
  const Tensor there = Tensor::copy_of({&dy, DType::float32}, Device::cuda()).value();
  const ConstTensorView plane{there.data(), DType::float32, {side, side}, {0, 0}, there.device()};
  const auto on_cuda = max_unpool_grad({1, 3}, plane, DeviceCopy(indices), {"HW", {side}});
  EXPECT_EQ(values_of(*on_cuda), (Values{0, 3, 3}));
}

}  // namespace
}  // namespace poolkit::testing
