// poolkit._core. It is private: the package's Python gives it its public face.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "arrays.h"
#include "errors.h"
#include "poolkit/executor.h"
#include "poolkit/info.h"
#include "poolkit/plan.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace poolkit::python {
namespace {

Op read_op(nb::handle name) {
  return unwrap(parse_op(ArgumentReader("plan").text("op", name)), "plan");
}

Plan plan_pool(nb::handle op_name, nb::handle shape, nb::handle dtype, nb::handle layout,
               nb::handle window, nb::handle strides, nb::handle padding, nb::handle dilation,
               nb::handle ceil_mode, nb::handle return_indices, nb::handle count_include_pad,
               nb::handle divisor) {
  const Op op = read_op(op_name);
  const ArgumentReader read(name_of(op));
  Problem problem{op, read.shape("input_shape", shape), read.dtype(dtype)};
  auto& options = std::get<PoolOptions>(problem.options);
  options.layout = read.text("layout", layout);
  options.window = read.per_axis("window", window);
  if (!strides.is_none()) options.strides = read.per_axis("strides", strides);
  options.dilation = read.per_axis("dilation", dilation);
  options.padding = read.padding(padding);
  options.ceil_mode = read.flag("ceil_mode", ceil_mode);
  options.return_indices = read.flag("return_indices", return_indices);
  options.count_include_pad = read.flag("count_include_pad", count_include_pad);
  if (!divisor.is_none()) options.divisor = read.integer("divisor", divisor);
  return unwrap(Plan::create(problem));
}

Plan plan_rearrangement(nb::handle op_name, nb::handle shape, nb::handle dtype, nb::handle layout,
                        nb::handle block, nb::handle mode) {
  const Op op = read_op(op_name);
  const ArgumentReader read(name_of(op));
  Problem problem{op, read.shape("input_shape", shape), read.dtype(dtype)};
  auto& options = problem.options.emplace<BlockOptions>();
  options.layout = read.text("layout", layout);
  options.block = read.integer("block", block);
  options.mode = unwrap(parse_block_mode(read.text("mode", mode)), name_of(op));
  return unwrap(Plan::create(problem));
}

nb::tuple parse(nb::handle text, nb::handle shape, nb::handle dtype, nb::handle layout) {
  const ArgumentReader read({});
  Problem defaults{Op::max_pool, read.shape("shape", shape), read.dtype(dtype)};
  std::get<PoolOptions>(defaults.options).layout = read.text("layout", layout);
  const Problem problem = unwrap(parse_problem(read.text("problem", text), defaults));
  return nb::make_tuple(name_of(problem.op), tuple_of(problem.shape), name_of(problem.dtype),
                        is_rearrangement(problem.op)
                            ? keywords_of(std::get<BlockOptions>(problem.options))
                            : keywords_of(std::get<PoolOptions>(problem.options)));
}

// Checks the inputs, and gives the strides in elements of an output in the memory order of one.
nb::tuple output_strides(const Plan& plan, const nb::list& inputs, size_t model) {
  Buffers buffers;
  const auto views = buffers.views<ConstTensorView>(inputs, plan.problem().shape);
  check(plan.check_inputs(views));
  return tuple_of(unwrap(dense_strides_like(plan.output_shape(), views.at(model))));
}

void run(const Plan& plan, const nb::list& inputs, const nb::list& outputs, nb::handle checked) {
  const RunOptions options{.check =
                               ArgumentReader(name_of(plan.problem().op)).flag("check", checked)};
  Buffers buffers;
  const auto sources = buffers.views<ConstTensorView>(inputs, plan.problem().shape);
  const auto targets = buffers.views<TensorView>(outputs, plan.output_shape());
  Status status;
  {
    const nb::gil_scoped_release released;
    status = plan.run(sources, targets, options);
  }
  check(status);
}

bool returns_indices(const Plan& plan) {
  const auto* options = std::get_if<PoolOptions>(&plan.problem().options);
  return options != nullptr && options->return_indices;
}

void define(nb::module_& module) {
  nb::class_<Plan>(module, "Plan")
      .def_prop_ro("op", [](const Plan& plan) { return name_of(plan.problem().op); })
      .def_prop_ro("problem", [](const Plan& plan) { return to_string(plan.problem()); })
      .def_prop_ro("dtype", [](const Plan& plan) { return name_of(plan.problem().dtype); })
      .def_prop_ro("input_shape", [](const Plan& plan) { return tuple_of(plan.problem().shape); })
      .def_prop_ro("output_shape", [](const Plan& plan) { return tuple_of(plan.output_shape()); })
      .def_prop_ro("forward_shape", [](const Plan& plan) { return tuple_of(plan.forward_shape()); })
      .def_prop_ro("padding", [](const Plan& plan) { return tuple_of(plan.padding()); })
      .def_prop_ro("kernel", &Plan::kernel)
      .def_prop_ro("returns_indices", returns_indices)
      .def("output_strides", output_strides, "inputs"_a, "model"_a)
      .def("run", run, "inputs"_a, "outputs"_a, "check"_a.none());

  module.def("plan_pool", plan_pool, "op"_a.none(), "shape"_a.none(), "dtype"_a.none(),
             "layout"_a.none(), "window"_a.none(), "strides"_a.none() = nb::none(),
             "padding"_a.none() = "valid", "dilation"_a.none() = 1, "ceil_mode"_a.none() = false,
             "return_indices"_a.none() = false, "count_include_pad"_a.none() = false,
             "divisor"_a.none() = nb::none());
  module.def("plan_rearrangement", plan_rearrangement, "op"_a.none(), "shape"_a.none(),
             "dtype"_a.none(), "layout"_a.none(), "block"_a.none(), "mode"_a.none() = "DCR");
  module.def("op_name", [](nb::handle name) { return name_of(read_op(name)); }, "name"_a.none());
  module.def("parse", parse, "text"_a, "shape"_a, "dtype"_a, "layout"_a);

  module.def("import_dlpack", import_dlpack, "capsule"_a.none());
  module.def("export_dlpack", export_dlpack, "array"_a, "code"_a);

  module.def(
      "set_num_threads",
      [](nb::handle threads) {
        check(set_num_threads(ArgumentReader("set_num_threads").integer("thread count", threads)));
      },
      "threads"_a.none());
  module.def("get_num_threads", get_num_threads);
  module.def("version", version);
  module.def("cpu_target", cpu_target);
  module.def("cpu_targets", cpu_targets);
  module.def("devices", devices);
}

}  // namespace
}  // namespace poolkit::python

NB_MODULE(_core, module) {
  // Plans that daemon threads hold at exit are no leak worth a warning.
  nb::set_leak_warnings(false);
  poolkit::python::define(module);
}
