// The passes that rewrite the IR, each in its file rewrite_*.cc, and what they share.
#pragma once

#include <optional>

#include "graph/compiler/ir.h"
#include "graph/operations/planned.h"
#include "ops/families/geometry.h"

namespace poolkit::graph {

// They keep the type of every value, and cannot fail.
void rewrite_peaks(Ir& ir, Device device);
void rewrite_indices(Ir& ir);
void rewrite_cascades(Ir& ir);
void rewrite_permutations(Ir& ir);

/// The geometry of `node` if it is an `op` with stride 1, no indices and no run-time argument. It
/// is computed for extents of 1, since at stride 1 the padding does not depend on the extents.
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
