// Nodes, as both a graph and the compiler's IR hold them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/base/operation.h"

namespace poolkit::graph {

struct Edge {
  const TensorType& type() const;

  bool operator==(const Edge&) const = default;

  const Node* node = nullptr;
  int output = 0;
};

struct Node {
  /// The number of inputs that are tensors of the operation, and not run-time arguments.
  int operand_count() const { return static_cast<int>(inputs.size() - arguments.size()); }
  Types operand_types() const;
  /// Whether the input must be computed. False if only its shape is read, and that is known.
  bool needs(int input) const;

  std::string name{};
  OperationPtr operation{};
  /// The values of `arguments` come last.
  std::vector<Edge> inputs{};
  /// The names of the options that take their values from inputs at run time.
  std::vector<std::string> arguments{};
  Types outputs{};
  /// Its position among the nodes of its graph or IR.
  int64_t id = 0;
};

inline const TensorType& Edge::type() const { return node->outputs[output]; }

/// Moves arguments that are constants into the operation's options, and infers the output types.
Status infer_node(Node& node);

/// Infers the operation's output types, checks them against `outputs`, and fills in the extents
/// that `outputs` lacked. If `outputs` is empty, it becomes the inferred types.
Status infer_into(Types& outputs, const Operation& operation, const Types& inputs,
                  const PendingArguments& pending = {});

/// Checks that a value can be an argument.
Status check_argument(std::string_view name, const TensorType& type);
/// The integers of a dense tensor that passed `check_argument`, on any device.
Result<PerAxis> read_argument(const ConstTensorView& tensor, void* stream);

/// Adds the names of the node and its op to an error that does not name a node yet.
Status name_node_in(Status status, std::string_view node, const Operation& operation);

/// The nodes that `roots` need, in topological order. It does not recurse, so any depth works.
std::vector<const Node*> needed_by(std::span<const Edge> roots);

}  // namespace poolkit::graph
