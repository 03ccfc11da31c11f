// CUDA memory, streams and events. A device is its number, and a stream or an address an integer.
#pragma once

#include <nanobind/nanobind.h>

namespace poolkit::python {

void define_cuda(nanobind::module_& module);

}  // namespace poolkit::python
