// The library's own ops as operations. Their plans do all validation.
#pragma once

#include "graph/base/operation.h"
#include "ops/implementation.h"

namespace poolkit::graph {

/// An op with its options.
struct Planned {
  /// `infer` refuses an op outside the enumeration, and all else comes after that.
  const OpRow& row() const { return row_of(op); }
  /// How many inputs come before those of the plan: 1 for the value that gives `input_shape`.
  int extra_inputs() const { return row().has(kTakesInputShape) ? 1 : 0; }
  bool reads_only_shape(int input) const;
  bool takes_boxes() const { return row().computes.family == OpFamily::boxes; }

  /// A copy whose list option `name` is `values`.
  Result<Planned> with_list(std::string_view name, const PerAxis& values) const;

  /// These two need all of the op's inputs, with no unknown extent.
  Problem problem(const Types& inputs) const;
  PlanResult implementation(const Types& inputs) const;

  Op op;
  Options options;
  int64_t input_count;
  bool check = true;
  /// For the backward op of a max or min: plan its transpose instead, with `implement_at_argmax`.
  bool at_argmax = false;
};

enum class Indices { none, int64, compact };

/// The options with that choice of indices, if their struct has one.
Options with_indices(Options options, Indices indices);

OperationPtr make_planned(Planned planned);
/// Null for any other operation.
const Planned* planned_of(const Operation& operation);

// planned_types.cc
Result<Types> infer_planned(const Planned& planned, const Types& inputs,
                            const PendingArguments& pending);

// planned_gradients.cc
bool passes_planned_gradient(const Planned& planned, int input);
Status add_planned_gradient(const Planned& planned, Backward& backward);

}  // namespace poolkit::graph
