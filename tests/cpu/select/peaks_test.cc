// PeakFinder, against the oracle's max pool.

#include "ops/peaks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "core/errors.h"
#include "ops/families/geometry.h"
#include "poolkit/executor.h"
#include "support/bits.h"
#include "support/each_device.h"

namespace poolkit::testing {
namespace {

using Rows = std::vector<int64_t>;

WindowGeometry geometry_of(const Problem& problem) { return window_geometry_of(problem).value(); }

Problem pool_of(const std::string& options) { return problem_of("max_pool strides=1 " + options); }

Rows oracle_peaks(const Problem& problem, const Values& x, std::optional<double> threshold) {
  const Values pooled = oracle_pool(problem, x, {}).values;
  Rows rows;
  Shape at(problem.shape.size());
  for (size_t i = 0; i < x.size(); ++i, advance(at, problem.shape)) {
    // Rounding turns the maximum of no elements into an integer type's lowest.
    if (round_to(problem.dtype, pooled[i]) == x[i] && (!threshold || x[i] > *threshold)) {
      rows.insert(rows.end(), at.begin(), at.end());
    }
  }
  return rows;
}

// With a window on any of the axes, and its padding split anywhere.
Problem random_pool(Random& random) {
  const std::string layout = random_layout(random);
  const std::vector<size_t> spatial = spatial_axes(layout);
  const bool pools_all = one_in(random, 6);
  Shape shape(layout.size());
  for (int64_t& extent : shape) {
    extent = one_in(random, 80) ? 0 : draw(random, 1, pick<int64_t>(random, {3, 9, 40, 200}));
  }
  while (count_of(shape) > (one_in(random, 8) ? 9000 : 1500)) halve_an_extent(random, shape);
  std::string window;
  std::string dilation;
  std::string padding;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool pools = pools_all || std::ranges::count(spatial, axis) > 0;
    const int64_t taps = pools ? draw(random, 1, pools_all ? 3 : 5) : 1;
    const auto step = pick<int64_t>(random, {1, 1, 1, 1, 2, 3, 7});
    const int64_t before = draw(random, 0, (taps - 1) * step);
    const std::string comma = axis > 0 ? "," : "";
    window += comma + std::to_string(taps);
    dilation += comma + std::to_string(step);
    padding += comma + std::to_string(before) + ":" + std::to_string((taps - 1) * step - before);
  }
  Problem problem = pool_of("shape=1 layout=" + layout + " window=" + window +
                            " dilation=" + dilation + " padding=" + padding);
  problem.shape = shape;
  problem.dtype =
      one_in(random, 3) ? random_integer_type(random, true) : random_floating_type(random);
  return problem;
}

class Peaks : public OnEachDevice {
 protected:
  static Rows find(const Problem& problem, const void* x, const void* threshold = nullptr,
                   const Override& override = {}, const RunOptions& options = {}) {
    std::vector<Tensor> results;
    const auto allocate = [&](int64_t rows) -> Result<int64_t*> {
      results.push_back(
          Tensor::allocate(DType::int64, {rows, std::ssize(problem.shape)}, device()).value());
      return results.back().data<int64_t>();
    };
    const Status status =
        PeakFinder(geometry_of(problem), device(), override).run(x, threshold, allocate, options);
    EXPECT_TRUE(status.ok()) << status.message();
    EXPECT_EQ(results.size(), 1U);
    Rows rows(results.at(0).size());
    EXPECT_TRUE(copy_bytes(rows.data(), Device::cpu(), results[0].data(), device(),
                           rows.size() * sizeof(int64_t))
                    .ok());
    return rows;
  }

  template <class T>
  static Tensor raw(DType dtype, const std::vector<T>& elements) {
    const void* bits = elements.data();
    return Tensor::copy_of({bits, dtype, {std::ssize(elements)}}, device()).value();
  }

  static void check(const Problem& problem, const Values& values, std::optional<double> threshold,
                    const Override& override = {}) {
    SCOPED_TRACE(to_string(problem) + (threshold ? ", above " + std::to_string(*threshold) : ""));
    const Rows expected = oracle_peaks(problem, values, threshold);
    const Tensor copy = tensor(problem.dtype, problem.shape, values);
    const Tensor floor = tensor(problem.dtype, {1}, {threshold.value_or(0)});
    const void* floor_data = threshold ? floor.data() : nullptr;
    if (!device().is_cpu()) {
      EXPECT_EQ(find(problem, copy.data(), floor_data, override), expected);
      return;
    }
    // Its allocation ends where it does, so that AddressSanitizer sees any read beyond.
    TestTensor x(problem.dtype, problem.shape, values);
    static std::array pools{ThreadPool(1), ThreadPool(5)};
    for_each_target([&] {
      for (ThreadPool& pool : pools) {
        EXPECT_EQ(find(problem, x.view().data, floor_data, override, {&pool}), expected);
      }
    });
  }
};

TEST_P(Peaks, RandomPoolsMatchTheOracle) {
  Random random(1);
  for (int round = 0; round < scaled(device().is_cpu() ? 600 : 250) && !HasFailure(); ++round) {
    const Problem problem = random_pool(random);
    const Trial trial = random_trial(random);
    const Values x = random_values(random, problem.dtype, count_of(problem.shape), trial.data);
    std::optional<double> threshold;
    if (one_in(random, 2)) threshold = random_values(random, problem.dtype, 1, trial.data)[0];
    check(problem, x, threshold, {{}, trial.tile_extent, one_in(random, 4) ? 0 : INT32_MAX});
  }
}

TEST_P(Peaks, AHeatMapMatchesInEitherLayout) {
  Random random(2);
  for (const char* shape : {"shape=2,3,64,64 layout=NCHW", "shape=1,33,40,19 layout=NHWC"}) {
    const Problem problem = pool_of(std::string(shape) + " window=3 padding=same");
    const Values x = random_values(random, problem.dtype, count_of(problem.shape), Data::smooth);
    check(problem, x, {});
    check(problem, x, 15.25);
  }
}

TEST_P(Peaks, ANanHidesItsNeighboursAndZerosAreEqual) {
  const double nan = std::nan("");
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32, DType::float64}) {
    Problem problem = pool_of("shape=8 layout=W window=3 padding=same");
    problem.dtype = dtype;
    const Tensor x = tensor(dtype, {8}, {5, -nan, 5, -1, -0.0, 0.0, -1, nan});
    EXPECT_EQ(find(problem, x.data()), (Rows{4, 5}));
    EXPECT_EQ(find(problem, x.data(), tensor(dtype, {1}, {-1}).data()), (Rows{4, 5}));
    EXPECT_EQ(find(problem, x.data(), tensor(dtype, {1}, {-0.0}).data()), Rows{});
    EXPECT_EQ(find(problem, x.data(), tensor(dtype, {1}, {-nan}).data()), Rows{});
  }
}

TEST_P(Peaks, AnElementOutsideItsWindowMustEqualTheMaximum) {
  const Problem problem = pool_of("shape=5 layout=W window=2 dilation=2 padding=same");
  EXPECT_EQ(find(problem, tensor(DType::float32, {5}, {9, 1, 1, 1, 0}).data()), (Rows{2, 3}));
  const Problem all_padding = pool_of("shape=3 layout=W window=2 dilation=8 padding=same");
  EXPECT_EQ(find(all_padding, tensor(DType::float32, {3}, {0, -INFINITY, NAN}).data()), Rows{1});
}

TEST_P(Peaks, IntegersKeepAllTheirBitsAndBoolsOne) {
  Problem problem = pool_of("shape=4 layout=W window=3 padding=same");
  problem.dtype = DType::uint64;
  const std::vector<uint64_t> longs{UINT64_MAX - 1, UINT64_MAX, 1, INT64_MAX};
  EXPECT_EQ(find(problem, raw(problem.dtype, longs).data()), (Rows{1, 3}));
  problem.dtype = DType::int64;
  EXPECT_EQ(find(problem, raw(problem.dtype, longs).data()), Rows{3});
  problem.dtype = DType::boolean;
  EXPECT_EQ(find(problem, raw<uint8_t>(problem.dtype, {1, 255, 2, 0}).data()), (Rows{0, 1, 2}));
}

TEST_P(Peaks, TimeFollowsTheInBoundsElements) {
  const Problem problem = pool_of("shape=2,2 layout=HW window=2147483647 padding=same");
  EXPECT_EQ(find(problem, tensor(DType::float32, {4}, {1, 2, 4, 3}).data()), (Rows{1, 0}));
}

TEST_P(Peaks, AnEmptyTensorHasNoRows) {
  EXPECT_EQ(find(pool_of("shape=2,0,5 layout=CHW window=3 padding=same"), nullptr), Rows{});
}

TEST_P(Peaks, AFailedAllocationIsPassedOn) {
  const PeakFinder finder(geometry_of(pool_of("shape=3 layout=W window=3 padding=same")), device());
  const auto refuse = [](int64_t) -> Result<int64_t*> { return out_of_memory(); };
  EXPECT_EQ(finder.run(tensor(DType::float32, {3}, {1}).data(), nullptr, refuse, {}).code(),
            StatusCode::out_of_memory);
}

TEST_P(Peaks, OnlySmallWindowsSuit) {
  const auto suits = [](const std::string& options, bool has_threshold = true) {
    return PeakFinder::suits(geometry_of(pool_of("padding=same layout=DHW " + options)),
                             has_threshold, device());
  };
  EXPECT_TRUE(suits("shape=9,9,9 window=1,3,3", false));
  EXPECT_TRUE(suits("shape=9,9,9 window=1,9,9"));
  EXPECT_NE(suits("shape=9,9,9 window=1,5,5", false), device().is_cpu());
  EXPECT_NE(suits("shape=9,9,9 window=1,9,9", false), device().is_cpu());
  EXPECT_FALSE(suits("shape=1,1,1 window=9"));
  EXPECT_FALSE(suits("shape=9,9,9 window=2147483647"));
}

INSTANTIATE_TEST_SUITE_P(On, Peaks, OnEachDevice::devices(), OnEachDevice::name);

}  // namespace
}  // namespace poolkit::testing
