#pragma once

#include <optional>

#include "graph/base/node.h"
#include "graph/operations/planned.h"
#include "ops/families/window_arguments.h"

namespace poolkit::graph {

/// The windows of a settled `op` that has stride 1, no indices and no pending argument. They are
/// those for extents of 1, and with that stride their padding is the same for any others.
inline std::optional<WindowGeometry> unit_stride_windows(const Node& node, Op op) {
  const Planned* planned = planned_of(*node.operation);
  if (planned == nullptr || planned->op != op || node.outputs.size() > 1 ||
      !node.arguments.empty()) {
    return {};
  }
  const TensorType& x = node.inputs[0].type();
  auto geometry = window_geometry_of(planned->problem({{x.dtype, Shape(x.shape.size(), 1)}}));
  if (!geometry.ok()) return {};
  for (const WindowAxis& axis : geometry->axes()) {
    if (axis.stride != 1) return {};
  }
  return std::move(geometry).value();
}

}  // namespace poolkit::graph
