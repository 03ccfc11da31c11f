// What an operation's gradient rule uses to read its node and to add nodes.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>

#include "graph/base/store.h"

namespace poolkit::graph {

class Backward {
 public:
  /// What all nodes of one call of `gradients` share.
  struct Tape {
    using Key = std::pair<int64_t, int>;

    static Key key_of(Edge edge) { return {edge.node->id, edge.output}; }

    /// Adds to the gradient of `edge`.
    Status accumulate(Edge edge, const Input& gradient);
    /// The gradient of `edge` so far, or zeros if nothing has been added to it.
    Input total(Edge edge) const;

    StorePtr store;
    /// The floating-point values that depend on one of the `xs`.
    std::set<Key> varying{};
    std::map<Key, Value> sums{};
  };

  Backward(Tape& tape, const Node& node) : tape_(tape), node_(node) {}

  const Node& node() const { return node_; }
  Value value(Edge edge) const { return Access::value(tape_.store, edge); }
  Value input(int index) const { return value(node_.inputs[index]); }
  Value output(int index) const { return value({&node_, index}); }
  /// The gradient of an output.
  Input seed(int output = 0) const { return tape_.total({&node_, output}); }

  /// Whether the input depends on one of the `xs`, and its gradient can be non-zero.
  bool wants(int input) const;
  /// Adds `gradient` to that of the input, if it is wanted. An error in `gradient` is returned.
  Status give(int input, const Input& gradient);

  /// A constant of rank 0.
  Input zero(DType dtype) const;
  /// Adds a node, named after this one.
  Input add(OperationPtr operation, const std::vector<Input>& inputs) const;
  Result<std::vector<Value>> add_all(OperationPtr operation,
                                     const std::vector<Input>& inputs) const;
  /// `add`, with the run-time arguments of `model`, or of this node if that is null.
  Input add_with_arguments(OperationPtr operation, const std::vector<Input>& inputs,
                           const Node* model = nullptr) const;

 private:
  Tape& tape_;
  const Node& node_;
};

}  // namespace poolkit::graph
