#include "ops/implementation.h"
#include "support/on_cuda.h"
#include "support/oracles/select_check.h"

namespace poolkit::testing {

std::set<std::string_view> check_where(const Shape& shape, int64_t rarity, Random& random,
                                       const Trial& trial) {
  const Problem problem{Op::where, shape, DType::boolean, NoOptions()};
  SCOPED_TRACE(to_string(problem));
  std::vector<TestTensor> inputs{
      {DType::boolean, shape, Arranger(random, shape.size(), trial.placement).next(1)}};
  Values expected;
  Shape result{0, std::ssize(shape)};
  Shape at(shape.size());
  for (int64_t i = 0; i < count_of(shape); ++i, advance(at, shape)) {
    const bool is_true = one_in(random, rarity);
    *inputs[0].element(i) = static_cast<std::byte>(is_true ? draw(random, 1, 255) : 0);
    if (!is_true) continue;
    expected.insert(expected.end(), at.begin(), at.end());
    ++result[0];
  }
  const ConstTensorView condition = inputs[0];
  const auto plan = Plan::Implementation::create(problem, {{}, trial.tile_extent});
  for_each_target(
      [&] { EXPECT_EQ(plan->describe_outputs({&condition, 1})->front().shape, result); });
  if (tests_cuda()) {
    const DeviceCopy copy(inputs[0], true);
    const ConstTensorView there = copy;
    EXPECT_EQ(plan->describe_outputs({&there, 1})->front().shape, result);
  }
  return run_everywhere(problem, trial, inputs,
                        {{DType::int64, result, Arranger(random, 2, trial.placement).next(8)}},
                        [&](auto& outputs) { EXPECT_EQ(outputs[0].values(), expected); });
}

}  // namespace poolkit::testing
