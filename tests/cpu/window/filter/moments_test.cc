// The paths of the kernels for sums and variances that random problems seldom reach.

#include <cmath>

#include "poolkit/ops.h"
#include "support/oracles/filter_check.h"

namespace poolkit::testing {
namespace {

template <class Value>
void expect_moments(std::string_view kernel, const std::string& text, const Value& value_at) {
  const Problem problem = problem_of(text);
  Elements x(count_of(problem.shape));
  for (int64_t i = 0; i < std::ssize(x); ++i) x[i] = value_at(i);
  Random random(1);
  EXPECT_EQ(Plan::create(problem).value().kernel(), kernel) << text;
  EXPECT_FALSE(
      check_filter_on(problem, x, {}, random, {.only_cpu = true, .only_chosen = true}).empty());
}

TEST(Moments, OfHugeAndTinyFloatsBesideOrdinaryOnes) {
  for (const std::string reducer : {"mean", "sum", "var", "std"}) {
    for (const double scale : {0x1p1021, 0x1p520, 0x1p-520, 0x1p-1000}) {
      expect_moments(
          "moments",
          "rolling shape=3,200 dtype=float64 window=9 missing=nan min_count=2 reducer=" + reducer,
          [&](int64_t i) {
            const auto digit = static_cast<double>(i * i % 7 - 2);
            return i % 11 == 0 ? std::nan("") : i % 100 < 50 ? digit : digit * scale;
          });
    }
  }
}

TEST(Moments, OfIntegersThatNoDoubleHolds) {
  for (const std::string reducer : {"mean", "mean result_dtype=int64", "std", "count"}) {
    for (const long double offset : {0x1p62L, -0x1p62L}) {
      expect_moments(
          "moments",
          "window_filter shape=20,30 dtype=int64 window=3,6 missing=0 reducer=" + reducer,
          [&](int64_t i) { return i % 13 == 0 ? 0 : offset + i * i % 1001; });
    }
  }
}

// Half of each window is one value and half another, an odd number apart: the deviation is a tie.
TEST(Moments, OfWideWindowsRoundTiesToEven) {
  for (const int64_t gap : {60'001, 60'003}) {
    expect_moments("moments",
                   "window_filter shape=1500 dtype=uint16 reducer=std window=1000 border=wrap "
                   "result_dtype=uint16",
                   [&](int64_t i) { return 7 + i % 2 * gap; });
  }
}

TEST(Moments, OfBlocksInRowsOfSeveralTiles) {
  for (const std::string blocks :
       {"shape=3,4301 block=2", "shape=9,2100 block=8,12", "shape=5,1500,3 block=2,4 axes=0,1"}) {
    const std::string mean = "block_reduce reducer=mean missing=5 " + blocks + " dtype=";
    for (const std::string dtype : {"int8", "uint16"}) {
      expect_moments("block_sums", mean + dtype, [&](int64_t i) {
        return dtype == "int8" ? i * i % 256 - 128 : 65535 - i % 3 * 32765;
      });
    }
  }
}

// Summing each window on its own would take minutes.
TEST(Moments, OfAWindowAsLongAsItsSeries) {
  constexpr int64_t kLength = 300'000;
  Tensor x = Tensor::allocate(DType::float64, {kLength}).value();
  for (int64_t i = 0; i < kLength; ++i) x.data<double>()[i] = 1e9 + static_cast<double>(i);
  const Tensor y =
      rolling(x, {.reducer = Statistic::var, .window = kLength, .min_count = 1}).value();
  for (int64_t i = 0; i < kLength; i += 997) {
    const double expected = static_cast<double>(i * (i + 2)) / 12;
    ASSERT_NEAR(y.data<double>()[i], expected, 1e-9 * expected) << i;
  }
}

}  // namespace
}  // namespace poolkit::testing
