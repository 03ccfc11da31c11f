// One axis of a window: which elements each output takes. This is the only place that knows about
// padding, strides, dilations and adaptive bins.
#pragma once

#include <algorithm>

#include "core/arithmetic.h"
#include "core/geometry/window_geometry.h"
#include "cpu/base/view.h"

namespace poolkit::cpu {

/// A range of outputs, elements or taps.
struct Range {
  int64_t begin = 0;
  int64_t count = 0;

  int64_t end() const { return begin + count; }
  bool contains(Range other) const { return other.begin >= begin && other.end() <= end(); }
};

/// [begin, end), or {0, 0} if that is empty.
inline Range range_between(int64_t begin, int64_t end) {
  return end > begin ? Range{begin, end - begin} : Range{};
}

inline Range range_of(const Box& box, int axis) { return {box.begin[axis], box.count[axis]}; }

/// The outputs `output + i * period`, for i below `outputs`. WindowTap j of the i-th takes the
/// element `element + i * stride + j * dilation`, and is tap `tap + j * tap_period` of the whole
/// window.
struct Phase {
  int64_t output = 0;
  int64_t outputs = 0;
  int64_t period = 1;
  int64_t element = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t taps = 0;
  int64_t tap = 0;
  int64_t tap_period = 1;
};

struct Axis : WindowAxis {
  /// Beyond this many phases, outputs are grouped by the elements that they share instead.
  static constexpr int64_t kMaxPhases = 8;

  Axis() = default;
  Axis(const WindowAxis& axis, bool count_padding);

  /// The axis along which a gradient flows back. Its taps are in reverse order, and a stride
  /// becomes a base dilation.
  Axis transposed() const;

  /// Where an output's first tap falls, among the elements and the gaps of a base dilation.
  int64_t start(int64_t at_output) const {
    return adaptive ? scale(at_output, input, output, false) : at_output * stride - before;
  }

  /// A range that holds all elements of `outputs`, before it is clipped to the input, and after.
  Range reach(Range outputs) const;
  Range elements_under(Range outputs) const;
  /// Skips `element` ahead if it lies in a gap that a dilation leaves between the taps of
  /// `outputs`.
  int64_t skip_gap(Range outputs, int64_t element) const;
  /// Bounds on the lengths of `reach` and `elements_under`.
  int64_t max_reach(int64_t outputs) const;
  int64_t max_elements_under(int64_t outputs) const { return std::min(max_reach(outputs), input); }

  /// The most in-bounds elements that a window has.
  int64_t max_taps() const;
  /// The taps of an output that a mean counts. There must be no base dilation.
  int64_t counted_taps(int64_t at_output) const {
    if (adaptive) return reach({at_output, 1}).count;
    const int64_t first = start(at_output);
    return range_between(std::max<int64_t>(ceil_divide(counted.begin - first, dilation), 0),
                         std::min(ceil_divide(counted.end() - first, dilation), window))
        .count;
  }
  /// Whether some window has no in-bounds element.
  bool may_have_empty_windows() const;
  bool has_borders() const { return interior.count < output; }

  /// The phase that starts at the first of `outputs`. Its taps may fall outside the input. The axis
  /// must not be adaptive.
  Phase phase_at(Range outputs) const;

  /// The outputs whose taps are all in bounds. For a transposed axis, those whose taps all fall on
  /// such outputs of the forward one. None if the axis is adaptive.
  Range interior;
  /// The elements that a mean counts, with or without the padding.
  Range counted;
  /// `period()`, which takes a division.
  int64_t phases = 1;
  /// Whether neighbouring outputs are best grouped by having the same elements. Such a segment has
  /// a stride of 0, and no tap numbers.
  bool repeats_windows = false;
};

using Axes = SmallVector<Axis, kMaxRank>;

/// Cuts outputs into segments: phases whose taps all fall on `elements`.
class Segments {
 public:
  /// Outputs outside `alike` each get a segment of their own, unless the axis repeats windows.
  Segments(const Axis& axis, Range outputs, Range elements, Range alike)
      : axis_(axis), outputs_(outputs), elements_(elements), alike_(alike) {}

  bool next(Phase& segment);

 private:
  Phase next_in_phase();
  Phase next_repeat();

  const Axis& axis_;
  Range outputs_;
  Range elements_;
  Range alike_;
  /// What is left of the current phase.
  Phase rest_;
  int64_t started_ = 0;
};

/// The last axis that is not untouched, or -1. Those inside it are the channels.
int innermost_window(const Axes& axes);

/// The elements inside an axis, which for the innermost window are its channels.
int64_t elements_inside(const Axes& axes, int axis);
double outputs_per_element(const Axes& axes);

/// `volume`, for extents whose product may exceed every integer type.
inline double real_volume(int rank, const Index& count) {
  double product = 1;
  for (int i = 0; i < rank; ++i) product *= static_cast<double>(count[i]);
  return product;
}

/// Moves `piece`, a part of the elements under `outputs` with at most these `extents`, on to the
/// next that holds a tap. Returns false after the last.
bool next_piece(const Axes& axes, const Box& outputs, const Index& extents, Box& piece);

/// These apply an axis's function to each axis of a box.
Box elements_under(const Axes& axes, const Box& outputs);
Index max_elements_under(const Axes& axes, const Index& outputs);
Axes transposed(const Axes& axes);

}  // namespace poolkit::cpu
