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

#include "ops/implementation.h"
#include "poolkit/executor.h"
#include "poolkit/info.h"

namespace poolkit::testing {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Runs one plan on 1, 2 and 5 threads. Returns false if its kernel cannot do the problem.
bool run_on_each_pool(const Plan& plan, const std::vector<ConstTensorView>& inputs,
                      const std::vector<TestTensor>& blank_outputs, const Verify& verify) {
  static std::array pools{ThreadPool(1), ThreadPool(2), ThreadPool(5)};
  std::vector<TestTensor> first;
  for (ThreadPool& pool : pools) {
    std::vector<TestTensor> outputs = blank_outputs;
    const std::vector<TensorView> views(outputs.begin(), outputs.end());
    const Status status = plan.run(inputs, views, {&pool});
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

bool indices_are_possible(Problem problem) {
  problem.op = Op::max_pool;
  std::get<PoolOptions>(problem.options).return_indices = true;
  return Plan::create(problem).ok();
}

std::set<std::string_view> check_pool(const Problem& problem, Random& random, const Trial& trial) {
  const DType dtype = problem.dtype;
  const Shape forward = oracle_forward_shape(problem);
  const Shape second_shape = problem.op == Op::max_pool_grad_grad ? problem.shape : forward;
  const Values x = random_values(random, dtype, count_of(problem.shape), trial.data);
  const Values second = random_values(random, dtype, count_of(second_shape),
                                      one_in(random, 4) ? Data::hostile : Data::smooth);
  const Expected expected = oracle_pool(problem, x, second);

  Arranger arranger(random, problem.shape.size(), trial.placement);
  const auto arrange = [&](DType type) { return arranger.next(size_of(type)); };
  std::vector<TestTensor> inputs;
  if (problem.op != Op::avg_pool_grad) inputs.emplace_back(dtype, problem.shape, x, arrange(dtype));
  if (problem.op != Op::max_pool && problem.op != Op::avg_pool) {
    inputs.emplace_back(dtype, second_shape, second, arrange(dtype));
  }
  std::vector<TestTensor> outputs{{dtype, expected.shape, arrange(dtype)}};
  if (std::get<PoolOptions>(problem.options).return_indices) {
    outputs.emplace_back(DType::int64, forward, arrange(DType::int64));
  }
  const Verify verify = [&](std::vector<TestTensor>& results) {
    EXPECT_TRUE(matches(dtype, results[0].values(), expected));
    if (results.size() == 2) {
      EXPECT_TRUE(matches(DType::float64, results[1].values(),
                          {forward, expected.indices, expected.magnitudes, {}}))
          << "in the indices";
    }
  };
  auto ran = run_everywhere(problem, trial, inputs, outputs, verify);

  if (problem.op == Op::max_pool_grad && indices_are_possible(problem)) {
    SCOPED_TRACE("from indices");
    Problem pool = problem;
    pool.op = Op::max_pool;
    const DType type = pick(random, {DType::int32, DType::int64});
    inputs.emplace_back(type, forward, oracle_pool(pool, x, {}).indices, arrange(type));
    run_everywhere(problem, trial, inputs, outputs, verify);
  }
  return ran;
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

std::set<std::string_view> run_everywhere(const Problem& problem, const Trial& trial,
                                          std::vector<TestTensor>& inputs,
                                          const std::vector<TestTensor>& outputs,
                                          const Verify& verify) {
  std::string arrangement;
  for (const TestTensor& input : inputs) arrangement += "in " + input.describe() + ", ";
  SCOPED_TRACE(arrangement + "out " + outputs[0].describe() + ", tiles of " +
               std::to_string(trial.tile_extent));
  const std::vector<ConstTensorView> views(inputs.begin(), inputs.end());
  // With indices there is no kernel to choose.
  const auto kernels = inputs.size() > Plan::create(problem)->inputs().size()
                           ? std::vector<std::string_view>(1)
                           : kernel_names(problem.op);
  std::set<std::string_view> ran;
  for (const std::string_view kernel : kernels) {
    const auto plan = Plan::Implementation::create(problem, {kernel, trial.tile_extent});
    EXPECT_TRUE(plan.ok()) << plan.status().message();
    if (!plan.ok()) break;
    for_each_target([&] {
      SCOPED_TRACE(kernel);
      const bool can = run_on_each_pool(*plan, views, outputs, verify);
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

Problem problem_of(std::string_view text) {
  auto problem = parse_problem(text);
  EXPECT_TRUE(problem.ok()) << problem.status().message();
  return std::move(problem).value();
}

Values random_values(Random& random, DType dtype, int64_t count, Data data) {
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

}  // namespace poolkit::testing
