// The paths that random geometry seldom takes: running sums, each divisor, rows that are read in
// place, and what only large tensors do.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

#include "core/types.h"
#include "poolkit/executor.h"
#include "poolkit/ops.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

// Like `check_against_oracle`, but on given values, and with inputs in a given arrangement. A
// gradient's dy is all ones.
void check_values(const Problem& problem, const Values& x, const Arrangement& arrangement = {}) {
  SCOPED_TRACE(to_string(problem));
  const Plan plan = Plan::create(problem).value();
  const Values dy(count_of(plan.forward_shape()), 1);
  Expected expected = oracle_pool(problem, x, dy);
  if (!is_floating(problem.dtype)) {
    for (double& value : expected.values) value = round_to(problem.dtype, value);
  }
  std::vector<TestTensor> inputs;
  for (const TensorDescription& input : plan.inputs())
    inputs.emplace_back(input.dtype, input.shape, input.name == "x" ? x : dy, arrangement);
  std::vector<TestTensor> outputs;
  for (const TensorDescription& output : plan.outputs())
    outputs.emplace_back(output.dtype, output.shape);
  run_everywhere(problem, {.only_cpu = true, .only_chosen = true}, inputs, outputs,
                 [&](std::vector<TestTensor>& results) {
                   EXPECT_TRUE(matches(problem.dtype, results[0].values(), expected));
                   if (results.size() == 2) {
                     EXPECT_EQ(results[1].values(), expected.indices);
                   }
                 });
}

class NarrowIntegers : public ::testing::TestWithParam<DType> {
 protected:
  static double lowest() { return round_to(GetParam(), -kInfinity); }
  static double highest() { return round_to(GetParam(), kInfinity); }

  Random random_{static_cast<uint64_t>(GetParam())};
};

INSTANTIATE_TEST_SUITE_P(Of, NarrowIntegers,
                         ::testing::Values(DType::uint8, DType::int8, DType::uint16, DType::int16),
                         [](const auto& test) { return std::string(name_of(test.param)); });

// Each column's mean lies on a half or next to one, at an end of the type or in between.
TEST_P(NarrowIntegers, MeansRoundRightForEachKindOfDivisor) {
  std::vector<int64_t> divisors{63, 65, 127, 129, 255, 256, 257, 16383, 16385, 32766, 32767, 32768};
  for (int64_t divisor = 2; divisor < 255; ++divisor) {
    if (is_sampled(random_)) divisors.push_back(divisor);
  }
  for (const int64_t divisor : divisors) {
    const int64_t columns = divisor > 1000 ? 6 : 36;
    Values x(divisor * columns);
    for (int64_t column = 0; column < columns; ++column) {
      const double below = column < 3    ? highest() - 1
                           : column < 6  ? highest() - 2
                           : column < 12 ? lowest() + static_cast<double>(column % 2)
                                         : highest() - static_cast<double>(draw(random_, 1, 255));
      const int64_t raised = divisor / 2 + column % 3 - 1;
      for (int64_t row = 0; row < divisor; ++row)
        x[row * columns + column] = below + (row < raised ? 1 : 0);
    }
    check_values({Op::avg_pool, {divisor, columns}, GetParam(), PoolOptions{"WC", {divisor}}}, x);
  }
}

// Windows that grow from a border have every divisor, from a table.
TEST_P(NarrowIntegers, MeansRoundRightAtBorders) {
  for (const int64_t window : {256, 700}) {
    for (const double below : {lowest(), highest() - 2, highest() - 1}) {
      Values x(window);
      for (int64_t i = 0; i < window; ++i) x[i] = below + static_cast<double>(i % 2);
      const PoolOptions options{"W", {window}, {1}, Padding::uniform(window - 1)};
      check_values({Op::avg_pool, {window}, GetParam(), options}, x);
    }
  }
}

TEST_P(NarrowIntegers, RunningSumsGoDownAndAlongWidePictures) {
  for (int round = 0; round < scaled(14) && !HasFailure(); ++round) {
    const int64_t channels = 1 + round % 7;
    const Shape shape{draw(random_, 6, 12), draw(random_, 260, 300) / channels, channels};
    const PoolOptions options{"HWC",
                              {draw(random_, 5, 9), pick<int64_t>(random_, {1, 3, 17, 28, 37})},
                              {1},
                              one_in(random_, 2) ? Padding::same() : Padding::valid()};
    check_against_oracle({Op::avg_pool, shape, GetParam(), options}, random_,
                         {Data::smooth, Placement::row_major, pick<int64_t>(random_, {0, 2}),
                          /*only_cuda=*/false, /*only_cpu=*/true, /*only_chosen=*/true});
  }
}

TEST_P(NarrowIntegers, RunningSumsTakeWindowsThatSkipMostOfARow) {
  for (const int64_t window : {1, 2, 35}) {
    const Shape shape{7, 9, 300};
    check_values({Op::avg_pool, shape, GetParam(), PoolOptions{"DHW", {5, 1, window}, {1, 1, 500}}},
                 random_values(random_, GetParam(), count_of(shape), Data::smooth));
  }
}

// These shapes make a ragged tensor reverse its rows and no more, so its first row ends its memory.
TEST(RowsInPlace, AreNotReadPastWhenTheirOrderIsReversed) {
  Random random(1);
  const Values x = random_values(random, DType::float32, 42 * 99, Data::ties);
  for (const std::string stride : {"2", "3"}) {
    check_values(
        problem_of("max_pool shape=42,99 layout=HW return_indices=true window=2,3 strides=2," +
                   stride),
        x, {.ragged = true});
  }

  const Problem gradient = problem_of("max_pool_grad shape=404,6 layout=HW window=2");
  std::vector<TestTensor> inputs{{DType::float32, {404, 6}, Values{0}},
                                 {DType::float32, {202, 3}, Values{1}, {.ragged = true}},
                                 {DType::uint8, {202, 3}, Values{0}, {.ragged = true}}};
  const Values expected = oracle_pool(gradient, Values(404 * 6), Values(202 * 3, 1)).values;
  run_everywhere(gradient, {.only_cpu = true}, inputs, {{DType::float32, {404, 6}}},
                 [&](std::vector<TestTensor>& dx) { EXPECT_EQ(dx[0].values(), expected); });
}

TEST(RarePaths, AgreeWithTheOracle) {
  Random random(1);
  for (const char* text : {
           // Every other pixel of a row is dropped, in one chunk or in several.
           "avg_pool dtype=uint8 shape=6,90,3 layout=HWC window=2",
           "avg_pool dtype=uint8 shape=4,2501,3 layout=HWC window=2 ceil_mode=true",
           "max_pool dtype=uint8 shape=5,2300,5 layout=HWC window=3 strides=2",
           // Runs of taps.
           "max_pool shape=2,19,70,17 layout=NHWC window=19,70 return_indices=true",
           "max_pool_grad shape=30,31,16 layout=HWC window=6 strides=4 padding=2 dilation=1,2",
           "adaptive_max_pool shape=23,29,20 layout=HWC output_size=3,2 return_indices=true",
           // Segments that repeat together, and a fold of overlapping windows.
           "avg_pool_grad shape=3,7005,2 layout=NWC window=50 padding=7",
           "max_pool shape=2,3000 layout=CW window=700 strides=70",
           // Tiles of strided rows that replay their steps.
           "max_pool dtype=uint8 shape=9,40,200,3 layout=NHWC window=3 strides=1 padding=1",
           "avg_pool dtype=float16 shape=30,20,100 layout=CHW window=3 strides=1 padding=1",
       }) {
    const Problem problem = problem_of(text);
    const Values x = random_values(random, problem.dtype, count_of(problem.shape), Data::ties);
    check_values(problem, x);
    check_values(problem, x, {.ragged = true});
  }
}

TEST(Argmax, SeesALoneNanAtEachTap) {
  for (const char* geometry :
       {" shape=2,2,16 layout=HWC window=2", " shape=3,3,16 layout=HWC window=3",
        " shape=1,6,64 layout=HWC window=1,6", " shape=2,2,1 layout=HWC window=2"}) {
    for (const std::string op :
         {"max_pool_grad", "min_pool_grad", "max_pool return_indices=true"}) {
      const Problem problem = problem_of(op + geometry);
      for (int64_t at = 0; at < count_of(problem.shape); at += problem.shape.back()) {
        Values x(count_of(problem.shape));
        x[at] = std::nan("");
        check_values(problem, x);
      }
    }
  }
}

TEST(Argmax, NeverNamesThePaddingBeforeAnyRow) {
  for (int64_t width = 2; width <= 20; ++width) {
    for (const int64_t stride : {1, 2, 3}) {
      PoolOptions options{"CW", {2}, {stride}, Padding::uniform(1)};
      options.return_indices = options.compact_indices = true;
      check_values({Op::max_pool, {3, width}, DType::float64, options},
                   Values(3 * width, -kInfinity));
    }
  }
}

// All rows between two taps would not fit in scratch.
TEST(VastDilations, AcrossRowsAreServed) {
  constexpr int64_t kApart = 600'000;
  Tensor x = Tensor::allocate(DType::float32, {kApart + 1, 2}).value();
  std::fill_n(x.data<float>(), x.size(), 0.0F);
  x.data<float>()[2 * kApart] = 5;
  const PoolOptions options{"HW", {2}, {1}, Padding::valid(), {kApart, 1}};
  const auto pooled = max_pool_with_indices(x, options);
  EXPECT_EQ(values_of(pooled->indices), Values{2 * kApart});
  Tensor dx = max_pool_grad(x, pooled->values, options).value();
  EXPECT_TRUE(std::equal(x.data<float>(), x.data<float>() + x.size(), dx.data<float>()));
  dx = avg_pool_grad(x.shape(), pooled->values, options).value();
  EXPECT_EQ(std::count(dx.data<float>(), dx.data<float>() + dx.size(), 1.25F), 4);
  EXPECT_EQ(dx.data<float>()[2 * kApart], 1.25F);
}

// Whole numbers from 1 to 8, whose sums are exact in any order.
Tensor small_numbers(const Shape& shape) {
  Tensor x = Tensor::allocate(DType::float32, shape).value();
  uint32_t state = 1;
  std::generate_n(x.data<float>(), x.size(), [&] {
    state = state * 1664525 + 1013904223;
    return static_cast<float>(1 + (state >> 29));
  });
  return x;
}

// A batch of 20 MB is prefetched, streamed and cut into slabs. One sample of it is not.
TEST(LargeTensors, GiveWhatTheirSamplesDo) {
  constexpr int64_t kSamples = 42;
  ThreadPool pool(2);
  Random random(1);
  for (const std::string text :
       {"max_pool layout=NHWC window=3 strides=1 padding=1",
        "avg_pool layout=NHWC window=2 strides=1", "avg_pool_grad layout=NHWC window=2",
        "max_pool_grad layout=NHWC window=2", "max_pool layout=NCHW window=3 strides=1 padding=1",
        "max_pool_grad layout=NCHW window=3 strides=2 padding=1"}) {
    if (!is_sampled(random)) continue;
    SCOPED_TRACE(text);
    const Plan batch = Plan::create(problem_of(text + " shape=42,56,56,32")).value();
    const Plan sample = Plan::create(problem_of(text + " shape=1,56,56,32")).value();
    std::vector<Tensor> inputs;
    for (const TensorDescription& input : batch.inputs())
      inputs.push_back(small_numbers(input.shape));
    Tensor all = Tensor::allocate(DType::float32, batch.output_shape()).value();
    const TensorView output = all;
    ASSERT_TRUE(
        batch.run(std::vector<ConstTensorView>(inputs.begin(), inputs.end()), {&output, 1}, {&pool})
            .ok());

    Tensor one = Tensor::allocate(DType::float32, sample.output_shape()).value();
    const TensorView part = one;
    for (int64_t n = 0; n < kSamples; ++n) {
      std::vector<ConstTensorView> views;
      views.reserve(inputs.size());
      for (size_t i = 0; i < inputs.size(); ++i) {
        views.push_back({inputs[i].data<float>() + n * inputs[i].size() / kSamples, DType::float32,
                         sample.inputs()[i].shape});
      }
      ASSERT_TRUE(sample.run(views, {&part, 1}).ok());
      ASSERT_EQ(std::memcmp(one.data(), all.data<float>() + n * one.size(), one.size() * 4), 0)
          << n;
    }
  }
}

// The windows at a slab's edge reach into the next one.
TEST(LargeTensors, GradientsAgreeAcrossTheSlabsOfOnePlane) {
  const Tensor x = small_numbers({1100, 1001});
  const auto expect_same = [](const Result<Tensor>& a, const Result<Tensor>& b) {
    ASSERT_TRUE(a.ok() && b.ok());
    EXPECT_EQ(std::memcmp(a->data(), b->data(), a->size() * sizeof(float)), 0);
  };
  for (const int64_t window : {3, 17}) {
    PoolOptions options{"HW", {window}, {2}, Padding::same()};
    const auto pooled = max_pool_with_indices(x, options);
    const Tensor dy = small_numbers(pooled->values.shape());
    Tensor sums = Tensor::allocate(DType::float32, x.shape()).value();
    std::fill_n(sums.data<float>(), sums.size(), 0.0F);
    for (int64_t i = 0; i < dy.size(); ++i)
      sums.data<float>()[pooled->indices.data<int64_t>()[i]] += dy.data<float>()[i];
    expect_same(max_pool_grad(x, dy, options), std::move(sums));

    // The 1-norm of positive elements is their sum.
    options.p = 1;
    PoolOptions sum{"HW", {window}, {2}, Padding::same()};
    sum.divisor = 1;
    expect_same(lp_pool_grad(x, dy, options), avg_pool_grad(x.shape(), dy, sum));
  }
}

}  // namespace
}  // namespace poolkit::testing
