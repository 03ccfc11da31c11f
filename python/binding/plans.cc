// Plans as objects, and problem strings.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "convert/arguments.h"
#include "convert/options.h"
#include "convert/tuples.h"
#include "errors.h"
#include "module.h"
#include "ops.h"
#include "plan_cache.h"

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

PlanHandle make_plan(nb::handle op_name, nb::handle shape, nb::handle dtype,
                     const nb::dict& keywords, nb::handle other_shape) {
  const Op op = read_op(op_name);
  const ArgumentReader read(name_of(op));
  const Shape extents = read.shape("input_shape", shape);
  const DType element = read.dtype(dtype);
  return find_or_make_plan(
      op, extents, element, keywords,
      other_shape.is_none() ? Shape() : read.shape("other_shape", other_shape));
}

}  // namespace

void define_plans(nb::module_& module) {
  using Handle = const PlanHandle&;
  nb::class_<PlanHandle>(module, "Plan")
      .def_prop_ro("op", [](Handle plan) { return name_of(plan->problem().op); })
      .def_prop_ro("problem", [](Handle plan) { return to_string(plan->problem()); })
      .def_prop_ro("dtype", [](Handle plan) { return name_of(plan->problem().dtype); })
      .def_prop_ro("options", [](Handle plan) { return keywords_of(plan->problem().options); })
      .def_prop_ro("input_shape", [](Handle plan) { return tuple_of(plan->problem().shape); })
      .def_prop_ro("output_shape", [](Handle plan) { return tuple_of(plan->output_shape()); })
      .def_prop_ro("forward_shape", [](Handle plan) { return tuple_of(plan->forward_shape()); })
      .def_prop_ro("padding", [](Handle plan) { return tuple_of(plan->padding()); })
      .def_prop_ro("kernel", [](Handle plan) { return plan->kernel(); })
      .def_prop_ro("inputs", [](Handle plan) { return list_of(plan->inputs()); })
      .def_prop_ro("output_count", [](Handle plan) { return plan.cached->output_count; });

  module.attr("UNKNOWN_EXTENT") = kUnknownExtent;
  module.def("plan", make_plan, "op"_a.none(), "shape"_a.none(), "dtype"_a.none(), "options"_a,
             "other_shape"_a = nb::none());
  module.def("parse", parse, "text"_a.none(),
             nb::sig("def parse(text: str) -> tuple[str, tuple[int, ...] | None, str | None, "
                     "tuple[int, ...] | None, dict[str, typing.Any]]"));
  module.def("plan_cache_counts", plan_cache_counts,
             "How many plans the cache holds, and how many it has been given so far.");
}

}  // namespace poolkit::python
