// Graphs, their values, and the functions that add nodes.
#pragma once

#include <nanobind/nanobind.h>

#include <vector>

#include "poolkit/graph.h"

namespace poolkit::python {

std::vector<Input> inputs_from(const nanobind::list& values);

}  // namespace poolkit::python
