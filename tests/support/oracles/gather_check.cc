#include <algorithm>

#include "support/bits.h"
#include "support/oracles/select_check.h"
#include "support/same_on_cuda.h"

namespace poolkit::testing {

void check_gather(const Problem& problem, Random& random, const Trial& trial) {
  SCOPED_TRACE(to_string(problem));
  const Shape& shape = problem.shape;
  const int64_t axis =
      (std::get<GatherOptions>(problem.options).axis + std::ssize(shape)) % std::ssize(shape);
  const Shape before(shape.begin(), shape.begin() + axis);
  const Shape after(shape.begin() + axis + 1, shape.end());
  Shape result = before;
  for (const Shape& part : {problem.other_shape, after}) {
    result.insert(result.end(), part.begin(), part.end());
  }
  const auto arrange = [&](const Shape& of, int64_t alignment) {
    return Arranger(random, of.size(), trial.placement).next(alignment);
  };

  const bool out_of_range = shape[axis] == 0 || one_in(random, 4);
  Values indices(count_of(problem.other_shape));
  for (double& index : indices) {
    index = static_cast<double>(shape[axis] == 0 || (out_of_range && one_in(random, 5))
                                    ? pick<int64_t>(random, {-1, shape[axis], INT32_MIN, INT32_MAX})
                                    : draw(random, 0, shape[axis] - 1));
  }
  std::vector<int64_t> sources;
  for (int64_t outer = 0; outer < count_of(before); ++outer) {
    for (const double value : indices) {
      const auto index = static_cast<int64_t>(value);
      for (int64_t inner = 0, run = count_of(after); inner < run; ++inner) {
        const bool is_out_of_range = index < 0 || index >= shape[axis];
        sources.push_back(is_out_of_range ? -1 : (outer * shape[axis] + index) * run + inner);
      }
    }
  }

  std::vector<TestTensor> inputs{random_bits(random, problem.dtype, shape, arrange(shape, 1))};
  inputs.emplace_back(pick(random, {DType::int32, DType::int64}), problem.other_shape, indices,
                      arrange(problem.other_shape, 8));
  std::vector<TestTensor> outputs{{problem.dtype, result, arrange(result, 1)}};
  const Verify verify = [&](auto& results) {
    EXPECT_TRUE(holds_elements(results[0], inputs[0], sources));
  };
  if (!out_of_range) {
    run_everywhere(problem, trial, inputs, outputs, verify);
    return;
  }
  if (tests_cuda()) run_cuda_kernels(problem, trial, inputs, outputs, verify, {.check = false});
  const Plan plan = Plan::create(problem).value();
  EXPECT_TRUE(plan.run({inputs[0], inputs[1]}, {outputs[0].view()}, {.check = false}).ok());
  verify(outputs);
  EXPECT_TRUE(outputs[0].gaps_are_untouched());
  EXPECT_EQ(message_everywhere(plan, inputs, outputs) == "ok",
            std::count(sources.begin(), sources.end(), -1) == 0);
}

}  // namespace poolkit::testing
