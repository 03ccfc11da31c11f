// One node's part in `gradients`.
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
    /// The sum so far, or else zeros.
    Input total(Edge edge) const;

    StorePtr store;
    /// The floating values that depend on some x.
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

  bool wants(int input) const;
  /// Passes on an error. It ignores a gradient that is not wanted.
  Status give(int input, const Input& gradient);

  /// A constant of rank 0.
  Input zero(DType dtype) const;
  /// Adds a node, named after this one.
  Input add(OperationPtr operation, const std::vector<Input>& inputs) const;
  Result<std::vector<Value>> add_all(OperationPtr operation,
                                     const std::vector<Input>& inputs) const;
  /// The same, with the arguments of this node, or of `model`.
  Input add_alike(OperationPtr operation, const std::vector<Input>& inputs,
                  const Node* model = nullptr) const;

 private:
  Tape& tape_;
  const Node& node_;
};

}  // namespace poolkit::graph
