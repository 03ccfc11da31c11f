// Lp norms where the powers themselves would overflow or underflow.

#include <cmath>

#include "poolkit/ops.h"
#include "support/check.h"
#include "support/each_device.h"

namespace poolkit::testing {
namespace {

using Lp = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(On, Lp, Lp::devices(), Lp::name);

PoolOptions pairs(double p) { return {.layout = "W", .window = {2}, .p = p}; }

void expect_near(const Result<Tensor>& actual, const Values& expected) {
  ASSERT_TRUE(actual.ok()) << actual.status().message();
  const Values values = values_of(*actual);
  const double tolerance = actual->dtype() == DType::float64 ? 1e-12 : 1e-6;
  ASSERT_EQ(values.size(), expected.size());
  for (size_t i = 0; i < values.size(); ++i) {
    EXPECT_NEAR(values[i], expected[i], tolerance * std::abs(expected[i])) << i;
  }
}

TEST_P(Lp, HugeAndTinyElementsKeepTheirNorm) {
  for (const auto& [dtype, unit] : {std::pair{DType::float32, 1e37},
                                    {DType::float32, 1e-37},
                                    {DType::float64, 1e300},
                                    {DType::float64, 1e-300}}) {
    const Tensor x = tensor(dtype, {4}, {3 * unit, -4 * unit, 3, 4});
    const Tensor dy = tensor(dtype, {2}, {unit, 5});
    expect_near(lp_pool(x, pairs(2)), {5 * unit, 5});
    expect_near(lp_pool_grad(x, dy, pairs(2)), {0.6 * unit, -0.8 * unit, 3, 4});
  }
}

TEST_P(Lp, AHugePowerGivesTheLargestMagnitude) {
  const Tensor x = tensor(DType::float32, {4}, {1e4, -2e4, 1e-4, 3e-4});
  const Tensor dy = tensor(DType::float32, {2}, {5, 7});
  for (const double p : {1e3, 1e308}) {
    expect_near(lp_pool(x, pairs(p)), {2e4, 3e-4});
    expect_near(lp_pool_grad(x, dy, pairs(p)), {0, -5, 0, 7});
  }
}

TEST_P(Lp, ALoneElementIsItsOwnNormForAnyPower) {
  const Tensor x = tensor(DType::float64, {4}, {0, -7, 1e-9, 0});
  const Tensor dy = tensor(DType::float64, {2}, {5, 7});
  for (const double p : {5e-324, 1e-300, 1e-3, 0.02, 0.5, 1.0, 2.5}) {
    expect_near(lp_pool(x, pairs(p)), {7, 1e-9});
    expect_near(lp_pool_grad(x, dy, pairs(p)), {0, -5, 7, 0});
  }
}

TEST_P(Lp, FactorsMayOverflowWhereTheResultDoesNot) {
  const Tensor many = tensor(DType::float64, {100'000}, Values{1e-100});
  expect_near(lp_pool(many, {.layout = "W", .window = {100'000}, .p = 1.0 / 64}), {1e220});
  const Tensor tiny = tensor(DType::float64, {2}, Values{0x1p-1000});
  expect_near(lp_pool(tiny, pairs(1.0 / 1100)), {0x1p100});

  const Tensor apart = tensor(DType::float64, {2}, {1e-300, 1e300});
  const Tensor small = tensor(DType::float64, {1}, Values{1e-100});
  expect_near(lp_pool_grad(apart, small, pairs(0.5)), {1e200, 1e-100});
  const Tensor steep = tensor(DType::float64, {2}, {1e-200, 1e100});
  const Tensor large = tensor(DType::float64, {1}, Values{1e300});
  expect_near(lp_pool_grad(steep, large, pairs(3)), {1e-300, 1e300});
}

TEST_P(Lp, AHugeElementLeavesTheBitsOfOtherWindowsAlone) {
  Random random(1);
  Values values = random_values(random, DType::float64, 600, Data::smooth);
  const Tensor dy = tensor(DType::float64, {300}, values);
  const Tensor plain = tensor(DType::float64, {600}, values);
  values[0] = 1e300;
  const Tensor spiked = tensor(DType::float64, {600}, values);
  const auto from = [](int first, const Result<Tensor>& result) {
    const Values all = values_of(*result);
    return Values(all.begin() + first, all.end());
  };
  for (const double p : {2.0, 2.5}) {
    EXPECT_EQ(from(1, lp_pool(spiked, pairs(p))), from(1, lp_pool(plain, pairs(p))));
    EXPECT_EQ(from(2, lp_pool_grad(spiked, dy, pairs(p))),
              from(2, lp_pool_grad(plain, dy, pairs(p))));
  }
}

// Visiting the elements of each would take minutes.
TEST_P(Lp, WindowsOfZerosAreNotRedone) {
  Values values(600'000);
  values[0] = 1e-200;
  const Tensor x = tensor(DType::float64, {600'000}, values);
  const PoolOptions options{.layout = "W", .window = {300'000}, .strides = {1}, .p = 2};
  const auto y = lp_pool(x, options);
  expect_near(lp_pool_grad(x, *y, options), values);
  values.resize(300'001);
  expect_near(y, values);
}

// Its squares go from 1 through the subnormal numbers to 0, and so do its elements.
TEST_P(Lp, AGaussianKeepsItsTail) {
  constexpr int kSide = 45;
  constexpr int kWindow = 7;
  Values values;
  for (int i = 0; i < kSide * kSide; ++i) {
    const int row = i / kSide;
    values.push_back(std::exp(-(row * row + i % kSide * (i % kSide)) / 4.0));
  }
  const Tensor x = tensor(DType::float64, {kSide, kSide}, values);
  const Values norms =
      values_of(*lp_pool(x, {.layout = "HW", .window = {kWindow}, .strides = {1}, .p = 2}));
  auto norm = norms.begin();
  for (int row = 0; row + kWindow <= kSide; ++row) {
    for (int column = 0; column + kWindow <= kSide; ++column, ++norm) {
      double exact = 0;
      for (int tap = 0; tap < kWindow * kWindow; ++tap)
        exact = std::hypot(exact, values[(row + tap / kWindow) * kSide + column + tap % kWindow]);
      ASSERT_NEAR(*norm, exact, 1e-12 * exact + 1e-321) << row << ", " << column;
    }
  }
}

TEST_P(Lp, AWindowOfZerosHasNoGradient) {
  const Tensor x = tensor(DType::float32, {4}, {0, -0.0, 0, 2});
  const Tensor dy = tensor(DType::float32, {2}, {INFINITY, 7});
  for (const double p : {1e-3, 0.5, 1.0, 2.0, 3.0, 1e3}) {
    expect_near(lp_pool(x, pairs(p)), {0, 2});
    expect_near(lp_pool_grad(x, dy, pairs(p)), {0, 0, 0, 7});
  }
}

}  // namespace
}  // namespace poolkit::testing
