// Medians and ranks: the networks themselves, the sort, and the paths that random problems seldom
// take.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <string>

#include "cpu/window/filter/ranks/argsort.h"
#include "cpu/window/filter/ranks/network.h"
#include "support/oracles/filter_check.h"

namespace poolkit::testing {
namespace {

// A network that selects from all inputs of zeros and ones selects from any.
void expect_selection(int window, int windows, const cpu::Ranks& wanted) {
  SCOPED_TRACE(::testing::Message() << windows << " windows of " << window << ", ranks "
                                    << wanted.low << " to " << wanted.high);
  constexpr uint32_t kFirstInput = 200;
  const int count = window + windows - 1;
  std::vector<cpu::NetworkInput> inputs;
  for (int i = 0; i < count; ++i) {
    inputs.push_back({0, kFirstInput + i});
    for (int w = std::max(i - window + 1, 0); w <= std::min(i, windows - 1); ++w)
      inputs.back().windows |= uint64_t{1} << w;
  }
  const cpu::Network network = cpu::build_network(inputs, windows, wanted, 1);
  ASSERT_LE(network.slots_end, kFirstInput);
  ASSERT_EQ(std::ssize(network.results), windows * (wanted.high - wanted.low + 1));

  std::vector<uint8_t> memory(kFirstInput + count);
  for (unsigned bits = 0; bits < 1U << count; ++bits) {
    for (int i = 0; i < count; ++i) memory[kFirstInput + i] = bits >> i & 1;
    auto result = network.results.begin();
    for (uint32_t next = 0, w = 0; w < network.ends.size(); ++w) {
      for (; next < network.ends[w]; ++next) {
        const cpu::CompareExchange& comparator = network.comparators[next];
        const uint8_t a = memory[comparator.a];
        const uint8_t b = memory[comparator.b];
        if (comparator.min != cpu::CompareExchange::kUnused) memory[comparator.min] = a & b;
        if (comparator.max != cpu::CompareExchange::kUnused) memory[comparator.max] = a | b;
      }
      const int zeros = window - std::popcount(bits >> w & ((1U << window) - 1));
      for (int64_t rank = wanted.low; rank <= wanted.high; ++rank)
        ASSERT_EQ(memory[*result++], rank >= zeros ? 1 : 0) << "of " << bits;
    }
  }
}

TEST(SelectionNetworks, SelectFromAllZerosAndOnes) {
  for (int window = 1; window <= 9; ++window) {
    for (const int windows : {1, 2, 4}) {
      for (int low = 0; low < window; ++low) {
        for (int high = low; high < window; ++high) expect_selection(window, windows, {low, high});
      }
    }
  }
}

TEST(Argsort, IsStableOnKeysOfEverySpread) {
  Random random(1);
  for (int round = 0; round < scaled(60); ++round) {
    // Clusters within clusters tie in the leading bits again and again.
    std::vector<uint64_t> keys(pick<int64_t>(random, {1, 23, 24, 300, 5000}));
    const int64_t spread = draw(random, 0, 20);
    for (uint64_t& key : keys) {
      for (const int shift : {0, 21, 42}) key += draw(random, 0, int64_t{1} << spread) << shift;
      if (round % 2 == 1 && one_in(random, 8)) key = UINT64_MAX - draw(random, 0, 1);
    }
    std::vector<cpu::SortItem> items(keys.size());
    std::iota(items.begin(), items.end(), 0);
    std::vector<cpu::SortItem> expected = items;
    std::vector<cpu::SortItem> spare = items;
    std::ranges::sort(expected, {}, [&](cpu::SortItem i) { return std::pair(keys[i], i); });
    ASSERT_TRUE(cpu::argsort(reinterpret_cast<const std::byte*>(keys.data()), sizeof(uint64_t),
                             items, spare.data()));
    ASSERT_TRUE(std::ranges::equal(items, expected, {}, cpu::index_of, cpu::index_of)) << round;
  }
}

void expect_kernel(std::string_view kernel, const std::string& options, Random& random,
                   const Trial& trial = {.data = Data::smooth, .only_cpu = true}) {
  EXPECT_TRUE(check_filter(problem_of("window_filter " + options), random, trial).contains(kernel))
      << options;
}

TEST(SmallMedians, DoEveryBorderAndOrigin) {
  Random random(2);
  for (const char* dtype : {"u8", "u16", "i16", "f32"}) {
    for (const char* window : {"3", "5", "3 origin=-1,1", "5 origin=2,-2"}) {
      for (const char* border : {"reflect", "wrap", "constant fill=9"}) {
        const char* shape = pick(random, {"1,68", "2,150", "9,71", "6,27,3"});
        expect_kernel(
            "small_median",
            std::string("reducer=median axes=0,1 dtype=") + dtype + " result_dtype=" + dtype +
                " window=" + window + " border=" + border + " shape=" + shape,
            random, {.data = Data::smooth, .tile_extent = draw(random, 0, 2), .only_cpu = true});
      }
    }
  }
}

TEST(SmallMedians, KeepANanOfEitherSignAnywhere) {
  Random random(5);
  const Problem problem = problem_of("window_filter reducer=median shape=3,20 dtype=f32 window=3");
  for (int64_t at = 0; at < 60; ++at) {
    Elements x(60, at % 3 == 0 ? kInfinity : -1);
    x[at] = std::copysign(std::nan(""), at % 2 == 0 ? 1 : -1);
    EXPECT_TRUE(
        check_filter_on(problem, x, {}, random, {.only_cpu = true}).contains("small_median"));
  }
}

// In a constant picture, one bin holds all that its counter can.
TEST(Histograms, HoldTheirLargestCounts) {
  Random random(3);
  for (const char* options :
       {"window=255,257 reducer=median", "window=255,257 reducer=rank rank=-1",
        "window=256,3 reducer=median"}) {
    const Problem problem =
        problem_of(std::string("window_filter shape=2,3 dtype=u8 border=nearest ") + options);
    for (const Elements& x : {Elements(6, 255), Elements(6, 0), Elements{0, 15, 16, 255, 7, 240}})
      EXPECT_FALSE(check_filter_on(problem, x, {}, random, {.only_cpu = true}).empty());
  }
}

TEST(Networks, PickAmongAsManyCountsAsAByteHolds) {
  Random random(4);
  for (const char* options : {"window=255 reducer=median", "window=255 reducer=rank rank=-2"}) {
    expect_kernel("network", std::string("shape=300 dtype=u8 border=ignore missing=7 ") + options,
                  random);
  }
}

// The median leaps over all the zeros, which fill several groups of ordinals.
TEST(Ordinals, FindAMedianThatLeaps) {
  constexpr int64_t kWindow = 4001;
  constexpr int64_t kAlternating = 2 * kWindow;
  std::vector<float> x(20'000);
  for (int64_t i = 0; i < kAlternating; ++i) x[i] = i % 2 == 0 ? -1 : 1;
  const Shape shape{std::ssize(x)};
  const Problem problem = problem_of(
      "window_filter dtype=f32 reducer=median border=mirror window=" + std::to_string(kWindow) +
      " shape=" + std::to_string(x.size()));
  // A window's median follows from how many of each value it holds.
  std::array<int64_t, 3> counts{};
  const auto count_of_value_at = [&](int64_t i) -> int64_t& {
    return counts[i < shape[0] ? static_cast<size_t>(x[std::abs(i)] + 1) : 1];
  };
  for (int64_t i = -kWindow / 2; i < kWindow / 2; ++i) ++count_of_value_at(i);
  Values medians;
  for (int64_t i = 0; i < shape[0]; ++i) {
    ++count_of_value_at(i + kWindow / 2);
    medians.push_back(counts[0] > kWindow / 2 ? -1 : counts[2] > kWindow / 2 ? 1 : 0);
    --count_of_value_at(i - kWindow / 2);
  }
  ASSERT_EQ(Plan::create(problem)->kernel(), "ordinal");
  std::vector<TestTensor> inputs{{DType::float32, shape, Values(x.begin(), x.end())}};
  run_everywhere(
      problem, {.only_cpu = true, .only_chosen = true}, inputs, {{DType::float32, shape}},
      [&](std::vector<TestTensor>& results) { EXPECT_EQ(results[0].values(), medians); });
}

TEST(RankKernels, AreChosenByWindowAndType) {
  for (const auto& [options, kernel] : std::vector<std::pair<std::string, std::string>>{
           {"shape=1000,1000 dtype=f32 window=3", "small_median"},
           {"shape=1000,1000,3 dtype=u8 result_dtype=u8 window=5 axes=0,1", "small_median"},
           {"shape=1000,1000 dtype=f32 window=3 missing=nan", "network"},
           {"shape=1000,1000 dtype=u16 window=9", "network"},
           {"shape=100,100,100 dtype=u16 window=5", "network"},
           {"shape=1000,1000 dtype=f32 window=31 axes=0", "network"},
           {"shape=1000,1000 dtype=u8 window=31", "histogram"},
           {"shape=1000,1000 dtype=f32 window=101", "ordinal"},
           {"shape=1000000 dtype=f64 window=100000", "ordinal"}}) {
    EXPECT_EQ(Plan::create(problem_of("window_filter reducer=median " + options))->kernel(), kernel)
        << options;
  }
}

}  // namespace
}  // namespace poolkit::testing
