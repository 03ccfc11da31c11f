// The parts of the module. python/poolkit/_core.pyi is generated from what they define.
#pragma once

#include <nanobind/nanobind.h>

namespace poolkit::python {

void define_ops(nanobind::module_& module);
void define_plans(nanobind::module_& module);
void define_call(nanobind::module_& module);
void define_cuda(nanobind::module_& module);
void define_torch(nanobind::module_& module);
void define_graph(nanobind::module_& module);
void define_session(nanobind::module_& module);

}  // namespace poolkit::python
