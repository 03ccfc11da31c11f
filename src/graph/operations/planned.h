// The library's own ops as operations. Their plans do all validation.
#pragma once

#include "graph/base/operation.h"
#include "ops/implementation.h"

namespace poolkit::graph {

struct Planned {
  /// How many inputs come before those of the plan: 1 if it lacks x, and else 0.
  int extra_inputs() const;
  bool reads_only_shape(int input) const;
  bool takes_boxes() const { return other_input_of(op) == "boxes"; }

  /// A copy with one of its lists replaced.
  Result<Planned> with_list(std::string_view name, const PerAxis& values) const;

  /// For enough inputs, all of them known.
  Problem problem(const Types& inputs) const;
  PlanResult implementation(const Types& inputs) const;

  Op op;
  Options options;
  int64_t input_count;
  bool check = true;
  /// Turns a gradient that goes to argmax positions into what `implement_at_argmax` plans.
  bool at_argmax = false;
};

OperationPtr make_planned(Planned planned);
/// Null for any other operation.
const Planned* planned_of(const Operation& operation);

// planned_types.cc
Result<Types> infer_planned(const Planned& planned, const Types& inputs, const Pendings& pending);

// planned_gradients.cc
bool passes_planned_gradient(const Planned& planned, int input);
Status add_planned_gradient(const Planned& planned, Backward& backward);

}  // namespace poolkit::graph
