#include "support/check.h"

#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <numeric>
#include <optional>

#include "core/environment.h"
#include "core/types.h"
#include "ops/implementation.h"
#include "poolkit/executor.h"
#include "poolkit/info.h"
#include "support/fence.h"
#include "support/on_cuda.h"

namespace poolkit::testing {
namespace {

// Runs one plan on 1, 2 and 5 threads. Returns false if its kernel cannot do the problem.
bool run_on_each_pool(const Plan& plan, std::vector<TestTensor>& inputs,
                      const std::vector<TestTensor>& blank_outputs, const Verify& verify) {
  static std::array pools{ThreadPool(1), ThreadPool(2), ThreadPool(5)};
  std::vector<TestTensor> first;
  for (ThreadPool& pool : pools) {
    std::vector<TestTensor> outputs = blank_outputs;
    const Fence::Side side = &pool == &pools.back() ? Fence::Side::below : Fence::Side::above;
    const Status status =
        &pool == pools.data()
            ? plan.run(std::vector<ConstTensorView>(inputs.begin(), inputs.end()),
                       std::vector<TensorView>(outputs.begin(), outputs.end()), {&pool})
            : run_fenced(plan, inputs, outputs, side, {&pool});
    if (status.argument() == "kernel") return false;
    EXPECT_TRUE(status.ok()) << status.message();
    if (first.empty()) {
      verify(outputs);
      for (const TestTensor& output : outputs) EXPECT_TRUE(output.gaps_are_untouched());
      first = outputs;
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_TRUE(outputs[i].bytes() == first[i].bytes())
          << "on " << pool.concurrency() << " threads";
    }
  }
  return true;
}

// The forward op with indices, if `problem` is a gradient that can take them.
std::optional<Problem> source_of_indices(Problem problem, bool compact) {
  const auto ask = [&](auto& options) {
    options.return_indices = true;
    options.compact_indices = compact;
  };
  if (problem.op == Op::adaptive_max_pool_grad) {
    problem.op = Op::adaptive_max_pool;
    ask(std::get<AdaptiveOptions>(problem.options));
  } else if (problem.op == Op::max_pool_grad || problem.op == Op::min_pool_grad) {
    problem.op = problem.op == Op::max_pool_grad ? Op::max_pool : Op::min_pool;
    ask(std::get<PoolOptions>(problem.options));
  } else {
    return std::nullopt;
  }
  return Plan::create(problem).ok() ? std::optional(problem) : std::nullopt;
}

std::set<std::string_view> check_pool(const Problem& problem, Random& random, const Trial& trial) {
  const DType dtype = problem.dtype;
  const auto plan = Plan::create(problem);
  EXPECT_TRUE(plan.ok()) << plan.status().message();
  if (!plan.ok()) return {};
  const Shape forward = oracle_forward_shape(problem);
  const Shape second_shape = problem.op == Op::max_pool_grad_grad ? problem.shape : forward;
  const Values x = random_values(random, dtype, count_of(problem.shape), trial.data);
  // How an infinite dy meets an Lp gradient that underflows is not specified.
  const bool hostile = one_in(random, 4) && problem.op != Op::lp_pool_grad;
  const Values second =
      random_values(random, dtype, count_of(second_shape), hostile ? Data::hostile : Data::smooth);
  Expected expected = oracle_pool(problem, x, second);
  for (double& value : expected.values) value = is_floating(dtype) ? value : round_to(dtype, value);

  Arranger arranger(random, problem.shape.size(), trial.placement);
  const auto arrange = [&](DType type) { return arranger.next(size_of(type)); };
  std::vector<TestTensor> inputs;
  for (const TensorDescription& input : plan->inputs()) {
    const bool is_x = input.name == "x";
    inputs.emplace_back(dtype, is_x ? problem.shape : second_shape, is_x ? x : second,
                        arrange(dtype));
  }
  std::vector<TestTensor> outputs{{dtype, expected.shape, arrange(dtype)}};
  const DType last = plan->outputs().back().dtype;
  if (plan->outputs().size() == 2) outputs.emplace_back(last, forward, arrange(last));
  const Verify verify = [&](std::vector<TestTensor>& results) {
    EXPECT_TRUE(matches(dtype, results[0].values(), expected));
    if (results.size() == 2) {
      EXPECT_TRUE(matches(DType::float64, results[1].values(),
                          {forward, expected.indices, expected.magnitudes, {}}))
          << "in the indices";
    }
  };
  auto ran = run_everywhere(problem, trial, inputs, outputs, verify);

  if (const auto pool = source_of_indices(problem, trial.compact_indices)) {
    SCOPED_TRACE("from indices");
    const DType type =
        trial.compact_indices ? DType::uint8 : pick(random, {DType::int32, DType::int64});
    inputs.emplace_back(type, forward, oracle_pool(*pool, x, {}).indices, arrange(type));
    const auto with_indices = run_everywhere(problem, trial, inputs, outputs, verify);
    if (trial.only_cuda) ran.insert(with_indices.begin(), with_indices.end());
  }
  return ran;
}

// Both ends of the type come often. 64-bit values stay small enough to add up in a double.
Values random_integers(Random& random, DType dtype, int64_t count, Data data) {
  const bool is_long = size_of(dtype) == 8;
  const auto highest = static_cast<int64_t>(is_long ? 0x1p33 : round_to(dtype, kInfinity));
  const int64_t lowest = is_signed_integer(dtype) ? -highest - 1 : 0;
  const auto rarity = pick<int64_t>(random, {4, 60});
  Values values(count);
  for (double& value : values) {
    int64_t element = data == Data::smooth ? draw(random, lowest, highest)
                                           : std::clamp(draw(random, -3, 2), lowest, highest);
    if (data == Data::hostile && one_in(random, rarity))
      element = pick(random, {lowest, highest, highest / 2 + 1});
    if (data == Data::lowest && !one_in(random, rarity)) element = lowest;
    value = static_cast<double>(element);
  }
  return values;
}

double vast_value(Random& random, DType dtype, int64_t rarity) {
  const double largest = largest_finite(dtype);
  if (one_in(random, 20 * rarity)) return pick(random, {std::nan(""), kInfinity, -kInfinity});
  if (one_in(random, 4)) return 64 / largest;
  return largest / 100 * static_cast<double>(draw(random, -70, 99));
}

std::set<std::string_view> check_rearrangement(const Problem& problem, Random& random,
                                               const Trial& trial) {
  const Rearrangement expected = oracle_rearrange(problem);
  const int size = size_of(problem.dtype);
  Arranger arranger(random, problem.shape.size(), trial.placement);
  std::vector<TestTensor> inputs{{problem.dtype, problem.shape, arranger.next(1)}};
  for (int64_t i = 0; i < count_of(problem.shape); ++i) {
    const std::array bits{random(), random()};
    std::memcpy(inputs[0].element(i), bits.data(), size);
  }
  const std::vector<TestTensor> outputs{{problem.dtype, expected.shape, arranger.next(1)}};
  return run_everywhere(problem, trial, inputs, outputs, [&](std::vector<TestTensor>& results) {
    for (int64_t i = 0; i < count_of(expected.shape); ++i) {
      if (std::memcmp(results[0].element(i), inputs[0].element(expected.sources[i]), size) != 0) {
        FAIL() << "element " << i << " is not input element " << expected.sources[i];
      }
    }
  });
}

}  // namespace

Arranger::Arranger(Random& random, size_t rank, Placement placement)
    : random_(random), placement_(placement), order_(rank) {
  std::iota(order_.begin(), order_.end(), 0);
  if (placement != Placement::row_major) shuffle();
}

Arrangement Arranger::next(int64_t alignment) {
  if (placement_ == Placement::anyhow && one_in(random_, 2)) shuffle();
  return {order_, placement_ == Placement::anyhow && one_in(random_, 2),
          alignment * draw(random_, 0, 15)};
}

void Arranger::shuffle() {
  for (auto i = std::ssize(order_) - 1; i > 0; --i)
    std::swap(order_[i], order_[draw(random_, 0, i)]);
}

bool tests_cuda() {
#ifdef POOLKIT_TEST_NO_CUDA
  return false;
#else
  return !is_switched_on("POOLKIT_TEST_NO_CUDA");
#endif
}

std::set<std::string_view> run_everywhere(const Problem& problem, const Trial& trial,
                                          std::vector<TestTensor>& inputs,
                                          const std::vector<TestTensor>& outputs,
                                          const Verify& verify) {
  std::string arrangement;
  for (const TestTensor& input : inputs) arrangement += "in " + input.describe() + ", ";
  SCOPED_TRACE(arrangement + "out " + outputs[0].describe() + ", tiles of " +
               std::to_string(trial.tile_extent));
  const OpRow& row = row_of(problem.op);
  if (trial.only_cuda && row.has(kCpuOnly)) return {};
  if (trial.only_cuda) return run_cuda_kernels(problem, trial, inputs, outputs, verify);
  if (tests_cuda() && !trial.only_cpu && !row.has(kCpuOnly))
    run_cuda_kernels(problem, trial, inputs, outputs, verify);
  // With indices there is no kernel to choose.
  const OpInput& last = row.inputs[inputs.size() - 1];
  const auto kernels = trial.only_chosen || (last.optional && last.role == InputRole::indices)
                           ? std::vector<std::string_view>(1)
                           : kernel_names(problem.op);
  std::set<std::string_view> ran;
  for (const std::string_view kernel : kernels) {
    const auto plan = Plan::Implementation::create(problem, {kernel, trial.tile_extent});
    EXPECT_TRUE(plan.ok()) << plan.status().message();
    if (!plan.ok()) break;
    for_each_target([&] {
      SCOPED_TRACE(kernel);
      const bool can = run_on_each_pool(*plan, inputs, outputs, verify);
      EXPECT_TRUE(can || kernel != kernels.back()) << "the last kernel must do every problem";
      if (can && count_of(plan->forward_shape()) > 0 && count_of(problem.shape) > 0)
        ran.insert(kernel);
    });
  }
  return ran;
}

Trial random_trial(Random& random) {
  return {pick(random, {Data::smooth, Data::ties, Data::hostile, Data::hostile, Data::lowest}),
          pick(random, {Placement::row_major, Placement::row_major, Placement::permuted,
                        Placement::anyhow}),
          pick<int64_t>(random, {0, 0, 0, 2, 3, 5, 9, 17})};
}

std::string random_layout(Random& random) {
  if (!one_in(random, 3))
    return pick(random, {"NCHW", "NHWC", "NCHW", "NHWC", "NCW", "NWC", "NCDHW", "NDHWC"});
  std::string layout = pick(random, {"W", "l", "HW", "hw", "DHW"});
  if (one_in(random, 2)) layout += 'N';
  if (!one_in(random, 3)) layout += 'C';
  for (auto i = std::ssize(layout) - 1; i > 0; --i)
    std::swap(layout[i], layout[draw(random, 0, i)]);
  return layout;
}

DType random_floating_type(Random& random) {
  return pick(random,
              {DType::float32, DType::float32, DType::float64, DType::float16, DType::bfloat16});
}

DType random_integer_type(Random& random, bool or_bool) {
  if (one_in(random, 3)) return pick(random, {DType::uint8, DType::int8});
  const auto first = static_cast<int>(or_bool ? DType::boolean : DType::int8);
  return static_cast<DType>(draw(random, first, static_cast<int>(DType::uint64)));
}

Problem problem_of(std::string_view text) {
  auto problem = parse_problem(text);
  EXPECT_TRUE(problem.ok()) << problem.status().message();
  return std::move(problem).value();
}

void expect_refusal(const Problem& problem, const std::string& message, StatusCode code) {
  const Status status = Plan::create(problem).status();
  EXPECT_EQ(status.message(), std::string(name_of(problem.op)) + ": " + message);
  EXPECT_EQ(status.code(), code) << message;
}

double largest_finite(DType dtype) {
  if (is_half(dtype)) return decode_half(dtype, infinity_bits(dtype) - 1);
  return dtype == DType::float32 ? std::numeric_limits<float>::max()
                                 : std::numeric_limits<double>::max();
}

Values random_values(Random& random, DType dtype, int64_t count, Data data) {
  if (!is_floating(dtype)) return random_integers(random, dtype, count, data);
  const double huge = dtype == DType::float16 ? 6e4 : 1e30;
  const auto rarity = pick<int64_t>(random, {8, 60, 1000});
  Values values(count);
  for (double& value : values) {
    value = data == Data::smooth ? static_cast<double>(draw(random, -1'000'000, 1'000'000)) / 65537
                                 : static_cast<double>(draw(random, -3, 2));
    if (data == Data::hostile && one_in(random, rarity)) {
      value = pick(random, {std::nan(""), -std::nan(""), kInfinity, -kInfinity, -0.0, huge, -huge});
    }
    if (data == Data::lowest && !one_in(random, rarity)) value = -kInfinity;
    if (data == Data::vast) value = vast_value(random, dtype, rarity);
    value = round_to(dtype, value);
  }
  return values;
}

::testing::AssertionResult matches(DType dtype, const Values& actual, const Expected& expected) {
  if (actual.size() != expected.values.size()) return ::testing::AssertionFailure() << "wrong size";
  const double tolerance = dtype == DType::float64 ? 1e-13 : 1e-5;
  for (size_t i = 0; i < actual.size(); ++i) {
    const double exact = expected.values[i];
    if (actual[i] == exact || (std::isnan(exact) && std::isnan(actual[i]))) continue;
    const double slack = tolerance * expected.magnitudes[i];
    if (std::isfinite(exact) && round_to(dtype, exact - slack) <= actual[i] &&
        actual[i] <= round_to(dtype, exact + slack)) {
      continue;
    }
    return ::testing::AssertionFailure()
           << "element " << i << " is " << actual[i] << ", not " << exact;
  }
  return ::testing::AssertionSuccess();
}

void for_each_target(const std::function<void()>& body) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    SCOPED_TRACE(hwy::TargetName(target));
    EXPECT_EQ(cpu_target(), hwy::TargetName(target));
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

std::set<std::string_view> check_against_oracle(const Problem& problem, Random& random,
                                                const Trial& trial) {
  SCOPED_TRACE(to_string(problem));
  return is_rearrangement(problem.op) ? check_rearrangement(problem, random, trial)
                                      : check_pool(problem, random, trial);
}

int scaled(int rounds) {
  const char* scale = std::getenv("POOLKIT_TEST_SCALE");
  return scale == nullptr ? rounds
                          : std::max(1, static_cast<int>(rounds * std::strtod(scale, nullptr)));
}

bool is_sampled(Random& random) {
  const int percent = scaled(100);
  return percent >= 100 || draw(random, 1, 100) <= percent;
}

}  // namespace poolkit::testing
