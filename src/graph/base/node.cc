#include "graph/base/node.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "core/errors.h"
#include "core/shape.h"
#include "graph/base/sources.h"

namespace poolkit::graph {

Status unknown_argument(std::string_view name) {
  return invalid({"arguments"}, "must name lists among the options but name " + quoted_text(name));
}

Result<OperationPtr> Operation::with_argument(std::string_view name,
                                              const PerAxis& /*values*/) const {
  return unknown_argument(name);
}

Status Operation::gradient(Backward& /*backward*/) const {
  return unsupported({"gradient"}, "is not defined for this op");
}

Types Node::operand_types() const {
  Types types;
  types.reserve(inputs.size());
  for (int i = 0; i < operand_count(); ++i) types.push_back(inputs[i].type());
  return types;
}

bool Node::needs(int input) const {
  return input >= operand_count() || !operation->reads_only_shape(input) ||
         !is_known(inputs[input].type().shape);
}

Status check_argument(std::string_view name, const TensorType& type) {
  if ((type.dtype == DType::int32 || type.dtype == DType::int64) &&
      (type.shape.empty() || (type.shape.size() == 1 && type.shape[0] <= kMaxRank))) {
    return {};
  }
  return invalid({std::string(name)}, "must be an int32 or int64, or a list of up to " +
                                          std::to_string(kMaxRank) + ", but is " + type_text(type));
}

Result<PerAxis> read_argument(const ConstTensorView& tensor, void* stream) {
  PerAxis values(element_count(tensor.shape));
  std::array<int32_t, kMaxRank> narrow{};
  const bool is_narrow = tensor.dtype == DType::int32;
  POOLKIT_RETURN_IF_ERROR(copy_bytes(is_narrow ? static_cast<void*>(narrow.data()) : values.data(),
                                     Device::cpu(), tensor.data, tensor.device,
                                     values.size() * size_of(tensor.dtype), stream));
  if (is_narrow) std::copy_n(narrow.begin(), values.size(), values.begin());
  return values;
}

Status infer_node(Node& node) {
  const int operands = node.operand_count();
  for (int i = 0; i < std::ssize(node.arguments);) {
    const Edge value = node.inputs[operands + i];
    POOLKIT_RETURN_IF_ERROR(check_argument(node.arguments[i], value.type()));
    const auto constant = constant_of(*value.node->operation);
    if (!constant) {
      ++i;
      continue;
    }
    const auto values = read_argument(*constant, nullptr);
    if (!values.ok()) return values.status();
    auto resolved = node.operation->with_argument(node.arguments[i], *values);
    if (!resolved.ok()) return std::move(resolved).status();
    node.operation = std::move(resolved).value();
    node.inputs.erase(node.inputs.begin() + operands + i);
    node.arguments.erase(node.arguments.begin() + i);
  }

  PendingArguments pending;
  for (int i = 0; i < std::ssize(node.arguments); ++i) {
    const Shape& shape = node.inputs[operands + i].type().shape;
    pending.push_back({node.arguments[i], shape.empty() ? 1 : shape[0]});
    POOLKIT_RETURN_IF_ERROR(
        node.operation->with_argument(node.arguments[i], pending.back().stand_in(1)).status());
  }
  return infer_into(node.outputs, *node.operation, node.operand_types(), pending);
}

Status infer_into(Types& outputs, const Operation& operation, const Types& inputs,
                  const PendingArguments& pending) {
  auto inferred = operation.infer(inputs, pending);
  if (!inferred.ok()) return std::move(inferred).status();
  if (outputs.empty()) outputs = *inferred;
  if (inferred->empty() || inferred->size() != outputs.size()) {
    return invalid(
        {"output count", {}, std::ssize(*inferred)},
        outputs.empty() ? "must be positive" : "must stay " + std::to_string(outputs.size()));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    POOLKIT_RETURN_IF_ERROR(refine("output", outputs[i], (*inferred)[i]));
    POOLKIT_RETURN_IF_ERROR(check_type("output shape", outputs[i]));
  }
  return {};
}

Status name_node_in(Status status, std::string_view node, const Operation& operation) {
  if (status.ok() || !status.node().empty()) return status;
  return std::move(status).in_op(operation.kind()).in_node(node);
}

std::vector<const Node*> needed_by(std::span<const Edge> roots) {
  struct Visit {
    const Node* node;
    int next_input;
  };
  std::vector<const Node*> order;
  std::unordered_set<const Node*> seen;
  std::vector<Visit> path;
  const auto enter = [&](const Edge& edge) {
    if (seen.insert(edge.node).second) path.push_back({edge.node, 0});
  };
  for (const Edge& root : roots) {
    enter(root);
    while (!path.empty()) {
      const Node& node = *path.back().node;
      const int input = path.back().next_input++;
      if (input == std::ssize(node.inputs)) {
        order.push_back(&node);
        path.pop_back();
      } else if (node.needs(input)) {
        enter(node.inputs[input]);
      }
    }
  }
  return order;
}

}  // namespace poolkit::graph
