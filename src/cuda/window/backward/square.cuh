// The common squares as types, for the backward kernels that are specialized for them.
#pragma once

#include "cuda/window/frame.h"

namespace poolkit::cuda {

/// Square windows of a constant size and stride. Along each axis, group g is the `kStride` elements
/// at which window g starts. The windows over them are that one and the `kEarlier` before it.
template <int kWindowElements, int kStrideElements>
struct Square {
  static constexpr int kWindow = kWindowElements;
  static constexpr int kStride = kStrideElements;
  static constexpr int kEarlier = (kWindow - 1) / kStride;

  /// Of the groups that have an in-bounds element.
  static int first_group(const WindowAxis& axis) { return static_cast<int>(axis.before / kStride); }
  static int64_t group_count(const WindowAxis& axis) {
    return (axis.input - 1 + axis.before) / kStride + 1 - first_group(axis);
  }
};

/// Calls `visit` with the square of a frame that `is_common_square`.
template <class Visit>
Status for_common_square(const Frame& frame, const Visit& visit) {
  if (frame.is_square(2, 2)) return visit(Square<2, 2>());
  return frame.is_square(3, 2) ? visit(Square<3, 2>()) : visit(Square<3, 1>());
}

}  // namespace poolkit::cuda
