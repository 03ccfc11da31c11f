// poolkit._core. It is private: the package's Python is the public API.

#include "module.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "convert/arguments.h"
#include "convert/dlpack.h"
#include "errors.h"
#include "ops.h"
#include "package.h"
#include "poolkit/executor.h"
#include "poolkit/info.h"
#include "poolkit/stats.h"
#include "signals.h"
#include "torch/taps.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace poolkit::python {
namespace {

void define(nb::module_& module) {
  module.def("initialize", initialize, "errors"_a, "numpy"_a, "operand_type"_a, "value_type"_a,
             "dtype_names"_a);
  module.def("add_dtype", add_dtype, "dtype"_a, "name"_a);
  module.def("dlpack_access", dlpack_access, "capsule"_a.none());
  module.def(
      "import_dlpack", import_dlpack, "capsule"_a.none(),
      nb::sig(
          "def import_dlpack(capsule: object) -> tuple[numpy.typing.NDArray[typing.Any], int]"));
  module.def("export_dlpack", export_dlpack, "array"_a, "code"_a,
             nb::sig("def export_dlpack(array: object, code: int) -> typing.Any"));

  module.def(
      "set_num_threads",
      [](nb::handle threads) {
        check(set_num_threads(ArgumentReader("set_num_threads").integer("thread count", threads)));
      },
      "threads"_a.none());
  module.def("get_num_threads", get_num_threads);
  module.def(
      "run_count",
      [](nb::handle name) {
        const Op op = read_op(name);
        return run_count(op) + (op == Op::max_pool_grad ? pytorch::scatter_count() : 0);
      },
      "op"_a);
  module.def("version", version);
  module.def("cpu_target", cpu_target);
  module.def("cpu_targets", cpu_targets);
  define_ops(module);
  define_plans(module);
  define_call(module);
  define_cuda(module);
  define_torch(module);
  define_graph(module);
  define_session(module);
}

}  // namespace
}  // namespace poolkit::python

NB_MODULE(_core, module) {
  // Plans that daemon threads hold at exit are no leak worth a warning.
  nb::set_leak_warnings(false);
  poolkit::python::find_main_thread();
  poolkit::python::define(module);
}
