// The op table, as `_core.ops`.
#pragma once

#include <nanobind/nanobind.h>

#include "ops/op_table.h"

namespace poolkit::python {

/// From a name in any spelling that problem strings allow.
Op read_op(nanobind::handle name);

/// `OpRow::reads_only_shape_of_x` for keywords, among which required ones may be missing.
bool reads_only_shape_of_x(const OpRow& row, const nanobind::dict& keywords, size_t input_count);

}  // namespace poolkit::python
