#include "support/oracles/filter_check.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iomanip>

#include "core/types.h"
#include "ops/implementation.h"
#include "support/fence.h"

namespace poolkit::testing {
namespace {

std::optional<long double> missing_of(const Problem& problem) {
  return std::visit(
      [](const auto& options) -> std::optional<long double> {
        if constexpr (requires { options.missing; }) {
          if (options.missing) {
            return std::visit([](auto value) -> long double { return value; },
                              options.missing->value());
          }
        }
        return std::nullopt;
      },
      problem.options);
}

// Beyond `random_values`: 64-bit integers that differ only in their last bits, large offsets, and
// flat stretches as in a picture of labels.
Elements random_elements(Random& random, DType dtype, int64_t count, Data data) {
  const Values values = random_values(random, dtype, count, data);
  Elements x(values.begin(), values.end());
  if (is_integer(dtype) && size_of(dtype) == 8 && one_in(random, 3)) {
    const Interval range = range_of(dtype);
    for (long double& value : x) {
      const long double step = std::fmod(std::abs(value), 8);
      value = one_in(random, 4) ? range.low + step : range.high - step;
    }
  } else if (is_floating(dtype) && !is_half(dtype) && data == Data::smooth && one_in(random, 3)) {
    for (long double& value : x)
      value = nearest_element(dtype, value + (size_of(dtype) == 8 ? 1e9 : 1e4));
  }
  if (one_in(random, 5)) {
    for (int64_t i = 1; i < count; ++i) x[i] = one_in(random, 12) ? x[i] : x[i - 1];
  }
  return x;
}

// No place, a few, many, or long stretches.
std::vector<bool> random_places(Random& random, int64_t count) {
  const auto rarity = pick<int64_t>(random, {2, 10, 10, 300, INT32_MAX});
  const bool in_stretches = one_in(random, 4);
  std::vector<bool> places(count);
  for (int64_t i = 0; i < count; ++i) {
    places[i] =
        in_stretches && i > 0 && !one_in(random, 40) ? places[i - 1] : one_in(random, rarity);
  }
  return places;
}

TestTensor tensor_of_elements(DType dtype, const Shape& shape, const Elements& x,
                              const Arrangement& arrangement) {
  if (is_floating(dtype)) return {dtype, shape, Values(x.begin(), x.end()), arrangement};
  TestTensor tensor(dtype, shape, arrangement);
  for_integer_type(dtype, [&]<class T>(T) {
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const auto value = static_cast<T>(x[i]);
      std::memcpy(tensor.element(i), &value, sizeof value);
    }
  });
  return tensor;
}

Elements elements_in(TestTensor& tensor, DType dtype) {
  const Values values = tensor.values();
  Elements elements(values.begin(), values.end());
  if (is_floating(dtype)) return elements;
  for_integer_type(dtype, [&]<class T>(T value) {
    for (int64_t i = 0; i < std::ssize(elements); ++i) {
      std::memcpy(&value, tensor.element(i), sizeof value);
      elements[i] = value;
    }
  });
  return elements;
}

void expect_within(const Elements& actual, const FilterExpected& expected) {
  for (size_t i = 0; i < actual.size(); ++i) {
    const auto [low, high] = expected.windows[i];
    if (std::isnan(low) ? std::isnan(actual[i]) : actual[i] >= low && actual[i] <= high) continue;
    FAIL() << std::setprecision(21) << "element " << i << " is " << actual[i] << ", not from "
           << low << " to " << high;
  }
}

void expect_overflow_everywhere(const Problem& problem, const Trial& trial, bool is_certain,
                                std::vector<TestTensor>& inputs, std::vector<TestTensor>& outputs) {
  for (const std::string_view kernel : kernel_names(problem.op)) {
    SCOPED_TRACE(kernel);
    const Plan plan = Plan::Implementation::create(problem, {kernel, trial.tile_extent}).value();
    const Status status = run_fenced(plan, inputs, outputs, Fence::Side::above);
    if (status.argument() == "kernel" || (status.ok() && !is_certain)) continue;
    EXPECT_EQ(status.code(), StatusCode::invalid_argument) << "a result does not fit its dtype";
    EXPECT_EQ(status.argument(), "result_dtype");
  }
}

}  // namespace

std::set<std::string_view> check_filter_on(const Problem& problem, const Elements& x,
                                           const std::vector<bool>& mask, Random& random,
                                           const Trial& trial) {
  SCOPED_TRACE(to_string(problem) + (mask.empty() ? "" : ", with a mask"));
  const FilterExpected expected = oracle_filter(problem, x, mask);
  Arranger arranger(random, problem.shape.size(), trial.placement);
  std::vector<TestTensor> inputs{
      tensor_of_elements(problem.dtype, problem.shape, x, arranger.next(size_of(problem.dtype)))};
  if (!mask.empty()) {
    inputs.emplace_back(DType::boolean, problem.shape, Values(mask.begin(), mask.end()),
                        arranger.next(1));
  }
  std::vector<TestTensor> outputs{
      {expected.dtype, expected.shape, arranger.next(size_of(expected.dtype))}};
  if (expected.may_overflow) {
    expect_overflow_everywhere(problem, trial, expected.must_overflow, inputs, outputs);
    return {};
  }
  return run_everywhere(problem, trial, inputs, outputs, [&](std::vector<TestTensor>& results) {
    expect_within(elements_in(results[0], expected.dtype), expected);
  });
}

std::set<std::string_view> check_filter(const Problem& problem, Random& random, const Trial& trial,
                                        bool masked) {
  const DType dtype = problem.dtype;
  const int64_t count = count_of(problem.shape);
  Elements x = random_elements(random, dtype, count, trial.data);
  if (const std::optional<long double> missing = missing_of(problem)) {
    const long double element = nearest_element(dtype, *missing);
    const std::vector<bool> places = random_places(random, count);
    const bool fits =
        is_floating(dtype) || (element >= range_of(dtype).low && element <= range_of(dtype).high);
    for (int64_t i = 0; fits && i < count; ++i) x[i] = places[i] ? element : x[i];
  }
  return check_filter_on(problem, x, random_places(random, masked ? count : 0), random, trial);
}

}  // namespace poolkit::testing
