#include "graph/compiler/ir.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "core/errors.h"
#include "graph/base/sources.h"
#include "graph/compiler/fold.h"

namespace poolkit::graph {
namespace {

// Equal for two nodes that must give the same values.
std::string identity_of(const Node& node) {
  std::string text = std::string(node.operation->kind()) + " " + node.operation->settings();
  for (const TensorType& output : node.outputs) text += " " + type_text(output);
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const Edge& input = node.inputs[i];
    text += node.needs(i)
                ? " #" + std::to_string(input.node->id) + ":" + std::to_string(input.output)
                : " " + type_text(input.type());
  }
  for (const std::string& argument : node.arguments) text += " " + argument;
  return text;
}

class Specializer {
 public:
  Specializer(const Request& request, Ir& ir)
      : request_(request), ir_(ir), folder_(request.device, request.executor) {}

  Status run() {
    for (int position = 0; position < std::ssize(request_.feeds); ++position) {
      const Node& node = *request_.feeds[position].placeholder;
      POOLKIT_RETURN_IF_ERROR(name_node_in(add_feed(position), node.name, *node.operation));
    }
    for (const Node* node : needed_by(request_.fetches)) {
      if (copies_.contains(node)) continue;
      POOLKIT_RETURN_IF_ERROR(name_node_in(add_copy(*node), node->name, *node->operation));
    }
    for (const Edge& fetch : request_.fetches) {
      ir_.results.push_back(copies_[fetch.node][fetch.output]);
    }
    return request_.needs_all_feeds ? check_all_fed() : Status();
  }

 private:
  // This is checked last: once a shape is known, a placeholder that only gave it needs no feed.
  Status check_all_fed() const {
    for (const Node* node : ir_.live()) {
      if (!is_placeholder(*node->operation) || ir_.feeds.contains(node->id)) continue;
      return name_node_in(invalid({"feed"}, "of " + type_text(node->outputs[0]) + " is missing"),
                          node->name, *node->operation);
    }
    return {};
  }

  Status add_feed(int position) {
    const auto& [placeholder, type] = request_.feeds[position];
    if (!is_placeholder(*placeholder->operation)) return invalid({"feed"}, "needs a placeholder");
    if (copies_.contains(placeholder)) return invalid({"feed"}, "was given twice");
    Node copy = *placeholder;
    POOLKIT_RETURN_IF_ERROR(check_type("feed", type));
    POOLKIT_RETURN_IF_ERROR(refine("feed", copy.outputs[0], type));
    const Node& added = ir_.add(std::move(copy));
    ir_.feeds[added.id] = position;
    copies_[placeholder].push_back({&added});
    return {};
  }

  Status add_copy(const Node& node) {
    Node copy = node;
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      if (node.needs(i)) copy.inputs[i] = copies_[node.inputs[i].node][node.inputs[i].output];
    }
    POOLKIT_RETURN_IF_ERROR(infer_node(copy));

    std::vector<Edge>& edges = copies_[&node];
    if (request_.rewrite) {
      for (Node& constant : folder_.fold(copy)) edges.push_back({&add(std::move(constant))});
      if (!edges.empty()) {
        ir_.rewrites.push_back("fold: " + node.name + " is a constant");
        return {};
      }
    }
    const Node& added = add(std::move(copy));
    if (added.name != node.name)
      ir_.rewrites.push_back("merge: " + node.name + " is " + added.name);
    for (int output = 0; output < std::ssize(node.outputs); ++output)
      edges.push_back({&added, output});
    return {};
  }

  // Common subexpression elimination: returns an earlier node that computes the same, if there is
  // one.
  const Node& add(Node node) {
    if (!request_.rewrite || node.operation->is_unique()) return ir_.add(std::move(node));
    const Node*& first = by_identity_[identity_of(node)];
    if (first == nullptr) first = &ir_.add(std::move(node));
    return *first;
  }

  const Request& request_;
  Ir& ir_;
  ConstantFolder folder_;
  // For each node of the graph, its outputs in the IR.
  std::unordered_map<const Node*, std::vector<Edge>> copies_;
  std::unordered_map<std::string, const Node*> by_identity_;
};

}  // namespace

std::vector<int64_t> Ir::use_counts() const {
  std::vector<int64_t> counts(nodes.size());
  for (const Edge& result : results) ++counts[result.node->id];
  for (const Node* node : live()) {
    for (int i = 0; i < std::ssize(node->inputs); ++i) {
      if (node->needs(i)) ++counts[node->inputs[i].node->id];
    }
  }
  return counts;
}

Status specialize(const Request& request, Ir& ir) { return Specializer(request, ir).run(); }

}  // namespace poolkit::graph
