#include "xla/run.h"

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "ops/op_table.h"
#include "poolkit/plan.h"

namespace poolkit::xla {
namespace {

constexpr size_t kMaxPlans = 1024;

// Whether the call leaves out an x of which only the shape is read, so that XLA need not keep it.
bool lacks_x(const Problem& problem, const Call& call) {
  const OpRow& row = row_of(problem.op);
  return call.inputs.size() < row.inputs.required() &&
         row.reads_only_shape_of_x(problem.options, call.inputs.size() + 1);
}

// A box op ends with the boxes and their indices.
const Shape& second_last_shape(const Call& call) {
  return call.inputs[std::max<size_t>(call.inputs.size(), 2) - 2].first.shape;
}

Result<Plan> make_plan(const Call& call) {
  Result<Problem> problem = parse_problem(call.problem);
  if (!problem.ok()) return std::move(problem).status();
  const OpRow& row = row_of(problem->op);
  // Where the forward op's input is not an operand, the result has its shape.
  const bool from_result = row.has(kTakesInputShape) || lacks_x(*problem, call);
  problem->shape = (from_result ? call.outputs : call.inputs)[0].first.shape;
  if (row.computes.family == OpFamily::boxes) problem->other_shape = second_last_shape(call);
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
  std::vector<ConstTensorView> inputs;
  std::vector<TensorView> outputs;
  for (int64_t number = 0; number < call.outputs[0].count; ++number) {
    inputs.clear();
    outputs.clear();
    if (lacks_x(problem, call)) inputs.push_back({.shape = problem.shape});
    for (const Slices& slices : call.inputs) inputs.push_back(slices[number]);
    for (const Slices& slices : call.outputs) outputs.push_back(slices[number]);
    if (Status status = plan->run(inputs, outputs, options); !status.ok()) return status;
  }
  return {};
}

}  // namespace poolkit::xla
