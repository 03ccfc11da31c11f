#include "planning.h"

#include "arguments.h"
#include "errors.h"
#include "options.h"

namespace nb = nanobind;

namespace poolkit::python {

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

}  // namespace poolkit::python
