#include "xla/run.h"

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "poolkit/plan.h"

namespace poolkit::xla {
namespace {

constexpr size_t kMaxPlans = 1024;

// The forward op's input is not among the operands of these, but their result has its shape.
bool gives_input_shape(Op op) {
  return op == Op::avg_pool_grad || op == Op::adaptive_avg_pool_grad ||
         op == Op::crop_and_resize_grad_image || op == Op::roi_align_grad;
}

// A box op ends with the boxes and their indices.
const Shape& second_last_shape(const Call& call) {
  return call.inputs[std::max<size_t>(call.inputs.size(), 2) - 2].first.shape;
}

Result<Plan> make_plan(const Call& call) {
  Result<Problem> problem = parse_problem(call.problem);
  if (!problem.ok()) return std::move(problem).status();
  problem->shape = (gives_input_shape(problem->op) ? call.outputs : call.inputs)[0].first.shape;
  if (other_input_of(problem->op) == "boxes") problem->other_shape = second_last_shape(call);
  return Plan::create(*problem);
}

Result<Plan> find_plan(const Call& call) {
  using Key = std::tuple<std::string, Shape, Shape, Shape>;
  static std::mutex mutex;
  // Never destroyed, since XLA's threads may still run while the process exits.
  static auto& plans = *new std::map<Key, Plan, std::less<>>;
  const auto key = std::tie(call.problem, call.inputs[0].first.shape, call.outputs[0].first.shape,
                            second_last_shape(call));
  const std::lock_guard lock(mutex);
  if (const auto found = plans.find(key); found != plans.end()) return found->second;
  Result<Plan> plan = make_plan(call);
  if (plans.size() == kMaxPlans) plans.clear();
  if (plan.ok()) plans.emplace(Key(key), *plan);
  return plan;
}

}  // namespace

Status run(const Call& call, const RunOptions& options) {
  const Result<Plan> plan = find_plan(call);
  if (!plan.ok()) return plan.status();
  const Problem& problem = plan->problem();
  // An average's gradient reads only the shape of x, so XLA need not keep x for it.
  const bool lacks_x = problem.op == Op::roi_align_grad && call.inputs.size() == 3;
  std::vector<ConstTensorView> inputs;
  std::vector<TensorView> outputs;
  for (int64_t number = 0; number < call.outputs[0].count; ++number) {
    inputs.clear();
    outputs.clear();
    if (lacks_x) inputs.push_back({.shape = problem.shape});
    for (const Slices& slices : call.inputs) inputs.push_back(slices[number]);
    for (const Slices& slices : call.outputs) outputs.push_back(slices[number]);
    if (Status status = plan->run(inputs, outputs, options); !status.ok()) return status;
  }
  return {};
}

}  // namespace poolkit::xla
