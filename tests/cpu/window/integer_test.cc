// Integers that a double does not hold, and windows whose sums outgrow their type.

#include <algorithm>
#include <cfenv>
#include <cstring>
#include <limits>
#include <numeric>
#include <string>

#include "core/arithmetic.h"
#include "cpu/base/words.h"
#include "poolkit/ops.h"
#include "support/check.h"
#include "support/each_device.h"

namespace poolkit::testing {
namespace {

// Neighbours differ in their last bits alone, at both ends of the type and in between.
template <class T>
void check_long_integers(const std::string& text, Random& random) {
  using Limits = std::numeric_limits<T>;
  const Problem problem = problem_of(text + (Limits::is_signed ? " dtype=i64" : " dtype=u64"));
  SCOPED_TRACE(to_string(problem));
  std::vector<T> x(count_of(problem.shape));
  std::vector<TestTensor> inputs{{problem.dtype, problem.shape}};
  const bool one_end = one_in(random, 3);
  for (size_t i = 0; i < x.size(); ++i) {
    const T base = one_end ? Limits::max() - 3
                           : pick<T>(random, {Limits::min(), Limits::max() - 3, Limits::max() / 3});
    x[i] = base + static_cast<T>(draw(random, 0, 3));
    std::memcpy(inputs[0].element(i), &x[i], sizeof(T));
  }
  std::vector<TestTensor> outputs;
  for (const TensorDescription& output : Plan::create(problem)->outputs()) {
    outputs.emplace_back(output.dtype, output.shape);
  }

  const auto windows = oracle_windows(problem);
  run_everywhere(
      problem, random_trial(random), inputs, outputs, [&](std::vector<TestTensor>& results) {
        for (int64_t i = 0; i < std::ssize(windows); ++i) {
          const std::vector<int64_t>& elements = windows[i];
          if (problem.op == Op::max_pool || problem.op == Op::min_pool) {
            const int64_t argmax =
                *std::min_element(elements.begin(), elements.end(), [&](int64_t a, int64_t b) {
                  return problem.op == Op::min_pool ? x[a] < x[b] : x[a] > x[b];
                });
            ASSERT_EQ(cpu::load_word<T>(results[0].element(i)), x[argmax]) << i;
            ASSERT_EQ(cpu::load_word<int64_t>(results[1].element(i)), argmax) << i;
            continue;
          }
          Wide sum = 0;
          for (const int64_t element : elements) sum += x[element];
          const Wide count = problem.op == Op::reduce_window ? 1 : std::ssize(elements);
          Wide rounded = floor_divide(2 * sum + count, 2 * count);
          if ((2 * sum + count) % (2 * count) == 0) rounded &= ~Wide{1};
          ASSERT_EQ(cpu::load_word<T>(results[0].element(i)), static_cast<T>(rounded)) << i;
        }
      });
}

TEST(Integers, AllSixtyFourBitsCount) {
  Random random(1);
  for (const std::string op :
       {"max_pool layout=HW return_indices=true", "min_pool layout=HW return_indices=true",
        "avg_pool layout=HW", "reduce_window reducer=sum"}) {
    for (const char* window : {" window=2 strides=2", " window=3 strides=1 padding=same",
                               " window=17,30 strides=1,3 padding=same"}) {
      check_long_integers<int64_t>(op + " shape=20,37" + window, random);
      check_long_integers<uint64_t>(op + " shape=20,37" + window, random);
    }
  }
  check_long_integers<int64_t>("avg_pool shape=140000 layout=W window=139999 strides=1", random);
  check_long_integers<uint64_t>("global_avg_pool shape=400,400 layout=HW", random);
}

// A row pass splits their pixels into the phases of the stride.
TEST(Integers, PicturesOfEveryChannelCount) {
  Random random(2);
  for (int channels = 2; channels <= 9; ++channels) {
    for (int stride = 2; stride <= 5; ++stride) {
      for (const int width : {13, 47, 48, 101}) {
        const Problem problem{
            pick(random, {Op::max_pool, Op::min_pool}),
            {5, width, channels},
            pick(random, {DType::uint8, DType::int8}),
            PoolOptions{
                "HWC", {draw(random, 1, 3)}, {stride}, Padding::uniform(draw(random, 0, 1))}};
        check_against_oracle(problem, random, {Data::smooth});
      }
    }
  }
}

using IntegerRules = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(On, IntegerRules, IntegerRules::devices(), IntegerRules::name);

TEST_P(IntegerRules, AveragesRoundHalfToEven) {
  for (const DType dtype : {DType::int8, DType::int16, DType::int32, DType::int64}) {
    const Tensor x = tensor(dtype, {14}, {1, 2, -1, -2, 0, 1, -1, 0, -128, -127, 4, 5, -7, -6});
    for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST}) {
      std::fesetround(mode);
      EXPECT_EQ(values_of(*avg_pool(x, {"W", {2}})), (Values{2, -2, 0, 0, -128, 4, -6}));
      EXPECT_EQ(values_of(*avg_pool(x, {.layout = "W", .window = {2}, .divisor = -6})),
                (Values{0, 0, 0, 0, 42, -2, 2}));
    }
  }
}

TEST_P(IntegerRules, APyramidKeepsItsBrightness) {
  Random random(3);
  Values pixels(512 * 512);
  for (double& pixel : pixels) pixel = static_cast<double>(draw(random, 0, 6));
  Tensor level = tensor(DType::uint16, {512, 512}, pixels);
  for (int i = 0; i < 5; ++i) level = avg_pool(level, {"HW", {2}}).value();
  const Values top = values_of(level);
  EXPECT_NEAR(std::accumulate(top.begin(), top.end(), 0.0) / 256, 3, 0.05);
}

TEST_P(IntegerRules, SumsWrap) {
  const Tensor x = tensor(DType::uint8, {3}, {200, 100, 255});
  EXPECT_EQ(values_of(*reduce_window(x, {Reducer::sum, {2}})), (Values{44, 99}));
  const Tensor source = tensor(DType::uint8, {2}, {250, 10});
  const Tensor low = tensor(DType::uint8, {3}, {9, 1, 9});
  EXPECT_EQ(values_of(*select_and_scatter(low, source, {Reducer::min, {2}})), (Values{0, 4, 0}));
}

// One element decides on which side of a half each mean lies, for every way of adding.
TEST_P(IntegerRules, AveragesAreExactInWindowsOfAnySize) {
  for (const int64_t elements : {4094, 8190, 8194, 70'000, 131'070, 300'000}) {
    for (const auto& [dtype, top] :
         {std::pair{DType::uint8, 255.0}, {DType::uint16, 65535.0}, {DType::int32, 2147483647.0}}) {
      Values values(elements + 2, top);
      std::fill_n(values.begin(), elements / 2 + 1, top - 1);
      const Tensor x = tensor(dtype, {elements + 2}, values);
      EXPECT_EQ(values_of(*avg_pool(x, {"W", {elements}, {1}})), (Values{top - 1, top - 1, top}))
          << elements;
    }
  }
}

TEST_P(IntegerRules, AWindowWithNoElementGivesTheIdentity) {
  const PoolOptions options{"W", {1}, {1}, Padding::per_axis({{1, 0}})};
  const Tensor bytes = tensor(DType::int8, {1}, Values{5});
  EXPECT_EQ(values_of(*max_pool(bytes, options)), (Values{-128, 5}));
  EXPECT_EQ(values_of(*min_pool(bytes, options)), (Values{127, 5}));
  EXPECT_EQ(values_of(*avg_pool(bytes, options)), (Values{0, 5}));
  const Tensor flags = tensor(DType::boolean, {1}, Values{0});
  EXPECT_EQ(values_of(*min_pool(flags, options)), (Values{1, 0}));
}

}  // namespace
}  // namespace poolkit::testing
