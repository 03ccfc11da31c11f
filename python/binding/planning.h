// Making a plan from Python's arguments.
#pragma once

#include <nanobind/nanobind.h>

#include "poolkit/plan.h"

namespace poolkit::python {

Op read_op(nanobind::handle name);

/// `other_shape` may be None.
Plan make_plan(nanobind::handle op_name, nanobind::handle shape, nanobind::handle dtype,
               const nanobind::dict& keywords, nanobind::handle other_shape);

}  // namespace poolkit::python
