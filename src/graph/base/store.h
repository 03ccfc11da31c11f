// The nodes and names behind a `Graph`, and the one way to add a node.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/errors.h"
#include "graph/base/node.h"

namespace poolkit::graph {

/// A node never moves or changes, so reading one needs no lock.
class Store {
 public:
  /// Names the node, infers its types and adds it, unless `status` is an error. Any error carries
  /// the name that the node would have had.
  Result<const Node*> add(Node node, const NodeOptions& options, Status status);
  Status add_output(Edge edge, std::string_view name);

  std::optional<Edge> find(std::string_view name) const;
  std::vector<Edge> placeholders() const;
  std::vector<std::pair<std::string, Edge>> outputs() const;

 private:
  // The caller of these two holds the lock.
  std::optional<Edge> look_up(std::string_view name) const;
  std::string fresh_name(const std::string& stem);

  std::deque<Node> nodes_;
  std::map<std::string, Edge, std::less<>> names_;
  std::map<std::string, int64_t, std::less<>> last_numbers_;
  std::vector<std::pair<std::string, Edge>> outputs_;
};

using StorePtr = std::shared_ptr<Store>;

/// The library's access to the private members of the public classes.
struct Access {
  static Value value(StorePtr store, Edge edge) {
    return {std::move(store), edge.node, edge.output};
  }
  static Edge edge(const Value& value) { return {value.node_, value.output_}; }
  static const StorePtr& store(const Value& value) { return value.store_; }
  static const StorePtr& store(const Graph& graph) { return graph.store_; }
  static Graph graph(StorePtr store) { return Graph(std::move(store)); }
  static bool has_allocated(const NodeCall& call, int index) { return call.has_allocated(index); }
};

/// `guarded` for a function that takes `Input`s. An error in one of them keeps the name of its own
/// op.
template <class Body>
auto guarded_with_inputs(std::string_view op, const Body& body) -> decltype(body()) {
  auto result = guarded({}, body);
  if (result.ok() || !result.status().op().empty()) return result;
  return std::move(result).status().in_op(op);
}

/// The input's edge. It returns an error that the input holds, and refuses a value of another
/// graph.
Result<Edge> edge_in(const StorePtr& store, std::string_view argument, const Input& input);

/// If `store` is null, the node joins the graph of its first input.
Result<std::vector<Value>> add_node(OperationPtr operation, const std::vector<Input>& inputs,
                                    const NodeOptions& options, StorePtr store = nullptr);
/// The same, for its first output.
Result<Value> add_value(OperationPtr operation, const std::vector<Input>& inputs,
                        const NodeOptions& options, StorePtr store = nullptr);

}  // namespace poolkit::graph
