// The compiler's intermediate representation (IR): an editable copy of the nodes that the fetches
// need.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "graph/base/node.h"

namespace poolkit::graph {

/// An input of which a node reads only the known shape may still point into the user's graph.
struct Ir {
  Ir() = default;
  Ir(const Ir&) = delete;
  Ir& operator=(const Ir&) = delete;

  Node& add(Node node) {
    node.id = std::ssize(nodes);
    return nodes.emplace_back(std::move(node));
  }
  Node& edit(const Node& node) { return nodes[node.id]; }

  /// The nodes that the results need, in topological order. Those that a pass has replaced stay in
  /// `nodes` but are not listed.
  std::vector<const Node*> live() const { return needed_by(results); }
  /// By a node's id, how often live nodes and the results read any of its outputs.
  std::vector<int64_t> use_counts() const;

  std::deque<Node> nodes;
  std::vector<Edge> results;
  /// By a placeholder's id, the position of its feed.
  std::map<int64_t, int> feeds;
  std::vector<std::string> rewrites;
};

struct FeedType {
  const Node* placeholder;
  TensorType type;
};

struct Request {
  std::span<const Edge> fetches;
  std::span<const FeedType> feeds;
  Device device;
  /// For folding. Null is the default one.
  Executor* executor;
  bool rewrite;
  /// If false, a placeholder without a feed is no error, and keeps its declared shape.
  bool needs_all_feeds;
};

/// Checks the feeds, and fills an empty IR with the nodes and the shapes that follow from them.
/// With `rewrite`, it folds and merges as it goes, since a folded value can determine later shapes.
Status specialize(const Request& request, Ir& ir);

}  // namespace poolkit::graph
