// Shortcuts for the usual calls on NumPy arrays, whose Python would take longer than a small op.
// Whatever they decline is left to the package.
#pragma once

#include <nanobind/nanobind.h>

namespace poolkit::python {

void define_shortcuts(nanobind::module_& module);

}  // namespace poolkit::python
