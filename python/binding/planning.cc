#include "planning.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <optional>

#include "arguments.h"
#include "arrays.h"
#include "errors.h"
#include "gil.h"
#include "options.h"
#include "tuples.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace poolkit::python {
namespace {

// The op, shape, dtype, other shape and options of a problem string. What it leaves out is None.
nb::tuple parse(nb::handle string) {
  const std::string text = ArgumentReader({}).text("problem", string);
  // What the text states is the same under any defaults.
  const Problem first = unwrap(parse_problem(text, {.shape = {0}, .other_shape = {0}}));
  const Problem second = unwrap(parse_problem(text, {.dtype = DType::boolean}));
  const auto stated = [](bool same, const nb::object& value) { return same ? value : nb::none(); };
  return nb::make_tuple(
      name_of(first.op), stated(first.shape == second.shape, tuple_of(first.shape)),
      stated(first.dtype == second.dtype, nb::cast(name_of(first.dtype))),
      stated(!other_input_of(first.op).empty() && first.other_shape == second.other_shape,
             tuple_of(first.other_shape)),
      keywords_of(first.options));
}

nb::list list_of(const std::vector<TensorDescription>& tensors) {
  nb::list items;
  for (const TensorDescription& tensor : tensors) {
    items.append(nb::make_tuple(tensor.name, name_of(tensor.dtype), tuple_of(tensor.shape)));
  }
  return items;
}

// Checks the inputs, and gives the dtype, shape and strides in elements of each output. Row-major
// strides, which NumPy works out faster itself, are None.
nb::list describe_outputs(const Plan& plan, const nb::list& inputs, uintptr_t stream) {
  Buffers buffers;
  const ArgumentReader read(name_of(plan.problem().op));
  const auto sources = buffers.views<ConstTensorView>(inputs, read);
  std::optional<GilReleased> released;
  // Only an unknown extent takes a pass over the data.
  const Shape& shape = plan.output_shape();
  if (!shape.empty() && shape[0] == kUnknownExtent) released.emplace();
  auto outputs = plan.describe_outputs(sources, {.stream = pointer_at(stream)});
  released.reset();

  nb::list items;
  for (const TensorView& output : unwrap(std::move(outputs))) {
    // The strides are dense, so falling ones are row-major but for those of unit axes.
    const bool row_major = std::is_sorted(output.strides.rbegin(), output.strides.rend());
    items.append(nb::make_tuple(name_of(output.dtype), tuple_of(output.shape),
                                row_major ? nb::none() : nb::object(tuple_of(output.strides))));
  }
  return items;
}

void run(const Plan& plan, const nb::list& inputs, const nb::list& outputs, nb::handle checked,
         uintptr_t stream) {
  const ArgumentReader read(name_of(plan.problem().op));
  const RunOptions options{.check = read.flag("check", checked), .stream = pointer_at(stream)};
  Buffers buffers;
  const auto sources = buffers.views<ConstTensorView>(inputs, read);
  const auto targets = buffers.views<TensorView>(outputs, read);
  check(without_gil([&] { return plan.run(sources, targets, options); }));
}

nb::list op_names() {
  nb::list names;
  for (const Op op : all_ops()) names.append(name_of(op));
  return names;
}

}  // namespace

Op read_op(nb::handle name) {
  return unwrap(parse_op(ArgumentReader("plan").text("op", name)), "plan");
}

Plan make_plan(nb::handle op_name, nb::handle shape, nb::handle dtype, const nb::dict& keywords,
               nb::handle other_shape) {
  const Op op = read_op(op_name);
  const ArgumentReader read(name_of(op));
  Problem problem{op, read.shape("input_shape", shape), read.dtype(dtype),
                  options_from(op, keywords)};
  if (!other_shape.is_none()) problem.other_shape = read.shape("other_shape", other_shape);
  return unwrap(Plan::create(problem));
}

void define_planning(nb::module_& module) {
  nb::class_<Plan>(module, "Plan")
      .def_prop_ro("op", [](const Plan& plan) { return name_of(plan.problem().op); })
      .def_prop_ro("problem", [](const Plan& plan) { return to_string(plan.problem()); })
      .def_prop_ro("dtype", [](const Plan& plan) { return name_of(plan.problem().dtype); })
      .def_prop_ro("options", [](const Plan& plan) { return keywords_of(plan.problem().options); })
      .def_prop_ro("input_shape", [](const Plan& plan) { return tuple_of(plan.problem().shape); })
      .def_prop_ro("output_shape", [](const Plan& plan) { return tuple_of(plan.output_shape()); })
      .def_prop_ro("forward_shape", [](const Plan& plan) { return tuple_of(plan.forward_shape()); })
      .def_prop_ro("padding", [](const Plan& plan) { return tuple_of(plan.padding()); })
      .def_prop_ro("kernel", &Plan::kernel)
      .def_prop_ro("inputs", [](const Plan& plan) { return list_of(plan.inputs()); })
      .def_prop_ro("output_count", [](const Plan& plan) { return plan.outputs().size(); })
      .def("describe_outputs", describe_outputs, "inputs"_a, "stream"_a)
      .def("run", run, "inputs"_a, "outputs"_a, "check"_a.none(), "stream"_a);

  module.attr("UNKNOWN_EXTENT") = kUnknownExtent;
  module.def("plan", make_plan, "op"_a.none(), "shape"_a.none(), "dtype"_a.none(), "options"_a,
             "other_shape"_a.none() = nb::none());
  module.def("parse", parse, "text"_a.none());
  module.def("op_names", op_names);
  module.def("op_name", [](nb::handle name) { return name_of(read_op(name)); }, "name"_a.none());
  module.def("option_names", [](nb::handle op) { return option_names(read_op(op)); }, "op"_a);
  module.def("other_input_of", [](nb::handle op) { return other_input_of(read_op(op)); }, "op"_a);
}

}  // namespace poolkit::python
