// The gradient of an extreme is added up in bands of dx. A thread zeroes a band and adds to it from
// every window that reaches over it, in a fixed order, so it needs no atomics.
#pragma once

#include "cpu/window/problem.h"

namespace poolkit::cpu {

/// How dx is cut. The positions in a band are always one range.
struct Bands {
  /// With `whole_planes` no plane is cut, and any number of gradients may meet in one element.
  Bands(const WindowProblem& problem, bool whole_planes);

  /// The outputs whose windows reach over a band.
  Box outputs_over(const WindowProblem& problem, const Box& band) const;
  /// How far along the cut axis a band must be ready for the outputs in `part`.
  int64_t rows_reached(const WindowProblem& problem, const Box& band, const Box& part) const;

  /// The outermost axis that windows move along, or that indices count over.
  int cut = 0;
  /// The innermost axis that positions count over. Those inside it are untouched.
  int last_counted = 0;
  bool whole = false;
  Index tile{};
  /// What dy is widened to, and what it is added up in.
  DType term_type = DType::float32;
  DType sum_type = DType::float32;
  /// Whether the sums are made in dx itself, rather than in scratch.
  bool in_place = false;
};

}  // namespace poolkit::cpu
