// Nodes, as both a graph and the compiler's draft hold them.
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
  /// How many inputs the operation itself sees.
  int operand_count() const { return static_cast<int>(inputs.size() - arguments.size()); }
  Types operand_types() const;
  /// False for an input of which only the shape matters, once that is known.
  bool needs(int input) const;

  std::string name{};
  OperationPtr operation{};
  /// The values of `arguments` come last.
  std::vector<Edge> inputs{};
  std::vector<std::string> arguments{};
  Types outputs{};
  /// Its position among the nodes of its graph or draft.
  int64_t id = 0;
};

inline const TensorType& Edge::type() const { return node->outputs[output]; }

/// Moves constant arguments into the operation, and infers the outputs.
Status settle(Node& node);

/// Checks what an operation infers, and makes `outputs` as exact. Those may be none so far.
Status infer_into(Types& outputs, const Operation& operation, const Types& inputs,
                  const Pendings& pending = {});

/// Checks that a value can be an argument.
Status check_argument(std::string_view name, const TensorType& type);
/// The integers in a dense tensor that passed, on any device.
Result<PerAxis> read_argument(const ConstTensorView& tensor, void* stream);

/// Names the node and its op, unless the error has such names.
Status blame(Status status, std::string_view node, const Operation& operation);

/// What `roots` need, each node once and after its inputs. It does not recurse, so any depth works.
std::vector<const Node*> needed_by(std::span<const Edge> roots);

}  // namespace poolkit::graph
