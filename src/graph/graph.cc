// The public classes, and the public function of each operation.

#include "graph/base/copies.h"
#include "graph/base/sources.h"
#include "graph/base/store.h"
#include "graph/operations/operations.h"
#include "graph/operations/planned.h"
#include "poolkit/graph_ops.h"

namespace poolkit {

using graph::Access;
using graph::guarded_with_inputs;

std::string Value::name() const {
  return output_ == 0 ? node_->name : node_->name + ":" + std::to_string(output_);
}

const TensorType& Value::type() const { return node_->outputs[output_]; }

Graph Value::graph() const { return Access::graph(store_); }

Graph::Graph() {
  try {
    store_ = std::make_shared<graph::Store>();
  } catch (const std::bad_alloc&) {
    return;
  }
}

Result<Value> Graph::placeholder(DType dtype, const Shape& shape, const NodeOptions& node) {
  return guarded_with_inputs("placeholder", [&]() -> Result<Value> {
    if (!store_) return out_of_memory();
    return graph::add_value(graph::make_placeholder({dtype, shape}), {}, node, store_);
  });
}

Result<Value> Graph::constant(const ConstTensorView& tensor, const NodeOptions& node) {
  return guarded_with_inputs("constant", [&]() -> Result<Value> {
    if (!store_) return out_of_memory();
    auto copy = graph::checked_host_copy("tensor", tensor);
    if (!copy.ok()) return std::move(copy).status();
    return graph::add_value(graph::make_constant(std::move(copy).value()), {}, node, store_);
  });
}

Result<Value> Graph::zeros(DType dtype, const Shape& shape, const NodeOptions& node) {
  return guarded_with_inputs("fill", [&]() -> Result<Value> {
    const Input zero = constant({graph::kZeroElement.data(), dtype}, {.scope = node.scope});
    return graph::add_value(graph::make_fill(shape), {zero}, node);
  });
}

Result<std::vector<Value>> Graph::user_node(UserOp op, const std::vector<Input>& inputs,
                                            const NodeOptions& node) {
  return guarded_with_inputs("user_node", [&]() -> Result<std::vector<Value>> {
    if (!store_) return out_of_memory();
    if (!op.types || !op.compute) return invalid({op.types ? "compute" : "types"}, "is required");
    return graph::add_node(graph::make_user_node(std::move(op)), inputs, node, store_);
  });
}

Status Graph::add_output(const Input& value, std::string_view name) {
  return guarded(value.ok() ? "add_output" : "", [&]() -> Status {
    const auto edge = graph::edge_in(store_, "outputs", value);
    return edge.ok() ? store_->add_output(*edge, name) : edge.status();
  });
}

Result<Value> Graph::find(std::string_view name) const {
  return guarded({}, [&]() -> Result<Value> {
    const auto edge = store_ ? store_->find(name) : std::nullopt;
    if (edge) return Access::value(store_, *edge);
    return invalid({"name"}, "must be that of a value of the graph but is " + quoted_text(name));
  });
}

std::vector<Value> Graph::inputs() const {
  std::vector<Value> values;
  if (!store_) return values;
  for (const graph::Edge edge : store_->placeholders()) {
    values.push_back(Access::value(store_, edge));
  }
  return values;
}

std::vector<std::pair<std::string, Value>> Graph::outputs() const {
  std::vector<std::pair<std::string, Value>> values;
  if (!store_) return values;
  for (const auto& [name, edge] : store_->outputs()) {
    values.emplace_back(name, Access::value(store_, edge));
  }
  return values;
}

Result<std::vector<Value>> add_op(Op op, const std::vector<Input>& inputs, const Options& options,
                                  const NodeOptions& node) {
  return guarded_with_inputs(name_of(op), [&] {
    return graph::add_node(graph::make_planned({op, options, std::ssize(inputs), node.check}),
                           inputs, node);
  });
}

Result<Value> output_of(const Result<std::vector<Value>>& outputs, int index) {
  return guarded_with_inputs("output_of", [&]() -> Result<Value> {
    if (!outputs.ok()) return outputs.status();
    if (index >= 0 && index < std::ssize(*outputs)) return (*outputs)[index];
    return invalid({"index", {}, index},
                   "must be in the range [0, " + std::to_string(outputs->size()) + ")");
  });
}

Result<Value> output_of(const Result<ValueAndIndices>& outputs, int index) {
  return guarded_with_inputs("output_of", [&]() -> Result<Value> {
    if (!outputs.ok()) return outputs.status();
    return output_of(std::vector{outputs->values, outputs->indices}, index);
  });
}

Result<Value> detail::add_value(Op op, std::initializer_list<const Input*> inputs,
                                OptionsPointer options, const NodeOptions& node) {
  return guarded_with_inputs(name_of(op), [&]() -> Result<Value> {
    std::vector<Input> list;
    for (const Input* input : inputs) list.push_back(*input);
    const auto copy = [](const auto* given) { return Options(*given); };
    auto outputs = add_op(op, list, std::visit(copy, options), node);
    if (!outputs.ok()) return std::move(outputs).status();
    if (outputs->size() == 1) return outputs->front();
    return invalid({"return_indices"},
                   "needs " + std::string(name_of(op)) + "_with_indices, which has two results");
  });
}

Result<ValueAndIndices> detail::add_with_indices(Op op, const Input& x, OptionsPointer options,
                                                 const NodeOptions& node) {
  return guarded_with_inputs(name_of(op), [&]() -> Result<ValueAndIndices> {
    const auto with_indices = [](const auto* given) {
      auto copy = *given;
      if constexpr (requires { copy.return_indices; }) copy.return_indices = true;
      return Options(std::move(copy));
    };
    auto outputs = add_op(op, {x}, std::visit(with_indices, options), node);
    if (!outputs.ok()) return std::move(outputs).status();
    return ValueAndIndices{outputs->front(), outputs->back()};
  });
}

Result<Value> concat(const std::vector<Input>& values, int64_t axis, const NodeOptions& node) {
  return guarded_with_inputs(
      "concat", [&] { return graph::add_value(graph::make_concat(axis), values, node); });
}

Result<Value> reshape(const Input& x, const ReshapeOptions& options, const NodeOptions& node) {
  return guarded_with_inputs(
      "reshape", [&] { return graph::add_value(graph::make_reshape(options), {x}, node); });
}

Result<Value> transpose(const Input& x, const PerAxis& axes, const NodeOptions& node) {
  return guarded_with_inputs(
      "transpose", [&] { return graph::add_value(graph::make_transpose(axes), {x}, node); });
}

Result<Value> slice(const Input& x, const SliceOptions& options, const NodeOptions& node) {
  return guarded_with_inputs(
      "slice", [&] { return graph::add_value(graph::make_slice(options), {x}, node); });
}

Result<Value> cast(const Input& x, DType dtype, const NodeOptions& node) {
  return guarded_with_inputs("cast",
                             [&] { return graph::add_value(graph::make_cast(dtype), {x}, node); });
}

Result<Value> shape_of(const Input& x, const NodeOptions& node) {
  return guarded_with_inputs("shape_of",
                             [&] { return graph::add_value(graph::make_shape_of(), {x}, node); });
}

Result<Value> stop_gradient(const Input& x, const NodeOptions& node) {
  return guarded_with_inputs(
      "stop_gradient", [&] { return graph::add_value(graph::make_stop_gradient(), {x}, node); });
}

}  // namespace poolkit
