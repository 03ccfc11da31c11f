// The micro-kernels that add up values. They work in scratch, on planes of doubles: one for each
// part of a state, and one only for values and for results.
#pragma once

#include <array>
#include <span>

#include "cpu/base/nest.h"
#include "poolkit/options.h"

namespace poolkit::cpu {

/// What is kept of a part of a window.
enum class Moments {
  sum,          ///< Where no value is skipped.
  counted_sum,  ///< A sum and a count.
  variance,     ///< A count, one of the values, and the deviations from that and their squares.
};

constexpr int planes_of(Moments moments) {
  return moments == Moments::sum ? 1 : moments == Moments::counted_sum ? 2 : 4;
}

/// The doubles that the widest loop takes at a time. Any run may be overrun by as many.
inline constexpr int64_t kBundle = 8;

/// How a state becomes a result.
struct Finish {
  Statistic statistic;
  /// The count for `Moments::sum`.
  double taps;
  double min_count;
  double ddof;
};

struct MomentStep {
  const double* source;
  double* target;
  /// From one plane to the next. It is 0 for values in the source, and for results in the target.
  int64_t source_plane;
  int64_t target_plane;
  Finish finish;
};

/// Windows along the rows of a matrix, whose `columns` are one, or at least a bundle.
struct RowWindows {
  int64_t outputs;
  int64_t window;
  /// 1, or the window.
  int64_t stride;
  int64_t columns;
};

/// Where each line of a bundle starts.
using BundleOffsets = std::array<int64_t, kBundle>;

struct MomentLoops {
  /// Combines the taps of each point of a nest, whose lanes are dense.
  void (*taps)(const MomentStep& step, const Nest& nest, std::span<const int64_t> taps);
  /// Van Herk's method, on `matrices` that follow one another. `suffixes` has room for the states
  /// of a window's rows or of all outputs, whichever are fewer, in up to a bundle of columns.
  void (*scan)(const MomentStep& step, int64_t matrices, const RowWindows& windows,
               double* suffixes);
  /// These transpose `length` doubles of each line into a matrix with a bundle of columns, and
  /// back.
  void (*bundle)(const double* lines, const BundleOffsets& starts, int64_t length, double* matrix);
  void (*unbundle)(const double* matrix, int64_t length, double* lines,
                   const BundleOffsets& starts);
};

MomentLoops moment_loops(Moments moments);

}  // namespace poolkit::cpu
