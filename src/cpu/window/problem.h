// A window geometry, lowered onto the memory of its tensors.
#pragma once

#include <algorithm>

#include "core/arithmetic.h"
#include "core/geometry/window_desc.h"
#include "core/geometry/window_geometry.h"
#include "core/shape.h"
#include "core/types.h"
#include "cpu/base/view.h"
#include "cpu/window/simd/micro.h"

namespace poolkit::cpu {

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

/// Has no base dilation.
struct Axis : WindowAxis {
  Axis() = default;
  Axis(const WindowAxis& axis, Range counted_cells);
  /// An untouched axis.
  explicit Axis(int64_t extent);

  /// The cells that an average's divisor counts.
  Range counted;
  /// The outputs whose taps are all real cells. None if the axis is adaptive.
  Range interior;

  int64_t cell(int64_t at_output, int64_t tap) const {
    if (adaptive) return scale(at_output, input, output, false) + tap;
    return at_output * stride - before + tap * dilation;
  }

  /// The taps of an output that fall on `cells`.
  Range taps_on(int64_t at_output, Range cells) const {
    const int64_t start = cell(at_output, 0);
    const int64_t taps = adaptive ? scale(at_output + 1, input, output, true) - start : window;
    return range_between(std::max<int64_t>(ceil_divide(cells.begin - start, dilation), 0),
                         std::min(ceil_divide(cells.end() - start, dilation), taps));
  }

  /// The outputs whose windows reach over `cells`, existing or not.
  Range outputs_over(Range cells) const {
    if (adaptive) {
      return range_between(scale(cells.begin, output, input, false),
                           scale(cells.end(), output, input, true));
    }
    return range_between(ceil_divide(cells.begin + before - span() + 1, stride),
                         ceil_divide(cells.end() + before, stride));
  }

  /// Those of them that exist.
  Range real_outputs_over(Range cells) const {
    const Range all = outputs_over(cells);
    return range_between(std::max<int64_t>(all.begin, 0), std::min(all.end(), output));
  }

  /// A range of real cells that holds all those of `outputs`.
  Range cells_under(Range outputs) const {
    return range_between(std::max<int64_t>(cell(outputs.begin, 0), 0),
                         std::min(cell(outputs.end() - 1, window - 1) + 1, input));
  }

  /// Bounds on the lengths of `cells_under` and `outputs_over`.
  int64_t most_cells_under(int64_t outputs) const {
    const int64_t moved =
        adaptive ? scale(outputs - 1, input, output, true) : (outputs - 1) * stride;
    return static_cast<int64_t>(std::min<Wide>(Wide{moved} + span(), input));
  }
  int64_t most_outputs_over(int64_t cells) const {
    if (adaptive) return scale(cells, output, input, true) + 1;
    return static_cast<int64_t>(ceil_divide<Wide>(Wide{cells} + span() - 1, stride));
  }

  /// The most real cells that a window has.
  int64_t most_cells() const { return std::min(window, ceil_divide(input, dilation)); }
  /// The most windows that reach over one cell.
  int64_t most_windows() const {
    return adaptive ? most_outputs_over(1)
                    : std::min({window, output, ceil_divide(span(), stride)});
  }

  // These two need an axis that is not adaptive.

  /// The same axis without the leading and trailing taps that never fall on a real cell. Its
  /// window is 0 if no tap is left. Its `counted` no longer gives the divisor.
  Axis trimmed() const;
  /// The same axis as if the input were only `cells`.
  Axis restricted(Range cells) const;
};

using Axes = SmallVector<Axis, kMaxRank>;

/// The axes are those of `lower_axes`.
struct WindowProblem {
  /// The task's output must not be empty, and the geometry has no base dilation.
  WindowProblem(const WindowGeometry& geometry, const WindowJob& job,
                const PerTensor<Steps>& steps);

  int rank() const { return axes.size(); }
  bool finds_winners() const { return job.finds_winners(); }
  Reducer reducer() const { return job.reducer(); }
  /// The type of values in scratch. Comparing them needs no wider one.
  DType work() const { return job.task == WindowTask::extreme ? dtype : work_type(dtype); }
  bool is_adaptive() const {
    return std::any_of(axes.begin(), axes.end(), [](const Axis& axis) { return axis.adaptive; });
  }

  /// The most real cells that a window has.
  int64_t window_cells() const {
    int64_t cells = 1;
    for (const Axis& axis : axes) cells *= axis.most_cells();
    return cells;
  }

  /// The extents that tiles cover: those of dx where it is gathered, and otherwise those of y.
  const Index& tiled() const { return gathers_dx() ? input : output; }
  bool gathers_dx() const {
    return job.task == WindowTask::average_grad || job.task == WindowTask::lp_grad;
  }
  /// `Axis::cells_under` and `Axis::real_outputs_over`, for all axes.
  Box cells_under(const Box& outputs) const;
  Box outputs_over(const Box& cells) const;

  WindowJob job;
  DType dtype;
  Axes axes;
  Index input{};
  Index output{};
  PerTensor<Index> step;
  /// Whether tiles get copies of parts of the tensors, whose steps may differ from these.
  bool staged = false;
  /// A winner's position is `position_origin + dot(cell, position_step)`, which is never negative.
  /// For the tasks with indices it is the index. For `winners_grad_grad` it is the offset from the
  /// lowest element of dx. For `winners_grad` it is row-major over the axes, less any long
  /// untouched ones at the end.
  Index position_step{};
  int64_t position_origin = 0;
  /// The axes from the slowest-moving tap to the fastest. For winners this is the tensor's own
  /// order, which settles ties; otherwise it is memory order.
  SmallVector<int, kMaxRank> tap_order;
};

}  // namespace poolkit::cpu
