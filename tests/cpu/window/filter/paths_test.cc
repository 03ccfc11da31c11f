// The paths of the kernels for extremes, blocks and modes that random problems seldom reach.

#include <cmath>
#include <numeric>
#include <sstream>

#include "support/oracles/filter_check.h"

namespace poolkit::testing {
namespace {

constexpr Trial kChosen{.only_cpu = true, .only_chosen = true};

void expect_right_on(std::string_view kernel, const Problem& problem, const Elements& x) {
  Random random(1);
  EXPECT_EQ(Plan::create(problem).value().kernel(), kernel) << to_string(problem);
  EXPECT_FALSE(check_filter_on(problem, x, {}, random, kChosen).empty());
}

void expect_right_on(std::string_view kernel, const Problem& problem) {
  Random random(1);
  const Values x = random_values(random, problem.dtype, count_of(problem.shape), Data::smooth);
  expect_right_on(kernel, problem, Elements(x.begin(), x.end()));
}

// Runs of `labels` different values, among them 0 and the type's highest.
Elements random_labels(const Problem& problem, int64_t labels, int64_t longest_run) {
  Random random(2);
  const long double highest = range_of(problem.dtype).high;
  Elements x;
  while (std::ssize(x) < count_of(problem.shape)) {
    const long double label = draw(random, 0, labels - 1);
    x.insert(x.end(), draw(random, 1, longest_run), std::floor(label / (labels - 1) * highest));
  }
  x.resize(count_of(problem.shape));
  return x;
}

Footprint ball(int rank, int64_t radius) {
  Footprint footprint{Shape(rank, 2 * radius + 1)};
  for (int64_t i = 0; i < count_of(footprint.shape); ++i) {
    int64_t squares = 0;
    for (int64_t axis = 0, rest = i; axis < rank; ++axis, rest /= 2 * radius + 1) {
      const int64_t distance = rest % (2 * radius + 1) - radius;
      squares += distance * distance;
    }
    footprint.taps.push_back(squares <= radius * radius ? 1 : 0);
  }
  return footprint;
}

TEST(FilterPaths, BlocksOfLabelsOfEveryWidth) {
  for (const std::string dtype : {"uint8", "uint16", "uint32", "uint64"}) {
    for (const std::string blocks :
         {"shape=6,260 block=2", "shape=2,4,131 block=2", "shape=8,264 block=4",
          "shape=8,520 block=8", "shape=6,70,3 block=3 axes=0,1", "shape=8,9,17 block=8"}) {
      for (const std::string reducer : {"mode", "mode missing=0", "median missing=0"}) {
        std::ostringstream text;
        text << "block_reduce " << blocks << " dtype=" << dtype << " reducer=" << reducer;
        const Problem problem = problem_of(text.str());
        expect_right_on("blocks", problem, random_labels(problem, 4, 3));
      }
    }
    // Too many labels to count one after another.
    const Problem noise =
        problem_of("block_reduce shape=60,90 block=30 reducer=mode dtype=" + dtype);
    expect_right_on("blocks", noise, random_labels(noise, 256, 1));
  }
}

TEST(FilterPaths, SlidingModesOfFewLabelsAndOfMany) {
  for (const std::string options :
       {"shape=12,90 window=9 dtype=uint8 missing=0", "shape=12,90 window=5 dtype=uint64",
        "shape=700 window=101 dtype=uint16 border=ignore"}) {
    const Problem problem = problem_of("window_filter reducer=mode " + options);
    expect_right_on("modes", problem, random_labels(problem, 3, 40));
    expect_right_on("modes", problem, random_labels(problem, 200, 1));
  }
}

TEST(FilterPaths, WideDisksAndBalls) {
  for (const auto& [shape, radius] : {std::pair{Shape{4, 140}, 25}, {Shape{3, 5, 40}, 6}}) {
    for (const DType dtype : {DType::uint16, DType::float32}) {
      const WindowFilterOptions options{.reducer = Statistic::min,
                                        .footprint = ball(static_cast<int>(shape.size()), radius)};
      Problem problem{Op::window_filter, shape, dtype};
      problem.options = options;
      expect_right_on("chords", problem);
    }
  }
}

TEST(FilterPaths, OnlyBordersThatComeToClippingArePooled) {
  for (const auto& [options, kernel] :
       {std::pair<std::string, std::string_view>{"window=4 border=reflect", "pool"},
        {"window=4 border=mirror", "chords"},
        {"window=5 border=mirror", "pool"},
        {"window=5 border=reflect origin=1", "chords"},
        {"window=5 border=nearest origin=2", "pool"},
        {"window=5 border=wrap", "chords"},
        {"window=5 border=constant fill=0", "pool"},
        {"window=5 border=constant fill=200", "chords"}}) {
    const Problem problem =
        problem_of("window_filter shape=9,40 dtype=uint8 reducer=max " + options);
    expect_right_on(kernel, problem);
  }
}

TEST(FilterPaths, ARollingMaximumMayBeAsLongAsItsSeries) {
  constexpr int64_t kLength = 300'000;
  const Plan plan = Plan::create(problem_of("rolling shape=300000 dtype=float32 reducer=max "
                                            "window=299000 missing=nan min_count=1"))
                        .value();
  EXPECT_EQ(plan.kernel(), "van_herk");
  std::vector<float> x(kLength);
  std::iota(x.rbegin(), x.rend(), 0.0F);
  x[0] = x[500] = std::nanf("");
  std::vector<float> y(kLength);
  ASSERT_TRUE(plan.run({ConstTensorView{x.data(), DType::float32, {kLength}}},
                       {TensorView{y.data(), DType::float32, {kLength}}})
                  .ok());
  EXPECT_TRUE(std::isnan(y[0]));
  for (int64_t i = 1; i < kLength; ++i) {
    const int64_t first = std::max<int64_t>(i - 298'999, 1);
    ASSERT_EQ(y[i], x[first == 500 ? 501 : first]) << i;
  }
}

}  // namespace
}  // namespace poolkit::testing
