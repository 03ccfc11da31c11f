// Plans: making them from Python's arguments, and running them.
#pragma once

#include <nanobind/nanobind.h>

#include "poolkit/plan.h"

namespace poolkit::python {

Op read_op(nanobind::handle name);

/// `other_shape` may be None.
Plan make_plan(nanobind::handle op_name, nanobind::handle shape, nanobind::handle dtype,
               const nanobind::dict& keywords, nanobind::handle other_shape);

void define_planning(nanobind::module_& module);

}  // namespace poolkit::python
