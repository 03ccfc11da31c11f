// The pools against the oracle, over seeded random geometry and systematic sweeps.

#include <algorithm>
#include <string>

#include "cpu/window/window.h"
#include "ops/implementation.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

struct Variant {
  const char* name;
  Op op;
  bool return_indices = false;
  /// Whether to test integers rather than floats.
  bool integers = false;
  /// Variants that differ from another only in their first or last step get fewer rounds.
  int thinning = 1;
};

struct Ranges {
  int64_t max_elements;
  int64_t longest_extent;
  int64_t widest_window;
};

class PoolOracle : public ::testing::TestWithParam<Variant> {
 protected:
  Problem base_problem(const Shape& shape, PoolOptions options) {
    options.return_indices = GetParam().return_indices;
    const Op op = GetParam().op;
    if (op == Op::avg_pool || op == Op::avg_pool_grad) {
      options.count_include_pad = one_in(random_, 3);
      if (one_in(random_, 8)) options.divisor = pick<int64_t>(random_, {1, 7, -3});
    }
    if (op == Op::lp_pool || op == Op::lp_pool_grad) {
      options.p = pick(random_, {2.0, 2.0, 1.0, 3.0, 0.5, 2.5, 40.0});
    }
    const bool compares = op == Op::max_pool || op == Op::min_pool;
    return {op, shape,
            GetParam().integers ? random_integer_type(random_, compares)
                                : random_floating_type(random_),
            options};
  }

  Problem random_problem(const Ranges& ranges) {
    PoolOptions options{
        .layout = random_layout(random_), .dilation = {}, .ceil_mode = one_in(random_, 3)};
    options.padding.mode =
        pick(random_, {Padding::Mode::valid, Padding::Mode::same, Padding::Mode::same_lower,
                       Padding::Mode::given, Padding::Mode::given});
    const bool across = !GetParam().return_indices && one_in(random_, 6);
    const bool global = one_in(random_, 12);
    Shape shape;
    for (const char letter : options.layout) {
      const bool spatial = letter != 'N' && letter != 'C';
      int64_t extent = draw(random_, 1, letter == 'N' ? 4 : ranges.longest_extent);
      if (letter == 'C' && one_in(random_, 2))
        extent = pick<int64_t>(random_, {1, 3, 8, 20, 32, 130});
      shape.push_back(one_in(random_, 80) ? 0 : extent);
      const bool slides = spatial || (across && one_in(random_, 2));
      const int64_t window =
          slides ? draw(random_, 1, one_in(random_, 3) ? ranges.widest_window : 3) : 1;
      options.window.push_back(window);
      options.strides.push_back(
          slides ? pick<int64_t>(random_, {1, 1, 1, 2, 2, 3, 4, 5, window, window}) : 1);
      options.dilation.push_back(slides && !global ? pick<int64_t>(random_, {1, 1, 1, 1, 2, 3, 6})
                                                   : 1);
      if (options.padding.mode == Padding::Mode::given) {
        const int64_t max_padding =
            slides && !global ? (one_in(random_, 4) ? window + 2 : window / 2) : 0;
        options.padding.margins.push_back(
            {draw(random_, 0, max_padding), draw(random_, 0, max_padding)});
      }
    }
    while (count_of(shape) > ranges.max_elements) halve_an_extent(random_, shape);
    for (size_t axis = 0; global && axis < shape.size(); ++axis) {
      if (options.window[axis] > 1) options.window[axis] = std::max<int64_t>(shape[axis], 1);
    }
    return base_problem(shape, options);
  }

  // Skips the rare problem that would keep the oracle busy for seconds.
  static bool is_affordable(const Problem& problem) {
    int64_t visits = count_of(oracle_forward_shape(problem));
    const PerAxis& window = std::get<PoolOptions>(problem.options).window;
    for (size_t axis = 0; axis < window.size(); ++axis) {
      visits *= std::clamp<int64_t>(problem.shape[axis], 1, window[axis]);
    }
    return visits < 3'000'000;
  }

  std::set<std::string_view> check_random(int rounds, const Ranges& ranges, bool cut_tiles) {
    std::set<std::string_view> ran;
    for (int round = 0; round < scaled(rounds / GetParam().thinning) && !HasFailure(); ++round) {
      Problem problem = random_problem(ranges);
      while (!is_affordable(problem)) problem = random_problem(ranges);
      Trial trial = random_trial(random_);
      if (!cut_tiles) trial.tile_extent = 0;
      ran.merge(check_against_oracle(problem, random_, trial));
    }
    return ran;
  }

  void check(const Shape& shape, const PoolOptions& options, const Trial& trial = {}) {
    if (HasFailure() || !one_in(random_, GetParam().thinning)) return;
    check_against_oracle(base_problem(shape, options), random_, trial);
  }

  void sweep(const Shape& shape, const PoolOptions& options, const Trial& trial = {}) {
    if (is_sampled(random_)) check(shape, options, trial);
  }

  Random random_{static_cast<uint64_t>(GetParam().op) * 2 + (GetParam().return_indices ? 1 : 0)};
};

TEST_P(PoolOracle, SmallRandomGeometry) {
  const std::set<std::string_view> all(cpu::kWindowKernels.begin(), cpu::kWindowKernels.end());
  EXPECT_EQ(check_random(1500, {3000, 24, 9}, true), all);
}

TEST_P(PoolOracle, WideWindows) { check_random(200, {6000, 150, 70}, true); }

TEST_P(PoolOracle, LargeEnoughForTilesAndThreads) { check_random(30, {150'000, 400, 13}, false); }

// From one lane to more than a strip of the widest vectors, along the row and along the channels.
TEST_P(PoolOracle, EveryTailLength) {
  for (int64_t length = 1; length <= 70; ++length) {
    for (int64_t stride = 1; stride <= 5; ++stride) {
      for (const int64_t rows : {3, 9}) {
        sweep({rows, (length - 1) * stride + 3}, {"HW", {3}, {1, stride}});
      }
      sweep({4, 5, length}, {"HWC", {2}, {stride}, Padding::uniform(1)});
    }
    sweep({3, 2, length}, {"CHW", {2, length}});
    sweep({2, 4 * length + 1}, {"CW", {4 * length + 1}});
  }
}

// The variants whose reducers read the tensors themselves, with no staging.
class PlainPoolOracle : public PoolOracle {};

TEST_P(PlainPoolOracle, LongWindowsOverFewChannels) {
  std::set<std::string_view> ran;
  for (int round = 0; round < scaled(40) && !HasFailure(); ++round) {
    const Shape shape{draw(random_, 1, 40), draw(random_, 2, 300),
                      pick<int64_t>(random_, {2, 3, 4, 20})};
    const PoolOptions options{"HWC",
                              {draw(random_, 1, shape[0]), draw(random_, 2, shape[1])},
                              {draw(random_, 9, 40), draw(random_, 50, 200)},
                              Padding::same()};
    Trial trial = random_trial(random_);
    trial.placement = Placement::row_major;
    ran.merge(check_against_oracle(base_problem(shape, options), random_, trial));
  }
  EXPECT_TRUE(ran.contains(GetParam().op == Op::avg_pool_grad ? "rows" : "fold"));
}

TEST_P(PlainPoolOracle, SmallWindowsOnRowsOfEveryLength) {
  std::set<std::string_view> ran;
  for (int round = 0; round < scaled(400) && !HasFailure(); ++round) {
    const int64_t window = pick<int64_t>(random_, {3, 3, 5});
    const bool channels_last = one_in(random_, 3);
    PoolOptions options{channels_last ? "NHWC" : "NCHW", {window}, {draw(random_, 1, 2)}};
    options.ceil_mode = one_in(random_, 3);
    options.padding.mode = Padding::Mode::given;
    for (int axis = 0; axis < 2; ++axis) {
      options.padding.margins.push_back({draw(random_, 0, window - 1), draw(random_, 0, 2)});
    }
    Shape shape{draw(random_, 1, 2), draw(random_, 1, 4), draw(random_, 1, 9), 1 + round % 140};
    if (channels_last) shape = {shape[0], shape[2], 1 + round % 23, draw(random_, 2, 20)};
    Problem problem = base_problem(shape, options);
    if (GetParam().integers) problem.dtype = pick(random_, {DType::int8, DType::uint8});
    Trial trial = random_trial(random_);
    if (!one_in(random_, 4)) trial.placement = Placement::row_major;
    ran.merge(check_against_oracle(problem, random_, trial));
  }
  EXPECT_TRUE(ran.contains("rows"));
}

TEST_P(PoolOracle, ChannelsInVectorsAndAfterThem) {
  for (int64_t channels = 7; channels <= 41; ++channels) {
    const Trial trial{pick(random_, {Data::ties, Data::hostile}), Placement::row_major,
                      pick<int64_t>(random_, {0, 0, 9})};
    sweep({2, 13, 5, channels}, {"NHWC", {3}, {2}, Padding::uniform(1)}, trial);
    sweep({40, channels}, {"WC", {3}, {1}, Padding::same(), {2}}, trial);
  }
  // Its gradient has several bands.
  check({90, 31, 36}, {"HWC", {3}, {2}, Padding::uniform(1)}, {Data::smooth});
}

TEST_P(PoolOracle, ScansWithStrides) {
  for (int round = 0; round < scaled(30); ++round) {
    const int64_t stride = draw(random_, 1, 5);
    const int64_t window = 2 * stride + draw(random_, 4, 20);
    const PoolOptions options{"HWC", {window}, {stride}, Padding::uniform(draw(random_, 0, 30))};
    check({draw(random_, 8, 30), draw(random_, 8, 30), draw(random_, 8, 40)}, options,
          random_trial(random_));
  }
}

TEST(PoolOracleCases, ScansWithMoreOutputsThanElements) {
  Random random(1);
  for (const char* text :
       {"min_pool shape=9,300 dtype=bool layout=WC window=6 strides=1 padding=9",
        "avg_pool shape=3,40,7,70 layout=NHWC window=7,6 strides=3,1 padding=0:1,3 ceil_mode=true",
        "avg_pool shape=1,70,5,64 layout=NHWC window=13,48 strides=3,1 padding=6,47:50"}) {
    check_against_oracle(problem_of(text), random, {});
  }
}

TEST_P(PoolOracle, EveryWindowWidth) {
  for (int64_t window = 1; window <= 130; ++window) {
    sweep({2, 150}, {"CW", {window}, {1}, Padding::same()}, {Data::ties});
    sweep({150, 9}, {"WC", {window}, {2}, Padding::same()}, {Data::smooth});
    sweep({70, 9 + window % 60}, {"WC", {window}, {1}, Padding::same()});
  }
  check({6000}, {"W", {2049}, {1}}, {Data::smooth});
}

TEST_P(PoolOracle, ArgumentsAtTheirLimitsTakeNoTime) {
  constexpr int64_t kMax = INT32_MAX;
  for (const char* layout : {"CHW", "HWC"}) {
    for (const Padding& padding : {Padding::same(), Padding::same_lower()}) {
      for (const int64_t dilation : {int64_t{1}, int64_t{2}, kMax}) {
        for (const int64_t stride : {int64_t{1}, int64_t{3}, kMax}) {
          check({4, 5, 9}, {layout, {kMax}, {stride}, padding, {dilation}});
          check({4, 5, 9}, {layout, {3}, {stride}, padding, {dilation}});
        }
      }
    }
    for (const int64_t window : {int64_t{1}, int64_t{2}, kMax}) {
      check({4, 5, 9}, {layout, {window}, {kMax}, Padding::uniform(kMax), {1}, true});
      check({4, 5, 9}, {layout, {window}, {kMax / 2}, Padding::uniform(kMax - 1)});
    }
  }
}

TEST_P(PoolOracle, ManySamplesInsideThePlane) {
  check({12, 12, std::min(scaled(1500), 1500), 3}, {"HWCN", {3}, {1}, Padding::same()});
}

// Visiting the elements of each window would take minutes.
TEST(PoolOracleCases, VastWindowsOnSeveralAxesGoAxisByAxis) {
  const std::string vast = " shape=64,64,64 layout=DHW window=2147483647 strides=1 padding=same";
  constexpr double kCount = 64 * 64 * 64;
  TestTensor ones(DType::float32, {64, 64, 64}, Values{1});
  for (const auto& [op, first, last] : {std::tuple{"max_pool", 1.0, 1.0},
                                        {"avg_pool", 1.0, 1.0},
                                        {"avg_pool_grad", 1.0, 1.0},
                                        {"max_pool_grad", kCount, 0.0},
                                        {"lp_pool p=1", kCount, kCount}}) {
    const auto plan = Plan::create(problem_of(op + vast));
    TestTensor out(DType::float32, {64, 64, 64});
    const std::vector<ConstTensorView> inputs(plan->inputs().size(), ones);
    const std::vector<TensorView> outputs{out};
    ASSERT_TRUE(plan->run(inputs, outputs).ok()) << op;
    EXPECT_EQ(out.values().front(), first) << op;
    EXPECT_EQ(out.values().back(), last) << op;
  }
}

TEST_P(PoolOracle, AnyAxisMayBeEmpty) {
  for (const char* layout : {"NCHW", "NHWC"}) {
    for (size_t axis = 0; axis < 4; ++axis) {
      Shape shape{2, 3, 4, 5};
      shape[axis] = 0;
      for (const Padding& padding : {Padding::valid(), Padding::same(), Padding::uniform(2)}) {
        check(shape, {layout, {2}, {1}, padding});
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Ops, PoolOracle,
    ::testing::Values(Variant{"max", Op::max_pool}, Variant{"indices", Op::max_pool, true},
                      Variant{"avg", Op::avg_pool}, Variant{"max_grad", Op::max_pool_grad},
                      Variant{"max_grad_grad", Op::max_pool_grad_grad},
                      Variant{"avg_grad", Op::avg_pool_grad},
                      Variant{"min", Op::min_pool, false, false, 3},
                      Variant{"min_indices", Op::min_pool, true, false, 6},
                      Variant{"min_grad", Op::min_pool_grad, false, false, 6},
                      Variant{"lp", Op::lp_pool, false, false, 6},
                      Variant{"lp_grad", Op::lp_pool_grad, false, false, 6},
                      Variant{"integer_max", Op::max_pool, false, true, 2},
                      Variant{"integer_min", Op::min_pool, false, true, 3},
                      Variant{"integer_indices", Op::max_pool, true, true, 6},
                      Variant{"integer_avg", Op::avg_pool, false, true, 3},
                      Variant{"integer_min_grad", Op::min_pool_grad, false, true, 6},
                      Variant{"integer_grad_grad", Op::max_pool_grad_grad, false, true, 10}),
    [](const auto& test) { return test.param.name; });

INSTANTIATE_TEST_SUITE_P(Ops, PlainPoolOracle,
                         ::testing::Values(Variant{"max", Op::max_pool},
                                           Variant{"min", Op::min_pool},
                                           Variant{"avg", Op::avg_pool},
                                           Variant{"avg_grad", Op::avg_pool_grad},
                                           Variant{"integer_max", Op::max_pool, false, true},
                                           Variant{"integer_min", Op::min_pool, false, true}),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace poolkit::testing
