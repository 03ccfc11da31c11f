// Nodes that call Python.
#pragma once

#include <nanobind/nanobind.h>

#include "poolkit/graph.h"

namespace poolkit::python {

/// Calls the methods of a `Callbacks` of user_node.py, from any thread. It only borrows the
/// object, which the Python graph holds, so that the collector sees a cycle through a user's
/// function.
UserOp user_op_of(nanobind::handle callbacks);

}  // namespace poolkit::python
