#include "graph/fold.h"

#include <algorithm>

#include "core/errors.h"
#include "graph/copies.h"
#include "graph/host_call.h"
#include "graph/sources.h"

namespace poolkit::graph {
namespace {

// Each cached program keeps its own folded values.
constexpr int64_t kLargestFoldedBytes = 1 << 20;

bool is_large(const TensorType& type) {
  return is_known(type.shape) && bytes_of(type) > kLargestFoldedBytes;
}

Status compute(const Node& node, HostCall& call) {
  const auto kernel = node.operation->plan(node.operand_types(), node.outputs, Device::cpu());
  if (!kernel.ok()) return kernel.status();
  if (!kernel->is_view()) return kernel->run(call);
  const auto target = call.output();
  if (!target.ok()) return target.status();
  return copy_plain(call.inputs()[0], target->data, Device::cpu(), call.options());
}

}  // namespace

std::vector<Node> fold(const Node& node, Device device) {
  const Operation& operation = *node.operation;
  if (node.inputs.empty() || !node.arguments.empty() || operation.is_unique() ||
      (operation.rounds() && !device.is_cpu()) || std::ranges::any_of(node.outputs, is_large)) {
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
  HostCall call(inputs, node.outputs, nullptr);
  if (!compute(node, call).ok()) return {};

  std::vector<Node> constants;
  for (int i = 0; i < std::ssize(node.outputs); ++i) {
    const TensorType type{call.tensor(i).dtype(), call.tensor(i).shape()};
    if (is_large(type)) return {};
    constants.push_back({.name = i == 0 ? node.name : node.name + ":" + std::to_string(i),
                         .operation = make_constant(std::move(call.tensor(i))),
                         .outputs = {type}});
  }
  return constants;
}

}  // namespace poolkit::graph
