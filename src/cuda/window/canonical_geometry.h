// The canonical form of a call, which the tuned kernels take: planes × depth × rows × columns ×
// lanes. Windows move along the three spatial axes. Planes are the untouched axes outside them,
// such as N and C of NCHW. Lanes are the untouched innermost axis, such as C of NHWC.
#pragma once

#include <array>
#include <optional>

#include "cuda/window/call.h"

namespace poolkit::cuda {

inline constexpr int kSpatialAxes = 3;
inline constexpr int kDepth = 0;
inline constexpr int kRows = 1;
inline constexpr int kColumns = 2;

struct CanonicalGeometry {
  /// Returns nothing if the call needs indices of more than 32 bits, or has a base dilation or more
  /// than three window axes.
  static std::optional<CanonicalGeometry> of(const Context& context, const WindowCall& call);

  /// Removes the innermost axis of the planes, of which there must be one, and returns it.
  LoweredAxis take_inner_planes();

  /// Whether the spatial axis is only a filler of extent 1.
  bool is_unit_axis(int axis) const { return axes[axis].axis.untouched(); }
  int64_t lane_count() const { return lanes.axis.input; }
  int64_t plane_count() const { return count_over(planes, &WindowAxis::input); }
  /// The maximum number of in-bounds elements in a window.
  int64_t window_elements() const;

  /// Whether there is no depth axis, and the rows and columns are neither dilated nor adaptive.
  bool is_undilated_2d() const;
  /// Whether it is `is_undilated_2d` with this window and stride on both axes, and every window has
  /// an in-bounds element.
  bool is_square(int64_t window, int64_t stride) const;
  /// Whether the windows are those of most networks, for which kernels are specialized.
  bool is_common_square() const { return is_square(2, 2) || is_square(3, 2) || is_square(3, 1); }

  /// Whether argmax positions, tap numbers and ties follow the rows' order in memory. Requires
  /// `is_undilated_2d`.
  bool has_row_major_positions(const WindowDesc& desc) const;

  /// Whether the lanes are whole packs of 16 bytes in every tensor, given aligned first elements.
  bool has_packed_lanes(const WindowCall& call) const;

  /// Whether the first elements are aligned too, so that a kernel can move those packs.
  bool moves_packs(const WindowCall& call) const;

  /// Whether a tensor is row-major over planes, axes and lanes, with these extents.
  bool is_dense(StrideOf tensor, int64_t WindowAxis::* extent) const;

  /// The untouched axes, except for the lanes.
  LoweredAxes planes{};
  /// The spatial axes, in memory order. Missing ones are unit axes at the front.
  std::array<LoweredAxis, kSpatialAxes> axes{};
  /// The innermost axis if it is untouched, and otherwise a unit axis.
  LoweredAxis lanes{};
};

/// The axis must be neither dilated nor adaptive.
bool has_no_empty_window(const WindowAxis& axis);

/// How many packs of lanes a block takes. It reuses more of what it loads if it spans many columns,
/// so it takes only a chunk of the lanes. A chunk is still whole cache lines.
int64_t packs_in_chunk(int64_t packs);

/// Whether the first element of each tensor is at a multiple of 16 bytes.
bool has_aligned_data(const WindowCall& call);

}  // namespace poolkit::cuda
