#include "graph/compiler/fold.h"

#include <algorithm>
#include <functional>

#include "core/errors.h"
#include "graph/base/copies.h"
#include "graph/base/node_call.h"
#include "graph/base/sources.h"

namespace poolkit::graph {
namespace {

// Each cached program keeps its own folded values.
constexpr int64_t kMaxFoldedBytes = 1 << 20;
// Every folded value lives until compiling ends. Once they exceed the budget, only tiny values such
// as shapes are folded.
constexpr int64_t kBudgetBytes = 16 << 20;
constexpr int64_t kAlwaysFoldedBytes = 256;

Status compute(const Node& node, HostCall& call) {
  const auto kernel = node.operation->plan(node.operand_types(), node.outputs, Device::cpu());
  if (!kernel.ok()) return kernel.status();
  if (!kernel->is_view()) return kernel->run(call);
  const auto target = call.output();
  if (!target.ok()) return target.status();
  return copy_to_dense(call.inputs()[0], target->data, Device::cpu(), call.options());
}

}  // namespace

bool ConstantFolder::is_large(const TensorType& type) const {
  const int64_t largest = spent_bytes_ < kBudgetBytes ? kMaxFoldedBytes : kAlwaysFoldedBytes;
  return is_known(type.shape) && bytes_of(type) > largest;
}

std::vector<Node> ConstantFolder::fold(const Node& node) {
  const Operation& operation = *node.operation;
  if (node.inputs.empty() || !node.arguments.empty() || operation.is_unique() ||
      (operation.rounds() && !device_.is_cpu()) ||
      std::ranges::any_of(node.outputs, std::bind_front(&ConstantFolder::is_large, this))) {
    return {};
  }
  std::vector<ConstTensorView> inputs;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const TensorType& type = node.inputs[i].type();
    inputs.push_back({nullptr, type.dtype, type.shape});
    if (!node.needs(i)) continue;
    const auto constant = constant_of(*node.inputs[i].node->operation);
    if (!constant || is_large(type)) return {};
    inputs.back().data = constant->data();
  }
  HostCall call(inputs, node.outputs, executor_);
  if (!compute(node, call).ok()) return {};

  std::vector<Node> constants;
  for (int i = 0; i < std::ssize(node.outputs); ++i) {
    const TensorType type{call.tensor(i).dtype(), call.tensor(i).shape()};
    if (is_large(type)) return {};
    constants.push_back({.name = i == 0 ? node.name : node.name + ":" + std::to_string(i),
                         .operation = make_constant(std::move(call.tensor(i))),
                         .outputs = {type}});
  }
  for (const Node& constant : constants) spent_bytes_ += bytes_of(constant.outputs[0]);
  return constants;
}

}  // namespace poolkit::graph
