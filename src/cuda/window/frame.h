// The form of a call that the fast kernels take: planes, up to three window axes, and lanes.
#pragma once

#include <array>
#include <optional>

#include "cuda/window/call.h"

namespace poolkit::cuda {

inline constexpr int kFrameAxes = 3;
inline constexpr int kDepth = 0;
inline constexpr int kRows = 1;
inline constexpr int kColumns = 2;

struct Frame {
  /// Nothing if the call needs more than 32 bits, or has a base dilation or more window axes.
  static std::optional<Frame> of(const Context& context, const WindowCall& call);

  /// Removes the innermost axis of the planes, of which there must be one, and returns it.
  LoweredAxis take_inner_planes();

  /// Whether the axis is only there to fill the frame.
  bool lacks(int axis) const { return axes[axis].axis.untouched(); }
  int64_t lane_count() const { return lanes.axis.input; }
  int64_t plane_count() const { return count_over(planes, &WindowAxis::input); }
  /// The most in-bounds elements that a window has.
  int64_t window_elements() const;

  /// Whether neither of the last two axes has dilation or bins, and there is no third.
  bool is_plain() const;
  /// Whether both are moreover windows of this size and stride, each with an in-bounds element.
  bool is_square(int64_t window, int64_t stride) const;
  /// Whether they are those of most networks, for which kernels are specialized.
  bool is_common_square() const { return is_square(2, 2) || is_square(3, 2) || is_square(3, 1); }

  /// Whether a plain frame's positions and ties go by its rows as they lie in memory.
  bool goes_by_rows(WindowKind kind) const;

  /// Whether the lanes are whole packs of 16 bytes in every tensor, given aligned first elements.
  bool has_packed_lanes(const WindowCall& call) const;

  /// Whether the first elements are aligned too, so that a kernel can move those packs.
  bool moves_packs(const WindowCall& call) const;

  /// Whether a tensor is row-major over planes, axes and lanes, with these extents.
  bool is_dense(StrideOf tensor, int64_t WindowAxis::* extent) const;

  /// The untouched axes, but for the lanes.
  LoweredAxes planes{};
  /// In memory order. Unit axes fill up the front.
  std::array<LoweredAxis, kFrameAxes> axes{};
  /// The innermost axis if it is untouched, and otherwise a unit axis.
  LoweredAxis lanes{};
};

/// For an axis with neither dilation nor bins.
bool has_no_empty_window(const WindowAxis& axis);

/// A block reuses more of what it loads if it spans many columns, and so only a chunk of the packs
/// of lanes. That is still whole lines of the cache.
int64_t packs_in_chunk(int64_t packs);

/// Whether the first element of each tensor is at a multiple of 16 bytes.
bool has_aligned_data(const WindowCall& call);

}  // namespace poolkit::cuda
