// A window geometry, lowered onto the memory of its tensors.
#pragma once

#include <algorithm>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "core/window_geometry.h"
#include "cpu/grid.h"
#include "cpu/micro.h"

namespace poolkit::cpu {

enum class WindowTask {
  max,               ///< x to y
  average,           ///< x to y
  max_with_indices,  ///< x to y and indices
  max_grad,          ///< x and y to dx
  max_grad_grad,     ///< x and dx to y
  indices_grad,      ///< indices and y to dx
  average_grad,      ///< y to dx
};

/// What to compute over a geometry.
struct WindowJob {
  WindowTask task = WindowTask::max;
  bool count_padding = false;
  /// A fixed divisor for averages, or 0 to count cells.
  int64_t divisor = 0;

  bool operator==(const WindowJob&) const = default;
};

/// Something for each tensor that a task may have. x and dx have the input's shape; y and indices
/// have the output's.
template <class T>
struct PerTensor {
  T x{};
  T dx{};
  T y{};
  T indices{};

  bool operator==(const PerTensor&) const = default;
};

/// A range of outputs, cells or taps.
struct Range {
  int64_t begin = 0;
  int64_t count = 0;

  int64_t end() const { return begin + count; }
  bool operator==(const Range&) const = default;
};

/// [begin, end), or {0, 0} if that is empty.
inline Range range_between(int64_t begin, int64_t end) {
  return end > begin ? Range{begin, end - begin} : Range{};
}

struct Axis : WindowAxis {
  Axis() = default;
  Axis(const WindowAxis& axis, Range counted_cells);
  /// An untouched axis.
  explicit Axis(int64_t extent);

  /// The cells that an average's divisor counts.
  Range counted;
  /// The outputs whose taps are all real cells.
  Range interior;

  int64_t cell(int64_t at_output, int64_t tap) const {
    return at_output * stride - before + tap * dilation;
  }

  /// The taps of an output that fall on `cells`.
  Range taps_on(int64_t at_output, Range cells) const {
    const int64_t start = cell(at_output, 0);
    return range_between(std::max<int64_t>(ceil_divide(cells.begin - start, dilation), 0),
                         std::min(ceil_divide(cells.end() - start, dilation), window));
  }

  /// The outputs whose windows reach over `cells`, existing or not.
  Range outputs_over(Range cells) const {
    return range_between(ceil_divide(cells.begin + before - span() + 1, stride),
                         ceil_divide(cells.end() + before, stride));
  }

  /// Those of them that exist.
  Range real_outputs_over(Range cells) const {
    const Range all = outputs_over(cells);
    return range_between(std::max<int64_t>(all.begin, 0), std::min(all.end(), output));
  }

  /// The most real cells that a window has.
  int64_t most_cells() const { return std::min(window, ceil_divide(input, dilation)); }
  /// The most windows that reach over one cell.
  int64_t most_windows() const { return std::min({window, output, ceil_divide(span(), stride)}); }

  /// The same axis without the leading and trailing taps that never fall on a real cell. Its
  /// window is 0 if no tap is left. Its `counted` no longer gives the divisor.
  Axis trimmed() const;
  /// The same axis as if the input were only `cells`.
  Axis restricted(Range cells) const;
};

using Axes = SmallVector<Axis, kMaxRank>;

/// Unit axes are dropped, neighbours that behave as one are merged, and the rest are sorted from
/// the outermost in memory to the innermost. There is always at least one.
struct WindowProblem {
  /// The task's output must not be empty.
  WindowProblem(const WindowGeometry& geometry, const WindowJob& job,
                const PerTensor<Steps>& steps);

  int rank() const { return axes.size(); }
  bool finds_winners() const {
    return job.task == WindowTask::max_with_indices || job.task == WindowTask::max_grad ||
           job.task == WindowTask::max_grad_grad;
  }
  Reducer reducer() const {
    return job.task == WindowTask::average || job.task == WindowTask::average_grad ? Reducer::sum
                                                                                   : Reducer::max;
  }

  WindowJob job;
  DType dtype;
  Axes axes;
  Index input{};
  Index output{};
  PerTensor<Index> step;
  /// A winner's position is `position_origin + dot(cell, position_step)`, which is never negative.
  /// For the tasks with indices it is the index. For `max_grad_grad` it is the offset from the
  /// lowest element of dx. For `max_grad` it is row-major over the axes, less any long untouched
  /// ones at the end.
  Index position_step{};
  int64_t position_origin = 0;
  /// The axes from the slowest-moving tap to the fastest. For winners this is the tensor's own
  /// order, which settles ties; otherwise it is memory order.
  SmallVector<int, kMaxRank> tap_order;
};

}  // namespace poolkit::cpu
