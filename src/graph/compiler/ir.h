// The compiler's own copy of what some fetches need, and the passes over it.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "graph/base/node.h"

namespace poolkit::graph {

/// An input that a node does not need may still point into the graph.
struct Ir {
  Ir() = default;
  Ir(const Ir&) = delete;
  Ir& operator=(const Ir&) = delete;

  Node& add(Node node) {
    node.id = std::ssize(nodes);
    return nodes.emplace_back(std::move(node));
  }
  Node& edit(const Node& node) { return nodes[node.id]; }

  /// Each after its inputs. Passes leave the nodes that they replace behind, and this skips them.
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
  /// If not, a placeholder without a feed keeps its own shape.
  bool needs_all_feeds;
};

/// Checks the feeds, and fills an empty draft with the shapes that follow from them. To rewrite, it
/// folds and merges as it goes, since a folded value can settle later shapes.
Status specialize(const Request& request, Ir& ir);

// Each in the file rewrite_<what>.cc. They keep every node's types, and cannot fail.
void rewrite_peaks(Ir& ir, Device device);
void rewrite_cascades(Ir& ir);
void rewrite_permutations(Ir& ir);

}  // namespace poolkit::graph
