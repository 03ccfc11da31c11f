// Any problem, on every kernel, against the oracle.

#include "choices.h"
#include "support/any_problem.h"

namespace poolkit::testing {
namespace {

Problem choose_problem(Choices& choices) {
  Problem problem{.op = choices.op()};
  const int rank = choices.one_in(4) ? choices.below(kMaxRank + 2) : choices.pick({4, 4, 3, 2, 5});
  problem.shape = choices.list(rank);
  problem.dtype = choices.dtype();
  problem.options = choices.options(problem.op, rank);
  const std::string_view other = other_input_of(problem.op);
  if (other == "boxes" && !choices.one_in(32)) {
    problem.other_shape = {choices.integer(), 4};
  } else if (other == "b" && !choices.one_in(8)) {
    problem.other_shape.assign(problem.shape.begin() + choices.below(rank + 1),
                               problem.shape.end());
    for (int64_t& extent : problem.other_shape) extent = choices.one_in(3) ? 1 : extent;
  } else if (!other.empty()) {
    problem.other_shape = choices.list(choices.below(4));
  }
  return problem;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t count) {
  Choices choices({bytes, count});
  const Problem problem = choose_problem(choices);
  Random random(choices.below(256));
  Trial trial = random_trial(random);
  // The emulator takes most of the time.
  trial.only_cpu = !choices.one_in(8);
  trial.compact_indices = one_in(random, 2);
  check_any_problem(problem, random, trial);
  return 0;
}

}  // namespace poolkit::testing
