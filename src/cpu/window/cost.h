// Estimates of time, in cycles, by which a kernel and its tile are chosen. They assume 32-byte
// vectors on every target, so that a plan does not depend on the processor. They were fitted with
// the kernel benchmark, and only their ratios matter.
#pragma once

#include "cpu/window/problem.h"

namespace poolkit::cpu {

/// Setting up one call of a micro-kernel.
inline constexpr double kCallCycles = 200;

inline double real(int64_t value) { return static_cast<double>(value); }

/// The product of `factor(axis)` over the axes, in floating point because it may be vast.
template <class Factor>
double product_over(const Axes& axes, const Factor& factor) {
  double product = 1;
  for (const Axis& axis : axes) product *= real(factor(axis));
  return product;
}

double real_volume(int rank, const Index& count);

/// The most real taps of a window, leaving out the innermost `skipped` axes.
double tap_count(const WindowProblem& problem, int skipped = 0);

/// Vectors that cover `elements` in a row.
double vectors_in(const WindowProblem& problem, double elements);

/// Loading one vector and combining it.
double tap_cycles(const WindowProblem& problem);

/// The bytes of x and y.
double traffic_bytes(const WindowProblem& problem);

/// Reading the source and writing the target once, which no kernel can avoid.
double memory_cycles(const WindowProblem& problem);

/// One pass in scratch that writes `count` elements, with `taps` taps and this stride along `axis`.
double pass_cycles(const WindowProblem& problem, const Index& count, int axis, int64_t stride,
                   double taps);

/// The whole problem, if each tile of an `extent` takes `cycles` and cycles through `bytes`.
double tiled_cycles(const WindowProblem& problem, const Index& extent, const Index& tile,
                    double cycles, double bytes);

/// Visiting every in-bounds element of every window, with vectors along the outputs.
double direct_cycles(const WindowProblem& problem, const Index& tile);

/// How many blocks the tiles of the output split into.
double block_count(const WindowProblem& problem, const Index& tile);

}  // namespace poolkit::cpu
