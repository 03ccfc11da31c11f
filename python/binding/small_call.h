// A shortcut for ops on small NumPy arrays, whose time would otherwise go on planning and Python.
#pragma once

#include <nanobind/nanobind.h>

namespace poolkit::python {

void define_small_call(nanobind::module_& module);

}  // namespace poolkit::python
