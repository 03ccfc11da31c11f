#include "ops.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "convert/arguments.h"
#include "convert/options.h"
#include "errors.h"
#include "module.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace poolkit::python {
namespace {

// `_core.ops`. Never freed, since a static destructor would run after Python has shut down.
PyObject* rows_by_name = nullptr;

std::string_view role_name(InputRole role) {
  switch (role) {
    case InputRole::data: return "data";
    case InputRole::data_or_shape: return "data_or_shape";
    case InputRole::indices: return "indices";
    case InputRole::boxes: return "boxes";
    case InputRole::mask: return "mask";
  }
  return {};
}

std::string_view family_name(OpFamily family) {
  switch (family) {
    case OpFamily::window: return "window";
    case OpFamily::rearrange: return "rearrange";
    case OpFamily::unpool: return "unpool";
    case OpFamily::boxes: return "boxes";
    case OpFamily::compare: return "compare";
    case OpFamily::where: return "where";
    case OpFamily::gather: return "gather";
    case OpFamily::filter: return "filter";
  }
  return {};
}

std::optional<std::string_view> reduction_name(const OpRow& row) {
  if (row.computes.family != OpFamily::window) return std::nullopt;
  switch (row.computes.window) {
    case WindowKind::average:
    case WindowKind::average_grad: return "average";
    case WindowKind::lp:
    case WindowKind::lp_grad: return "lp";
    default: return row.computes.minimum ? "min" : "max";
  }
}

std::optional<std::string_view> related_name(std::optional<Op> op) {
  return op ? std::optional(name_of(*op)) : std::nullopt;
}

auto flag_getter(OpFlag flag) {
  return [flag](const OpRow& row) { return row.has(flag); };
}

}  // namespace

Op read_op(nb::handle name) {
  if (PyUnicode_CheckExact(name.ptr())) {
    const nb::handle row = PyDict_GetItem(rows_by_name, name.ptr());
    if (row.is_valid()) return nb::cast<const OpRow&>(row).op;
  }
  return unwrap(parse_op(ArgumentReader("plan").text("op", name)), "plan");
}

bool reads_only_shape_of_x(const OpRow& row, const nb::dict& keywords, size_t input_count) {
  if (row.inputs[0].role != InputRole::data_or_shape) return false;
  return row.reads_only_shape_of_x(partial_options_from(row.op, keywords), input_count);
}

void define_ops(nb::module_& module) {
  nb::class_<OpInput>(module, "OpInput")
      .def_ro("name", &OpInput::name)
      .def_prop_ro(
          "role", [](const OpInput& input) { return role_name(input.role); },
          "One of data, data_or_shape, indices, boxes and mask.")
      .def_ro("optional", &OpInput::optional);

  nb::class_<OpRow>(module, "OpRow", "A row of src/ops/op_table.h, which explains the fields.")
      .def_ro("name", &OpRow::name)
      .def_prop_ro(
          "family", [](const OpRow& row) { return family_name(row.computes.family); },
          "One of window, rearrange, unpool, boxes, compare, where, gather and filter.")
      .def_prop_ro("reduction", reduction_name,
                   "For the window family and its gradients: max, min, average or lp. The options "
                   "reducer and select override it.")
      .def_prop_ro(
          "inputs",
          [](const OpRow& row) { return std::vector(row.inputs.begin(), row.inputs.end()); })
      .def_prop_ro(
          "other_input", [](const OpRow& row) { return other_input_of(row.op); },
          "The name of the input whose shape is other_shape, or an empty string.")
      .def_prop_ro("options", [](const OpRow& row) { return option_names(row.op); })
      .def_prop_ro("per_axis_options",
                   [](const OpRow& row) { return per_axis_option_names(row.op); })
      .def_prop_ro("moves_bits", flag_getter(kMovesBits))
      .def_prop_ro("never_rounds", flag_getter(kNeverRounds))
      .def_prop_ro("takes_input_shape", flag_getter(kTakesInputShape))
      .def_prop_ro("bool_only", flag_getter(kBoolOnly))
      .def_prop_ro("cpu_only", flag_getter(kCpuOnly))
      .def_prop_ro("forward", [](const OpRow& row) { return related_name(row.related.forward); })
      .def_prop_ro("gradient", [](const OpRow& row) { return related_name(row.related.gradient); })
      .def("reads_only_shape_of_x", reads_only_shape_of_x, "options"_a, "input_count"_a);

  nb::dict rows;
  for (const OpRow& row : kOpTable) rows[nb::cast(row.name)] = nb::cast(row, nb::rv_policy::copy);
  module.attr("ops") = rows;
  rows_by_name = rows.release().ptr();
  module.def("op_name", [](nb::handle name) { return name_of(read_op(name)); }, "name"_a.none());
}

}  // namespace poolkit::python
