// Splitting a box of outputs into blocks whose windows all have the same real taps. Inside a
// block, padding is gone: this is why time follows the in-bounds elements.
#pragma once

#include <algorithm>
#include <array>

#include "cpu/window/problem.h"

namespace poolkit::cpu {

struct Segment {
  Range outputs;
  Range taps;
  /// This axis's factor of the divisor.
  int64_t counted = 0;
  /// From one window to the next. Only adaptive axes have more than one, and it may be 0.
  int64_t stride = 0;
};

class Block {
 public:
  explicit Block(const Axes& axes) : axes_(axes) {}

  const Segment& operator[](int axis) const { return segments_[axis]; }
  const Segment& innermost() const { return segments_[std::max(axes_.size(), 1) - 1]; }

  /// The number of in-bounds elements in each window.
  int64_t elements() const {
    int64_t product = 1;
    for (int axis = 0; axis < axes_.size(); ++axis) product *= segments_[axis].taps.count;
    return product;
  }

  double divisor(const WindowDesc& desc) const {
    if (desc.divisor != 0) return static_cast<double>(desc.divisor);
    double product = 1;
    for (int axis = 0; axis < axes_.size(); ++axis) {
      product *= static_cast<double>(segments_[axis].counted);
    }
    return std::max(product, 1.0);
  }

  Index count() const {
    return each([&](int axis) { return segments_[axis].outputs.count; });
  }

  /// The block's first output, counted from the corner of `box`.
  Index corner_in(const Box& box) const {
    return each([&](int axis) { return segments_[axis].outputs.begin - box.begin[axis]; });
  }

  // The rest need `elements() > 0`. Then every stride that they take joins two in-bounds elements,
  // so none can overflow, however large the stride or dilation.

  /// The first in-bounds element of the first window.
  Index first_element() const {
    return each([&](int axis) {
      return axes_[axis].element(segments_[axis].outputs.begin, segments_[axis].taps.begin);
    });
  }

  /// From one window to the next, in a grid with these strides.
  Index window_strides(const Index& stride) const {
    return each([&](int axis) {
      return segments_[axis].outputs.count > 1 ? segments_[axis].stride * stride[axis] : 0;
    });
  }

  /// From one tap to the next.
  Index tap_strides(const Index& stride) const {
    return each([&](int axis) {
      return segments_[axis].taps.count > 1 ? axes_[axis].dilation * stride[axis] : 0;
    });
  }

  /// Calls `visit(*this)` for each block of `box`. The interior goes first, so that it reads
  /// memory in order and the thin borders find theirs in the cache.
  template <class Visit>
  void for_each(const Box& box, const Visit& visit, int level = 0) {
    if (level == axes_.size()) return visit(*this);
    const Axis& axis = axes_[level];
    const Range outputs{box.begin[level], box.count[level]};
    const Range inside = range_between(std::max(outputs.begin, axis.interior.begin),
                                       std::min(outputs.end(), axis.interior.end()));
    if (inside.count > 0) {
      segments_[level] = {inside, {0, axis.window}, axis.window, axis.stride};
      for_each(box, visit, level + 1);
    }
    const int64_t split = inside.count > 0 ? inside.begin : outputs.end();
    for (const Range border : {range_between(outputs.begin, split),
                               range_between(split + inside.count, outputs.end())}) {
      for (int64_t at = border.begin; at < border.end(); at = segments_[level].outputs.end()) {
        segments_[level] = segment_from(axis, at, border.end());
        for_each(box, visit, level + 1);
      }
    }
  }

 private:
  template <class Value>
  Index each(const Value& value) const {
    Index result{};
    for (int axis = 0; axis < axes_.size(); ++axis) result[axis] = value(axis);
    return result;
  }

  static Segment segment_from(const Axis& axis, int64_t begin, int64_t end) {
    const Range real{0, axis.input};
    Segment segment{{begin, 1}, axis.taps_on(begin, real), axis.taps_on(begin, axis.counted).count};
    for (int64_t at = begin + 1; at < end; ++at, ++segment.outputs.count) {
      const int64_t stride = axis.element(at, 0) - axis.element(at - 1, 0);
      if (at == begin + 1) segment.stride = stride;
      if (stride != segment.stride || axis.taps_on(at, real) != segment.taps ||
          axis.taps_on(at, axis.counted).count != segment.counted) {
        break;
      }
    }
    return segment;
  }

  const Axes& axes_;
  std::array<Segment, kMaxRank> segments_;
};

template <class Visit>
void for_each_block(const Axes& axes, const Box& box, const Visit& visit) {
  Block(axes).for_each(box, visit);
}

/// For scalar work. Calls `visit(at, elements)` for each window of `box` that has an in-bounds
/// element. `at.source` is the offset of its first element in a grid that starts at the element
/// `corner`, and `elements` walks on from there. `at.target` is its row-major number in the box.
template <class Visit>
void for_each_window(const Axes& axes, const Box& box, const Index& corner, const Index& stride,
                     const Visit& visit) {
  const int rank = axes.size();
  const Index dense = dense_strides(rank, box.count);
  for_each_block(axes, box, [&](const Block& block) {
    if (block.elements() == 0) return;
    const Index tap_stride = block.tap_strides(stride);
    Nest elements;
    for (int axis = 0; axis < rank; ++axis)
      elements.add(block[axis].taps.count, {tap_stride[axis]});
    const Offsets first{dot(rank, minus(rank, block.first_element(), corner), stride),
                        dot(rank, block.corner_in(box), dense)};
    for_each_point(copy_nest(rank, block.count(), block.window_strides(stride), dense),
                   [&](const Offsets& at) { visit(first + at, elements); });
  });
}

}  // namespace poolkit::cpu
