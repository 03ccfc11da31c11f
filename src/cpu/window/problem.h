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

/// A range of outputs, elements or taps.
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
  Axis(const WindowAxis& axis, Range counted_elements);
  /// An untouched axis.
  explicit Axis(int64_t extent);

  /// The elements that an average's divisor counts.
  Range counted;
  /// The outputs whose taps are all in-bounds elements. None if the axis is adaptive.
  Range interior;

  int64_t element(int64_t at_output, int64_t tap) const {
    if (adaptive) return scale(at_output, input, output, false) + tap;
    return at_output * stride - before + tap * dilation;
  }

  /// The taps of an output that fall on `elements`.
  Range taps_on(int64_t at_output, Range elements) const {
    const int64_t start = element(at_output, 0);
    const int64_t taps = adaptive ? scale(at_output + 1, input, output, true) - start : window;
    return range_between(std::max<int64_t>(ceil_divide(elements.begin - start, dilation), 0),
                         std::min(ceil_divide(elements.end() - start, dilation), taps));
  }

  /// The outputs whose windows reach over `elements`, existing or not.
  Range outputs_over(Range elements) const {
    if (adaptive) {
      return range_between(scale(elements.begin, output, input, false),
                           scale(elements.end(), output, input, true));
    }
    return range_between(ceil_divide(elements.begin + before - span() + 1, stride),
                         ceil_divide(elements.end() + before, stride));
  }

  /// Those of them that exist.
  Range real_outputs_over(Range elements) const {
    const Range all = outputs_over(elements);
    return range_between(std::max<int64_t>(all.begin, 0), std::min(all.end(), output));
  }

  /// A range of in-bounds elements that holds all those of `outputs`.
  Range elements_under(Range outputs) const {
    return range_between(std::max<int64_t>(element(outputs.begin, 0), 0),
                         std::min(element(outputs.end() - 1, window - 1) + 1, input));
  }

  /// Bounds on the lengths of `elements_under` and `outputs_over`.
  int64_t max_elements_under(int64_t outputs) const {
    const int64_t moved =
        adaptive ? scale(outputs - 1, input, output, true) : (outputs - 1) * stride;
    return static_cast<int64_t>(std::min<Wide>(Wide{moved} + span(), input));
  }
  int64_t max_outputs_over(int64_t elements) const {
    if (adaptive) return scale(elements, output, input, true) + 1;
    return static_cast<int64_t>(ceil_divide<Wide>(Wide{elements} + span() - 1, stride));
  }

  /// The most in-bounds elements that a window has.
  int64_t max_elements() const { return std::min(window, ceil_divide(input, dilation)); }
  /// The most windows that reach over one element.
  int64_t max_windows() const {
    return adaptive ? max_outputs_over(1) : std::min({window, output, ceil_divide(span(), stride)});
  }

  // These two need an axis that is not adaptive.

  /// The same axis without the leading and trailing taps that never fall on an in-bounds element.
  /// Its window is 0 if no tap is left. Its `counted` no longer gives the divisor.
  Axis trimmed() const;
  /// The same axis as if the input were only `elements`.
  Axis restricted(Range elements) const;
};

using Axes = SmallVector<Axis, kMaxRank>;

/// The axes are those of `lower_axes`.
struct WindowProblem {
  /// The task's output must not be empty, and the geometry has no base dilation.
  WindowProblem(const WindowGeometry& geometry, const WindowDesc& desc,
                const PerTensor<StrideArray>& strides);

  int rank() const { return axes.size(); }
  bool finds_argmax() const { return desc.finds_argmax(); }
  Reducer reducer() const { return desc.reducer(); }
  /// The type of values in scratch. Comparing them needs no wider one.
  DType work() const { return desc.kind == WindowKind::min_max ? dtype : work_type(dtype); }
  bool is_adaptive() const {
    return std::any_of(axes.begin(), axes.end(), [](const Axis& axis) { return axis.adaptive; });
  }

  /// The most in-bounds elements that a window has.
  int64_t window_elements() const {
    int64_t elements = 1;
    for (const Axis& axis : axes) elements *= axis.max_elements();
    return elements;
  }

  /// The extents that tiles cover: those of dx where it is gathered, and otherwise those of y.
  const Index& tiled() const { return gathers_dx() ? input : output; }
  bool gathers_dx() const {
    return desc.kind == WindowKind::average_grad || desc.kind == WindowKind::lp_grad;
  }
  /// `Axis::elements_under` and `Axis::real_outputs_over`, for all axes.
  Box elements_under(const Box& outputs) const;
  Box outputs_over(const Box& elements) const;

  WindowDesc desc;
  DType dtype;
  Axes axes;
  Index input{};
  Index output{};
  PerTensor<Index> stride;
  /// Whether tiles get copies of parts of the tensors, whose strides may differ from these.
  bool staged = false;
  /// An argmax's position is `position_origin + dot(element, position_stride)`, which is never
  /// negative. For the tasks with indices it is the index. For `argmax_grad_grad` it is the offset
  /// from the lowest element of dx. For `argmax_grad` it is row-major over the axes, less any long
  /// untouched ones at the end.
  Index position_stride{};
  int64_t position_origin = 0;
  /// The axes from the slowest-moving tap to the fastest. For argmax positions this is the tensor's
  /// own order, which settles ties; otherwise it is memory order.
  SmallVector<int, kMaxRank> tap_order;
};

}  // namespace poolkit::cpu
