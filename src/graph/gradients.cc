// Reverse accumulation. The rule for each operation is in its own class.

#include "core/types.h"
#include "graph/base/backward.h"
#include "graph/base/sources.h"
#include "graph/operations/operations.h"

namespace poolkit {
namespace graph {
namespace {

using Tape = Backward::Tape;

NodeOptions named_after(const Node& node) { return {.scope = "gradients/" + node.name}; }

// A value with the type of `model`, filled with ones or with zeros.
Input filled_like(const Value& model, bool ones) {
  const NodeOptions options = named_after(*Access::edge(model).node);
  Graph graph = model.graph();
  const Input element = ones
                            ? add_value(make_cast(model.dtype()),
                                        {graph.constant({&ones, DType::boolean}, options)}, options)
                            : graph.constant({kZeroElement.data(), model.dtype()}, options);
  return add_value(make_fill({}), {element, model}, options);
}

Result<std::vector<Edge>> floating_edges(const StorePtr& store, std::string_view argument,
                                         const std::vector<Input>& inputs) {
  std::vector<Edge> edges;
  for (const Input& input : inputs) {
    auto edge = edge_in(store, argument, input);
    if (!edge.ok()) return std::move(edge).status();
    if (!is_floating(input->dtype())) {
      return invalid({std::string(argument)}, "must be floating, but " +
                                                  quoted_text(input->name()) + " is " +
                                                  type_text(input->type()));
    }
    edges.push_back(*edge);
  }
  return edges;
}

bool wants_any(const Backward& backward) {
  for (int input = 0; input < backward.node().operand_count(); ++input) {
    if (backward.wants(input)) return true;
  }
  return false;
}

Status seed_gradient(Tape& tape, Edge y, const Input* seed) {
  const Value value = Access::value(tape.store, y);
  if (seed == nullptr) return tape.accumulate(y, filled_like(value, true));
  return tape.accumulate(
      y, add_value(make_shape_check("seed"), {*seed, value}, named_after(*y.node), tape.store));
}

Status propagate(Tape& tape, const std::vector<Edge>& ys) {
  const std::vector<const Node*> order = needed_by(ys);
  std::vector<const Node*> varying;
  for (const Node* node : order) {
    if (!wants_any({tape, *node})) continue;
    varying.push_back(node);
    for (int output = 0; output < std::ssize(node->outputs); ++output) {
      if (is_floating(node->outputs[output].dtype)) tape.varying.insert({node->id, output});
    }
  }
  for (auto next = varying.rbegin(); next != varying.rend(); ++next) {
    const Node& node = **next;
    const auto sum = tape.sums.lower_bound({node.id, 0});
    if (sum == tape.sums.end() || sum->first.first != node.id) continue;
    Backward backward(tape, node);
    POOLKIT_RETURN_IF_ERROR(
        name_node_in(node.operation->gradient(backward), node.name, *node.operation));
  }
  return {};
}

Result<std::vector<Value>> differentiate(const std::vector<Input>& y_values,
                                         const std::vector<Input>& x_values,
                                         const std::vector<Input>& seeds) {
  if (y_values.empty()) return invalid({"ys"}, "must not be empty");
  if (!seeds.empty() && seeds.size() != y_values.size()) {
    return invalid({"seeds"}, "must be one for each of the " + std::to_string(y_values.size()) +
                                  " ys but are " + std::to_string(seeds.size()));
  }
  Tape tape{y_values[0].ok() ? Access::store(*y_values[0]) : nullptr};
  const auto ys = floating_edges(tape.store, "ys", y_values);
  if (!ys.ok()) return ys.status();
  const auto xs = floating_edges(tape.store, "xs", x_values);
  if (!xs.ok()) return xs.status();

  for (const Edge x : *xs) tape.varying.insert(Tape::key_of(x));
  for (size_t i = 0; i < ys->size(); ++i) {
    POOLKIT_RETURN_IF_ERROR(seed_gradient(tape, (*ys)[i], seeds.empty() ? nullptr : &seeds[i]));
  }
  POOLKIT_RETURN_IF_ERROR(propagate(tape, *ys));

  std::vector<Value> results;
  for (const Edge x : *xs) {
    Input total = tape.total(x);
    if (total.ok() && total->type() != x.type()) {
      total = add_value(make_shape_check("gradient"), {total, Access::value(tape.store, x)},
                        named_after(*x.node));
    }
    if (!total.ok()) return std::move(total).status();
    results.push_back(*total);
  }
  return results;
}

}  // namespace

Status Tape::accumulate(Edge edge, const Input& gradient) {
  const auto found = sums.find(key_of(edge));
  const Input sum = found == sums.end()
                        ? gradient
                        : add_value(make_add(), {found->second, gradient}, named_after(*edge.node));
  if (sum.ok()) sums.insert_or_assign(key_of(edge), *sum);
  return sum.status();
}

Input Tape::total(Edge edge) const {
  const auto found = sums.find(key_of(edge));
  if (found != sums.end()) return found->second;
  return filled_like(Access::value(store, edge), false);
}

bool Backward::wants(int input) const {
  return node_.operation->passes_gradient(input) &&
         tape_.varying.contains(Tape::key_of(node_.inputs[input]));
}

Status Backward::give(int input, const Input& gradient) {
  return wants(input) ? tape_.accumulate(node_.inputs[input], gradient) : gradient.status();
}

Input Backward::zero(DType dtype) const {
  return Access::graph(tape_.store).constant({kZeroElement.data(), dtype}, named_after(node_));
}

Input Backward::add(OperationPtr operation, const std::vector<Input>& inputs) const {
  return add_value(std::move(operation), inputs, named_after(node_), tape_.store);
}

Result<std::vector<Value>> Backward::add_all(OperationPtr operation,
                                             const std::vector<Input>& inputs) const {
  return add_node(std::move(operation), inputs, named_after(node_), tape_.store);
}

Input Backward::add_with_arguments(OperationPtr operation, const std::vector<Input>& inputs,
                                   const Node* model) const {
  const Node& source = model != nullptr ? *model : node_;
  NodeOptions options = named_after(node_);
  for (int i = 0; i < std::ssize(source.arguments); ++i) {
    options.arguments.emplace_back(source.arguments[i],
                                   value(source.inputs[source.operand_count() + i]));
  }
  return add_value(std::move(operation), inputs, options, tape_.store);
}

}  // namespace graph

Result<std::vector<Value>> gradients(const std::vector<Input>& ys, const std::vector<Input>& xs,
                                     const std::vector<Input>& seeds) {
  return graph::guarded_with_inputs("gradients",
                                    [&] { return graph::differentiate(ys, xs, seeds); });
}

}  // namespace poolkit
