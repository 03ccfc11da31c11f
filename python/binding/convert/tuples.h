// Shapes and other lists of integers as Python tuples.
#pragma once

#include <nanobind/nanobind.h>

#include <vector>

#include "poolkit/problem.h"

namespace poolkit::python {

/// The item type is for the stub.
template <class Item>
using TupleOf = nanobind::typed<nanobind::tuple, Item, nanobind::ellipsis>;

TupleOf<int64_t> tuple_of(const std::vector<int64_t>& values);
nanobind::tuple tuple_of(const std::vector<Margins>& margins);
/// With None for each unknown extent.
nanobind::tuple partial_tuple_of(const Shape& shape);

}  // namespace poolkit::python
