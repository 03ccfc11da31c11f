// Random filters, rolling windows and block reductions against the oracle.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/types.h"
#include "ops/implementation.h"
#include "support/oracles/filter_check.h"

namespace poolkit::testing {
namespace {

// In taps of all windows. A few problems get more, so that wide windows meet long rows.
constexpr double kUsualWork = 20'000;
constexpr double kRareWork = 400'000;

int64_t random_window(Random& random, int64_t widest) {
  return one_in(random, 3) ? draw(random, 1, widest) : pick<int64_t>(random, {2, 3, 3, 3, 5, 5, 7});
}

// One axis is long enough for several vectors. The last is sometimes a pixel's channels.
Shape random_filter_shape(Random& random) {
  Shape shape(pick(random, {1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 6}));
  for (int64_t& extent : shape) extent = draw(random, 1, shape.size() > 3 ? 5 : 40);
  const int64_t last = std::ssize(shape) - 1;
  shape[one_in(random, 4) ? draw(random, 0, last) : last] = draw(random, 1, last == 0 ? 1500 : 200);
  if (one_in(random, 6)) shape.push_back(draw(random, 1, 4));
  if (one_in(random, 60)) shape[draw(random, 0, last)] = 0;
  return one_in(random, 100) ? Shape() : shape;
}

// Up to three axes, or sometimes all, in any order and spelling.
PerAxis random_axes(Random& random, int64_t rank) {
  PerAxis axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  while (axes.size() > 1 && (axes.size() > 3 ? !one_in(random, 4) : one_in(random, 4))) {
    axes.erase(axes.begin() + draw(random, 0, std::ssize(axes) - 1));
  }
  if (one_in(random, 6)) std::ranges::reverse(axes);
  for (int64_t& axis : axes) axis -= one_in(random, 4) ? rank : 0;
  return axes;
}

PerAxis random_windows(Random& random, size_t count) {
  const int64_t widest = count <= 1 ? 300 : count == 2 ? 33 : count == 3 ? 9 : 3;
  const auto one = [&] { return std::min(random_window(random, widest), widest); };
  PerAxis windows(count, one());
  if (one_in(random, 3)) std::ranges::generate(windows, one);
  return windows;
}

// A ball, a cross, a diamond or noise.
Footprint random_footprint(Random& random, const PerAxis& shape) {
  Footprint footprint{shape, std::vector<uint8_t>(count_of(shape))};
  const int64_t kind = draw(random, 0, 4);
  for (int64_t i = 0; i < count_of(shape); ++i) {
    double squares = 0;
    double steps = 0;
    int off_centre = 0;
    for (int64_t axis = std::ssize(shape), rest = i; axis-- > 0; rest /= shape[axis]) {
      const int64_t radius = shape[axis] / 2;
      const double distance = std::abs(static_cast<double>(rest % shape[axis] - radius)) /
                              static_cast<double>(std::max<int64_t>(radius, 1));
      squares += distance * distance;
      steps += distance;
      off_centre += distance > 0 ? 1 : 0;
    }
    footprint.taps[i] = kind <= 1   ? squares <= 1
                        : kind == 2 ? off_centre <= 1
                        : kind == 3 ? steps <= 1
                                    : one_in(random, 2);
  }
  if (kind == 4) footprint.taps[draw(random, 0, count_of(shape) - 1)] = 1;
  return footprint;
}

Number random_element(Random& random, DType dtype) {
  if (is_floating(dtype)) return pick(random, {0.0, -0.0, 2.0, -999.9, kInfinity, std::nan("")});
  const Interval range = range_of(dtype);
  return pick<Number>(random,
                      {0, 1, static_cast<int64_t>(range.low), static_cast<uint64_t>(range.high)});
}

// These return the taps of a window.

int64_t choose_windows(Random& random, const Problem& problem, WindowFilterOptions& options) {
  const PerAxis& axes = options.axes.emplace(random_axes(random, std::ssize(problem.shape)));
  const PerAxis windows = random_windows(random, axes.size());
  const auto border = [&] { return static_cast<Border>(draw(random, 0, 5)); };
  options.border.assign(axes.size(), border());
  if (one_in(random, 4)) std::ranges::generate(options.border, border);
  options.fill = random_element(random, problem.dtype);
  if (one_in(random, 4)) {
    options.origin = windows;
    for (int64_t& origin : options.origin) origin = draw(random, -(origin / 2), (origin - 1) / 2);
  }
  if (!one_in(random, 3)) return count_of(options.window = windows);
  return std::ranges::count(options.footprint.emplace(random_footprint(random, windows)).taps, 1);
}

int64_t choose_windows(Random& random, const Problem& problem, RollingOptions& options) {
  options.axis = draw(random, -std::ssize(problem.shape), std::ssize(problem.shape) - 1);
  options.center = one_in(random, 3);
  return options.window.emplace(random_window(random, pick<int64_t>(random, {20, 100, 1100})));
}

int64_t choose_windows(Random& random, const Problem& problem, BlockReduceOptions& options) {
  const PerAxis& axes = options.axes.emplace(random_axes(random, std::ssize(problem.shape)));
  options.block = one_in(random, 2) ? PerAxis(axes.size(), pick(random, {2, 2, 4, 8}))
                                    : random_windows(random, axes.size());
  options.edge = one_in(random, 3) ? BlockEdge::trim : BlockEdge::partial;
  return count_of(options.block);
}

DType random_real_type(Random& random) {
  if (one_in(random, 2))
    return pick(random, {DType::uint8, DType::uint16, DType::float32, DType::float64});
  return one_in(random, 3) ? random_floating_type(random) : random_integer_type(random, true);
}

template <class Struct>
void choose_options(Random& random, Problem& problem, Statistic statistic) {
  Struct options{.reducer = statistic};
  const int64_t taps = choose_windows(random, problem, options);
  if (statistic == Statistic::rank) options.rank = draw(random, -taps, taps - 1);
  if (statistic == Statistic::var || statistic == Statistic::std)
    options.ddof = pick(random, {0, 0, 1, 1, 3});
  if (one_in(random, 3)) options.missing = random_element(random, problem.dtype);
  if (is_floating(problem.dtype) && one_in(random, 4)) options.missing = std::nan("");
  if (one_in(random, 2))
    options.min_count = one_in(random, 2) ? draw(random, 0, 1) : draw(random, 0, taps);
  if (one_in(random, 4))
    options.result_dtype = one_in(random, 2) ? problem.dtype : random_real_type(random);
  problem.options = options;
}

// The commonest median of all, which options that are drawn one by one would seldom make.
Problem random_denoising(Random& random) {
  const DType dtype = pick(random, {DType::uint8, DType::uint8, DType::uint16, DType::float32});
  return {Op::window_filter,
          {draw(random, 1, 9), draw(random, 70, 120)},
          dtype,
          WindowFilterOptions{.reducer = Statistic::median,
                              .window = {pick<int64_t>(random, {3, 5})},
                              .border = {static_cast<Border>(draw(random, 0, 4))},
                              .result_dtype = dtype}};
}

Problem random_filter(Random& random, Op op, Statistic statistic) {
  if (op == Op::window_filter && statistic == Statistic::median && one_in(random, 4))
    return random_denoising(random);
  Problem problem{op, random_filter_shape(random), random_real_type(random)};
  if (op == Op::rolling && problem.shape.empty()) problem.shape = {1};
  if (op == Op::window_filter) choose_options<WindowFilterOptions>(random, problem, statistic);
  if (op == Op::rolling) choose_options<RollingOptions>(random, problem, statistic);
  if (op == Op::block_reduce) choose_options<BlockReduceOptions>(random, problem, statistic);
  const double work = one_in(random, 12) ? kRareWork : kUsualWork;
  for (int tries = 0; tries < 40 && !problem.shape.empty(); ++tries) {
    if (oracle_filter_work(problem) <= work && count_of(problem.shape) <= 12'000) break;
    // The last axis stays long more often.
    const int64_t last = problem.shape.back();
    halve_an_extent(random, problem.shape);
    if (tries < 20 && problem.shape.size() > 1 && !one_in(random, 3)) problem.shape.back() = last;
  }
  return problem;
}

constexpr std::array kFilterOps{Op::window_filter, Op::window_filter, Op::rolling,
                                Op::block_reduce};

class FilterOracle : public ::testing::TestWithParam<Statistic> {};

TEST_P(FilterOracle, AgreesOnRandomProblems) {
  Random random(static_cast<int>(GetParam()));
  int verified = 0;
  const int rounds = scaled(80);
  for (int round = 0; round < rounds && !HasFailure(); ++round) {
    const Problem problem =
        random_filter(random, kFilterOps[round % kFilterOps.size()], GetParam());
    Trial trial = random_trial(random);
    const bool may_be_vast = GetParam() == Statistic::mean || GetParam() > Statistic::count;
    if (may_be_vast && one_in(random, 10)) trial.data = Data::vast;
    const Status status = Plan::create(problem).status();
    if (status.ok()) {
      verified += check_filter(problem, random, trial, one_in(random, 6)).empty() ? 0 : 1;
    } else if (status.argument() != "missing") {
      // The only other refusal is of a window that is short whatever its data.
      EXPECT_TRUE(oracle_filter(problem, Elements(count_of(problem.shape)), {}).has_short_window)
          << to_string(problem) << ": " << status.message();
    }
  }
  EXPECT_GE(verified, rounds / 2);
}

INSTANTIATE_TEST_SUITE_P(Reducers, FilterOracle,
                         ::testing::Values(Statistic::max, Statistic::min, Statistic::sum,
                                           Statistic::mean, Statistic::var, Statistic::std,
                                           Statistic::count, Statistic::median, Statistic::rank,
                                           Statistic::mode),
                         [](const auto& test) { return std::string(value_name(test.param)); });

TEST(FilterProblems, ReachEveryKernel) {
  Random random(1);
  for (const std::string_view kernel : kernel_names(Op::window_filter)) {
    int reached = 0;
    for (int round = 0; round < 1000; ++round) {
      const Problem problem = random_filter(random, kFilterOps[round % kFilterOps.size()],
                                            static_cast<Statistic>(draw(random, 0, 9)));
      const auto plan = Plan::Implementation::create(problem, {kernel});
      reached += plan.ok() && plan->kernel() == kernel ? 1 : 0;
    }
    EXPECT_GE(reached, 5) << kernel;
  }
}

}  // namespace
}  // namespace poolkit::testing
