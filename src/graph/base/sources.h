// The operations that compute nothing from other values' elements.
#pragma once

#include <array>

#include "graph/base/operation.h"

namespace poolkit::graph {

/// A zero of any dtype.
inline constexpr std::array<std::byte, 16> kZeroElement{};

OperationPtr make_placeholder(TensorType type);
bool is_placeholder(const Operation& operation);

/// The tensor is row-major and on the CPU.
OperationPtr make_constant(Tensor tensor);
/// Null for any other operation.
std::shared_ptr<const Tensor> constant_of(const Operation& operation);

/// Repeats its first input, a scalar. Without a shape, it takes that of its second input.
OperationPtr make_fill(std::optional<Shape> shape);

OperationPtr make_shape_of();

}  // namespace poolkit::graph
