#include "graph.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "convert/arguments.h"
#include "convert/arrays.h"
#include "convert/options.h"
#include "convert/tuples.h"
#include "errors.h"
#include "module.h"
#include "ops.h"
#include "user_node.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace poolkit::python {
namespace {

// From a `NodeOptions` of _graph/graph.py.
NodeOptions node_from(const ArgumentReader& read, const nb::tuple& node) {
  NodeOptions options{.scope = read.text("scope", node[1]), .check = read.flag("check", node[3])};
  if (!node[0].is_none()) options.name = read.text("name", node[0]);
  const auto arguments = nb::cast<nb::dict>(node[2]);
  for (const auto [name, value] : arguments) {
    options.arguments.emplace_back(nb::cast<std::string>(name), nb::cast<Value>(value));
  }
  return options;
}

Value add_placeholder(Graph& graph, nb::handle dtype, nb::handle shape, const nb::tuple& node) {
  const ArgumentReader read("placeholder");
  return unwrap(graph.placeholder(read.dtype(dtype), read.partial_shape("shape", shape),
                                  node_from(read, node)));
}

Value add_constant(Graph& graph, const nb::list& operand, const nb::tuple& node) {
  const ArgumentReader read("constant");
  Buffers buffers;
  const auto tensors = buffers.inputs(operand);
  return unwrap(graph.constant(tensors.at(0), node_from(read, node)));
}

Value add_zeros(Graph& graph, nb::handle op, nb::handle dtype, nb::handle shape,
                const nb::tuple& node) {
  const std::string_view name = name_of(read_op(op));
  const ArgumentReader read(name);
  return unwrap(
      graph.zeros(read.dtype(dtype), read.shape("input_shape", shape), node_from(read, node)),
      name);
}

std::vector<Value> add_user_node(Graph& graph, nb::handle callbacks, bool has_gradient,
                                 nb::handle on_device, const nb::list& inputs,
                                 const nb::tuple& node) {
  const ArgumentReader read("user_node");
  UserOp op = user_op_of(callbacks);
  if (!has_gradient) op.gradient = nullptr;
  op.on_device = read.flag("on_device", on_device);
  return unwrap(graph.user_node(std::move(op), inputs_from(inputs), node_from(read, node)));
}

std::vector<Value> add_named_op(std::string_view name, const nb::list& inputs,
                                const nb::dict& keywords, const nb::tuple& node) {
  const Op op = unwrap(parse_op(name));
  const NodeOptions options = node_from(ArgumentReader(name_of(op)), node);
  std::vector<std::string> from_values;
  from_values.reserve(options.arguments.size());
  for (const auto& argument : options.arguments) from_values.push_back(argument.first);
  return unwrap(add_op(op, inputs_from(inputs), options_from(op, keywords, from_values), options));
}

Value add_concat(const nb::list& values, nb::handle axis, const nb::tuple& node) {
  const ArgumentReader read("concat");
  return unwrap(concat(inputs_from(values), read.integer("axis", axis), node_from(read, node)));
}

Value add_reshape(const Value& x, nb::handle shape, nb::handle zero_keeps, const nb::tuple& node) {
  const ArgumentReader read("reshape");
  const ReshapeOptions options{read.new_shape("shape", shape), read.flag("zero_keeps", zero_keeps)};
  return unwrap(reshape(x, options, node_from(read, node)));
}

Value add_transpose(const Value& x, nb::handle axes, const nb::tuple& node) {
  const ArgumentReader read("transpose");
  return unwrap(transpose(x, read.shape("axes", axes), node_from(read, node)));
}

Value add_slice(const Value& x, const nb::dict& lists, const nb::tuple& node) {
  const ArgumentReader read("slice");
  const auto list = [&](const char* name) {
    return lists.contains(name) ? read.per_axis(name, lists[name], true) : PerAxis();
  };
  const SliceOptions options{list("starts"), list("stops"), list("steps"), list("axes")};
  return unwrap(slice(x, options, node_from(read, node)));
}

Value add_cast(const Value& x, nb::handle dtype, const nb::tuple& node) {
  const ArgumentReader read("cast");
  return unwrap(poolkit::cast(x, read.dtype(dtype), node_from(read, node)));
}

void define_classes(nb::module_& module) {
  nb::class_<Value>(module, "Value")
      .def_prop_ro("name", &Value::name)
      .def_prop_ro("dtype", [](const Value& value) { return name_of(value.dtype()); })
      .def_prop_ro("shape", [](const Value& value) { return partial_tuple_of(value.shape()); });

  nb::class_<Graph>(module, "Graph")
      .def(nb::init<>())
      .def("placeholder", add_placeholder, "dtype"_a.none(), "shape"_a.none(), "node"_a)
      .def("constant", add_constant, "operand"_a, "node"_a)
      .def("zeros", add_zeros, "op"_a, "dtype"_a.none(), "shape"_a.none(), "node"_a)
      .def("user_node", add_user_node, "callbacks"_a, "has_gradient"_a, "on_device"_a.none(),
           "inputs"_a, "node"_a)
      .def(
          "add_output",
          [](Graph& graph, const Value& value, nb::handle name) {
            check(graph.add_output(value, ArgumentReader("add_output").text("name", name)));
          },
          "value"_a, "name"_a.none())
      .def(
          "find",
          [](const Graph& graph, nb::handle name) {
            return unwrap(graph.find(ArgumentReader({}).text("name", name)));
          },
          "name"_a.none())
      .def("inputs", &Graph::inputs)
      .def("outputs", &Graph::outputs);
}

}  // namespace

std::vector<Input> inputs_from(const nb::list& values) {
  std::vector<Input> inputs;
  inputs.reserve(values.size());
  for (const nb::handle value : values) inputs.emplace_back(nb::cast<const Value&>(value));
  return inputs;
}

void define_graph(nb::module_& module) {
  define_classes(module);
  module.def("add_op", add_named_op, "op"_a, "inputs"_a, "options"_a, "node"_a);
  module.def("concat", add_concat, "values"_a, "axis"_a.none(), "node"_a);
  module.def("reshape", add_reshape, "x"_a, "shape"_a.none(), "zero_keeps"_a.none(), "node"_a);
  module.def("transpose", add_transpose, "x"_a, "axes"_a.none(), "node"_a);
  module.def("slice", add_slice, "x"_a, "lists"_a, "node"_a);
  module.def("cast", add_cast, "x"_a, "dtype"_a.none(), "node"_a);
  module.def(
      "shape_of",
      [](const Value& x, const nb::tuple& node) {
        return unwrap(shape_of(x, node_from(ArgumentReader("shape_of"), node)));
      },
      "x"_a, "node"_a);
  module.def(
      "stop_gradient",
      [](const Value& x, const nb::tuple& node) {
        return unwrap(stop_gradient(x, node_from(ArgumentReader("stop_gradient"), node)));
      },
      "x"_a, "node"_a);
  module.def(
      "gradients",
      [](const nb::list& ys, const nb::list& xs, const nb::list& seeds) {
        return unwrap(gradients(inputs_from(ys), inputs_from(xs), inputs_from(seeds)));
      },
      "ys"_a, "xs"_a, "seeds"_a);
  module.def(
      "dtype_name",
      [](nb::handle name) {
        std::string_view text;
        const auto dtype = nb::try_cast(name, text) ? parse_dtype(text) : std::nullopt;
        return dtype ? name_of(*dtype) : "";
      },
      "name"_a);
  module.def(
      "partial_shape",
      [](nb::handle shape) {
        return partial_tuple_of(ArgumentReader({}).partial_shape("shape", shape));
      },
      "shape"_a.none());
}

}  // namespace poolkit::python
