// The operations that only graphs have, each in the file named beside it. Those that only gradients
// add are trusted to get the right number of inputs, but check their shapes.
#pragma once

#include "core/element_map.h"
#include "graph/base/operation.h"

namespace poolkit::graph {

// views.cc
OperationPtr make_reshape(ReshapeOptions options);
/// Its first input in the shape of its second.
OperationPtr make_reshape_like();
/// Its first input, which must have the shape of its second. `role` is for the error.
OperationPtr make_shape_check(std::string role);
OperationPtr make_stop_gradient();

// transpose.cc
OperationPtr make_transpose(PerAxis axes);

// slice.cc
OperationPtr make_slice(SliceOptions options);

// concat.cc
OperationPtr make_concat(int64_t axis);

// maps.cc
OperationPtr make_cast(DType dtype);
OperationPtr make_add();
/// Of float64 inputs of one shape, with a power for each.
OperationPtr make_power_product(double scale, std::initializer_list<Power> powers);

// adjoints.cc
/// From (dy, x), the gradient of a `reduce_window` that sums.
OperationPtr make_window_sum_grad(ReduceWindowOptions forward);
/// From (dy, x, indices), the gradient of `gather`.
OperationPtr make_gather_grad(GatherOptions forward, bool check);

// user_node.cc
OperationPtr make_user_node(UserOp op);

}  // namespace poolkit::graph
