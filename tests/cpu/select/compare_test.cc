// equal, greater and logical_and against plain loops.

#include "core/types.h"
#include "ops/implementation.h"
#include "poolkit/ops.h"
#include "support/bits.h"
#include "support/oracles/select_check.h"
#include "support/same_on_cuda.h"

namespace poolkit::testing {
namespace {

std::vector<DType> types_of(Op op) {
  if (op == Op::logical_and) return {DType::boolean};
  std::vector<DType> types;
  const DType last = op == Op::equal ? DType::complex128 : DType::uint64;
  for (int type = 0; type <= static_cast<int>(last); ++type) {
    types.push_back(static_cast<DType>(type));
  }
  return types;
}

class Compare : public ::testing::TestWithParam<Op> {
 protected:
  std::set<std::string_view> check(DType dtype, const Shape& a, const Shape& b, const Shape& result,
                                   const Trial& trial = {}) {
    const Problem problem{GetParam(), a, dtype, NoOptions(), b};
    EXPECT_EQ(Plan::create(problem)->output_shape(), result);
    return check_comparison(problem, random_, trial);
  }

  std::set<std::string_view> check_random(int rounds, int64_t max_elements) {
    const std::vector<DType> types = types_of(GetParam());
    std::set<std::string_view> ran;
    for (int round = 0; round < scaled(rounds) && !HasFailure(); ++round) {
      const Shape result = random_shape(random_, one_in(random_, 4) ? 8 : 3, max_elements);
      std::array operands{result, result};
      for (size_t axis = 0; axis < result.size(); ++axis) {
        if (one_in(random_, 3)) operands[draw(random_, 0, 1)][axis] = 1;
      }
      Shape& shorter = operands[draw(random_, 0, 1)];
      while (!shorter.empty() && shorter[0] == 1) shorter.erase(shorter.begin());
      ran.merge(check(types[draw(random_, 0, std::ssize(types) - 1)], operands[0], operands[1],
                      result, random_trial(random_)));
    }
    return ran;
  }

  Random random_{static_cast<uint64_t>(GetParam())};
};

TEST_P(Compare, SmallRandomGeometry) {
  const auto names = kernel_names(GetParam());
  EXPECT_EQ(check_random(500, 1500), std::set(names.begin(), names.end()));
}

TEST_P(Compare, LargeEnoughForTilesAndThreads) {
  for (const Placement placement : {Placement::row_major, Placement::anyhow}) {
    const DType dtype = types_of(GetParam()).back();
    check(dtype, {301, 290}, {301, 290}, {301, 290}, {.placement = placement});
    check(dtype, {30'011, 1}, {3}, {30'011, 3}, {.placement = placement});
  }
}

TEST_P(Compare, EveryTailLengthWithAScalarOnEitherSide) {
  for (const DType dtype : types_of(GetParam())) {
    for (int64_t length = 1; length <= 2 * 64 + 1 && !HasFailure(); ++length) {
      const Shape row{length};
      check(dtype, length % 3 == 1 ? Shape() : row, length % 3 == 2 ? Shape() : row, row);
    }
  }
}

TEST_P(Compare, EveryCudaKernelDoesBroadcastRows) {
  if (!tests_cuda()) GTEST_SKIP();
  const auto names = cuda_kernel_names(GetParam());
  const Shape whole{3, 5, 48};
  for (const DType dtype : types_of(GetParam())) {
    for (const Shape& other : {Shape{48}, {3, 1, 48}, {5, 1}, {}}) {
      EXPECT_EQ(check(dtype, whole, other, whole, {.only_cuda = true}),
                std::set(names.begin(), names.end()));
    }
    check(dtype, {3, 5, 1}, {48}, whole, {.only_cuda = true});
  }
}

TEST_P(Compare, OnCudaEitherOperandMayBeAScalarOfTheHosts) {
  if (!tests_cuda()) GTEST_SKIP();
  for (const DType dtype : types_of(GetParam())) {
    for (int round = 0; round < 8; ++round) {
      const bool is_first = round % 2 == 0;
      const Shape shape{37};
      TestTensor row(dtype, shape, Arrangement{.lead = round % 4 / 2});
      TestTensor scalar(dtype, {}, Arrangement{.lead = 1});
      write_edge(random_, dtype, scalar.element(0));
      Values expected;
      for (int64_t i = 0; i < shape[0]; ++i) {
        write_edge(random_, dtype, row.element(i));
        const std::array pair{scalar.element(0), row.element(i)};
        expected.push_back(
            comparison_holds(GetParam(), dtype, pair[is_first ? 0 : 1], pair[is_first ? 1 : 0]));
      }
      TestTensor out(DType::boolean, shape);
      const DeviceCopy row_there(row);
      const DeviceCopy out_there(out);
      std::array<ConstTensorView, 2> operands{scalar, row_there};
      if (!is_first) std::swap(operands[0], operands[1]);
      const auto plan =
          Plan::create({GetParam(), operands[0].shape, dtype, NoOptions(), operands[1].shape});
      ASSERT_EQ(plan->run({operands[0], operands[1]}, {out_there.view()}).message(), "ok");
      // The op has taken the value, though it may not have run yet.
      for (std::byte& byte : scalar.bytes()) byte = ~byte;
      out_there.read_into(out);
      EXPECT_EQ(out.values(), expected) << name_of(dtype);
    }
  }
}

TEST_P(Compare, AnyAxisMayBeEmpty) {
  for (size_t axis = 0; axis < 3; ++axis) {
    Shape shape{2, 3, 4};
    shape[axis] = 0;
    check(DType::boolean, shape, shape, shape);
    check(DType::boolean, {1, 1}, shape, shape);
    EXPECT_EQ(Plan::create({GetParam(), shape, DType::boolean, NoOptions()})->kernel(), "none");
  }
}

TEST_P(Compare, BothOperandsMayHaveZeroStrides) {
  const uint8_t two = 2;
  const uint8_t one = 1;
  const Shape shape{3, 100};
  TestTensor out(DType::boolean, shape);
  const auto plan = Plan::create({GetParam(), shape, DType::boolean, NoOptions(), shape});
  ASSERT_TRUE(
      plan->run({{&two, DType::boolean, shape, {0, 0}}, {&one, DType::boolean, shape, {0, 0}}},
                {out.view()})
          .ok());
  EXPECT_EQ(out.values(), Values(300, GetParam() == Op::greater ? 0 : 1));
}

TEST_P(Compare, InvalidShapes) {
  const auto expect = [](const Shape& a, const Shape& b, const std::string& message) {
    expect_refusal({GetParam(), a, DType::boolean, NoOptions(), b}, message);
  };
  expect({5, 2, 3}, {2, 4},
         "b shape for dimension 1 must be 1 or 3 to broadcast with [5, 2, 3] but is 4");
  expect({0}, {2}, "b shape for dimension 0 must be 1 or 0 to broadcast with [0] but is 2");
  expect({-1}, {}, "input shape for dimension 0 must not be negative but is -1");
  expect({}, {1, -2}, "b shape for dimension 1 must not be negative but is -2");
  expect({}, Shape(9, 1), "b shape must have at most 8 axes but has 9");
  expect({int64_t{1} << 32, 1}, {int64_t{1} << 31},
         "output shape [4294967296, 2147483648] of bool overflows 63 bits of bytes");
}

TEST_P(Compare, ExtremeArgumentsGiveAPlanOrAnError) {
  const std::vector<DType> types = types_of(GetParam());
  int planned = 0;
  for (int round = 0; round < 5000; ++round) {
    planned += plans_or_refuses({GetParam(), extreme_shape(random_, draw(random_, 0, 4)),
                                 types[round % types.size()], NoOptions(),
                                 extreme_shape(random_, draw(random_, 0, 4))});
  }
  EXPECT_GT(planned, 500);
}

INSTANTIATE_TEST_SUITE_P(Ops, Compare, ::testing::Values(Op::equal, Op::greater, Op::logical_and),
                         name_of_tested_op);

TEST(Comparisons, UnsupportedTypes) {
  const auto expect = [](Op op, DType dtype, const std::string& message) {
    expect_refusal({op, {2}, dtype, NoOptions()}, message, StatusCode::unsupported);
  };
  expect(Op::equal, DType::bytes4,
         "dtype must be floating, integer, complex or bool but is bytes4");
  expect(Op::greater, DType::complex64, "dtype must be floating, integer or bool but is complex64");
  expect(Op::logical_and, DType::uint8, "dtype must be bool but is uint8");
}

TEST(Comparisons, NothingIsPromoted) {
  EXPECT_EQ(equal(TestTensor(DType::int32, {2}), TestTensor(DType::int64, {2})).status().message(),
            "equal: b must have dtype int32 but has dtype int64");
}

TEST(Comparisons, TheResultHasTheMemoryOrderOfTheOperandWithItsShape) {
  TestTensor columns(DType::float32, {3, 4}, Values{1}, {.order = {1, 0}});
  TestTensor row(DType::float32, {1, 4}, Values{0});
  EXPECT_EQ(greater(columns, row)->strides(), (Strides{1, 3}));
  EXPECT_EQ(greater(row, columns)->strides(), (Strides{1, 3}));
}

}  // namespace
}  // namespace poolkit::testing
