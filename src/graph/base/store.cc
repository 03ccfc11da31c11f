#include "graph/base/store.h"

#include <algorithm>
#include <charconv>

#include "core/fork.h"
#include "graph/base/sources.h"

namespace poolkit::graph {

std::optional<Edge> Store::look_up(std::string_view name) const {
  if (const auto found = names_.find(name); found != names_.end()) return found->second;
  const size_t colon = name.rfind(':');
  if (colon == std::string_view::npos) return {};
  const auto found = names_.find(name.substr(0, colon));
  if (found == names_.end() || found->first != found->second.node->name) return {};
  const Node* node = found->second.node;
  const char* end = name.data() + name.size();
  int output = 0;
  const bool is_number = std::from_chars(name.data() + colon + 1, end, output).ptr == end;
  if (!is_number || output < 1 || output >= std::ssize(node->outputs)) return {};
  return Edge{node, output};
}

std::string Store::fresh_name(const std::string& stem) {
  if (!look_up(stem)) return stem;
  for (int64_t& number = last_numbers_[stem];; ++number) {
    std::string name = stem + "_" + std::to_string(number + 1);
    if (!look_up(name)) return name;
  }
}

Result<const Node*> Store::add(Node node, const NodeOptions& options, Status status) {
  // A user's shape function must not run under the lock.
  if (status.ok()) status = infer_node(node);
  const std::string prefix = options.scope.empty() ? "" : options.scope + "/";

  const std::lock_guard lock(fork_safe_mutex(this));
  node.name = options.name.empty() ? fresh_name(prefix + std::string(node.operation->kind()))
                                   : prefix + options.name;
  for (size_t output = 0; status.ok() && output < node.outputs.size(); ++output) {
    if (look_up(output == 0 ? node.name : node.name + ":" + std::to_string(output))) {
      status = invalid({"name"}, "belongs to another value of the graph");
    }
  }
  if (!status.ok()) return name_node_in(std::move(status), node.name, *node.operation);
  node.id = std::ssize(nodes_);
  // The entry is made first, so that running out of memory leaves no node without a name.
  decltype(names_) entry{{node.name, {}}};
  entry.begin()->second.node = &nodes_.emplace_back(std::move(node));
  names_.merge(entry);
  return &nodes_.back();
}

Status Store::add_output(Edge edge, std::string_view name) {
  if (name.empty()) return invalid({"name"}, "is required");
  const std::lock_guard lock(fork_safe_mutex(this));
  const std::optional<Edge> owner = look_up(name);
  if (owner && *owner != edge) {
    return invalid({"name"}, quoted_text(name) + " belongs to another value of the graph");
  }
  const auto is_listed = [&](const auto& output) { return output.first == name; };
  if (owner && std::ranges::any_of(outputs_, is_listed)) return {};
  decltype(names_) entry{{std::string(name), edge}};
  outputs_.emplace_back(name, edge);
  names_.merge(entry);
  return {};
}

std::optional<Edge> Store::find(std::string_view name) const {
  const std::lock_guard lock(fork_safe_mutex(this));
  return look_up(name);
}

std::vector<Edge> Store::placeholders() const {
  const std::lock_guard lock(fork_safe_mutex(this));
  std::vector<Edge> edges;
  for (const Node& node : nodes_) {
    if (is_placeholder(*node.operation)) edges.push_back({&node});
  }
  return edges;
}

std::vector<std::pair<std::string, Edge>> Store::outputs() const {
  const std::lock_guard lock(fork_safe_mutex(this));
  return outputs_;
}

Result<Edge> edge_in(const StorePtr& store, std::string_view argument, const Input& input) {
  if (!input.ok()) {
    return input.status().ok() ? invalid({std::string(argument)}, "must be values")
                               : input.status();
  }
  if (Access::store(*input) == store) return Access::edge(*input);
  return invalid({std::string(argument)},
                 "must be of one graph, but " + quoted_text(input->name()) + " is of another");
}

Result<std::vector<Value>> add_node(OperationPtr operation, const std::vector<Input>& inputs,
                                    const NodeOptions& options, StorePtr store) {
  if (!store && inputs.empty()) return invalid({"inputs"}, "must not be empty");
  if (!store && inputs[0].ok()) store = Access::store(*inputs[0]);
  Node node{.operation = std::move(operation)};
  Status error;
  const auto connect = [&](const Input& input) -> Status {
    auto edge = edge_in(store, "inputs", input);
    if (!input.ok()) return std::move(edge).status();
    if (edge.ok()) {
      node.inputs.push_back(*edge);
    } else {
      error = std::move(edge).status();
    }
    return {};
  };
  for (const Input& input : inputs) POOLKIT_RETURN_IF_ERROR(connect(input));
  for (const auto& [name, input] : options.arguments) {
    if (std::ranges::count(node.arguments, name) > 0) {
      error = invalid({"arguments"}, "name " + quoted_text(name) + " twice");
    }
    POOLKIT_RETURN_IF_ERROR(connect(input));
    node.arguments.push_back(name);
  }

  auto added = store->add(std::move(node), options, std::move(error));
  if (!added.ok()) return std::move(added).status();
  std::vector<Value> values;
  values.reserve((*added)->outputs.size());
  for (int output = 0; output < std::ssize((*added)->outputs); ++output) {
    values.push_back(Access::value(store, {*added, output}));
  }
  return values;
}

Result<Value> add_value(OperationPtr operation, const std::vector<Input>& inputs,
                        const NodeOptions& options, StorePtr store) {
  auto values = add_node(std::move(operation), inputs, options, std::move(store));
  if (!values.ok()) return std::move(values).status();
  return values->front();
}

}  // namespace poolkit::graph
