// Sessions, and what they explain.
#pragma once

#include <nanobind/nanobind.h>

namespace poolkit::python {

void define_session(nanobind::module_& module);

}  // namespace poolkit::python
