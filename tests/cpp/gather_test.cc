// gather against plain loops.

#include <algorithm>

#include "poolkit/ops.h"
#include "support/bits.h"
#include "support/same_on_cuda.h"

namespace poolkit::testing {
namespace {

Problem gather_of(const Shape& shape, const Shape& indices, int64_t axis,
                  DType dtype = DType::float32) {
  return {Op::gather, shape, dtype, GatherOptions{axis}, indices};
}

void check(Random& random, const Problem& problem, const Trial& trial = {}) {
  SCOPED_TRACE(to_string(problem));
  const Shape& shape = problem.shape;
  const int64_t axis =
      (std::get<GatherOptions>(problem.options).axis + std::ssize(shape)) % std::ssize(shape);
  const Shape before(shape.begin(), shape.begin() + axis);
  const Shape after(shape.begin() + axis + 1, shape.end());
  Shape result = before;
  for (const Shape& part : {problem.other_shape, after}) {
    result.insert(result.end(), part.begin(), part.end());
  }
  const auto arrange = [&](const Shape& of, int64_t alignment) {
    return Arranger(random, of.size(), trial.placement).next(alignment);
  };

  const bool strays = shape[axis] == 0 || one_in(random, 4);
  Values indices(count_of(problem.other_shape));
  for (double& index : indices) {
    index = static_cast<double>(shape[axis] == 0 || (strays && one_in(random, 5))
                                    ? pick<int64_t>(random, {-1, shape[axis], INT32_MIN, INT32_MAX})
                                    : draw(random, 0, shape[axis] - 1));
  }
  std::vector<int64_t> sources;
  for (int64_t outer = 0; outer < count_of(before); ++outer) {
    for (const double value : indices) {
      const auto index = static_cast<int64_t>(value);
      for (int64_t inner = 0, run = count_of(after); inner < run; ++inner) {
        const bool is_stray = index < 0 || index >= shape[axis];
        sources.push_back(is_stray ? -1 : (outer * shape[axis] + index) * run + inner);
      }
    }
  }

  std::vector<TestTensor> inputs{random_bits(random, problem.dtype, shape, arrange(shape, 1))};
  inputs.emplace_back(pick(random, {DType::int32, DType::int64}), problem.other_shape, indices,
                      arrange(problem.other_shape, 8));
  std::vector<TestTensor> outputs{{problem.dtype, result, arrange(result, 1)}};
  const Verify verify = [&](auto& results) {
    EXPECT_TRUE(holds_elements(results[0], inputs[0], sources));
  };
  if (!strays) {
    run_everywhere(problem, trial, inputs, outputs, verify);
    return;
  }
  if (tests_cuda()) run_cuda_kernels(problem, trial, inputs, outputs, verify, {.check = false});
  const Plan plan = Plan::create(problem).value();
  EXPECT_TRUE(plan.run({inputs[0], inputs[1]}, {outputs[0].view()}, {.check = false}).ok());
  verify(outputs);
  EXPECT_TRUE(outputs[0].gaps_are_untouched());
  EXPECT_EQ(message_everywhere(plan, inputs, outputs) == "ok",
            std::count(sources.begin(), sources.end(), -1) == 0);
}

TEST(Gather, SmallRandomGeometry) {
  Random random(1);
  for (int round = 0; round < scaled(1500) && !HasFailure(); ++round) {
    Shape shape = random_shape(random, one_in(random, 4) ? 8 : 3, 300);
    if (shape.empty()) shape = {7};
    const int64_t rank = std::ssize(shape);
    const Shape indices = random_shape(random, std::min<int64_t>(9 - rank, 3), 20);
    check(random, gather_of(shape, indices, draw(random, -rank, rank - 1), pick(random, kWidths)),
          random_trial(random));
  }
}

TEST(Gather, EveryRowLength) {
  Random random(2);
  for (int64_t bytes = 1; bytes <= 130; ++bytes) {
    check(random, gather_of({5, bytes}, {9}, 0, DType::uint8));
  }
}

TEST(Gather, LargeEnoughForTilesAndThreads) {
  Random random(3);
  check(random, gather_of({1000}, {90'001}, 0));
  check(random, gather_of({3, 70'001}, {4}, 0));
  check(random, gather_of({50, 60, 7}, {9, 31}, 1), {.placement = Placement::anyhow});
}

TEST(Gather, AnyAxisMayBeEmpty) {
  Random random(4);
  for (const Shape& shape : {Shape{0, 3, 4}, {2, 0, 4}, {2, 3, 0}, {2, 3, 4}}) {
    for (const Shape& indices : {Shape{}, {5}, {0}, {2, 0}}) {
      check(random, gather_of(shape, indices, 1));
    }
  }
}

TEST(Gather, AStrayIndexIsNamed) {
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
