// A frame on the device, as the fast forward kernels see it.
#pragma once

#include <array>

#include "cuda/device/nest.cuh"
#include "cuda/window/frame.h"
#include "cuda/window/reductions.cuh"
#include "cuda/window/taps.cuh"

namespace poolkit::cuda {

/// An offset into each tensor and a position, or what one stride along an axis adds to them.
struct Places {
  int x = 0;
  int y = 0;
  int index = 0;
  int position = 0;

  static Places along(const LoweredAxis& lowered) {
    return {static_cast<int>(lowered.stride.x), static_cast<int>(lowered.stride.y),
            static_cast<int>(lowered.stride.indices), static_cast<int>(lowered.plane_stride)};
  }

  /// Along an untouched axis.
  __device__ Places plus(const Places& stride, int count) const {
    return {x + stride.x * count, y + stride.y * count, index + stride.index * count,
            position + stride.position * count};
  }
};

using FramePoint = std::array<int, kFrameAxes>;
using FrameTaps = std::array<Taps<int>, kFrameAxes>;

struct DeviceFrame {
  DeviceFrame(const Frame& frame, const WindowDesc& desc)
      : lane_stride(Places::along(frame.lanes)),
        fixed_divisor(desc.divisor),
        narrow_divisor(static_cast<float>(desc.divisor)) {
    Loops<4> loops;
    for (const auto& [axis, stride, plane_stride, dimension] : frame.planes) {
      loops.push_back({axis.input, {stride.x, stride.y, stride.indices, plane_stride}});
    }
    planes = Nest<int, 4>(loops);
    for (int i = 0; i < kFrameAxes; ++i) {
      axes[i] = {frame.axes[i].axis, desc.count_padding};
      strides[i] = Places::along(frame.axes[i]);
    }
  }

  __device__ Places origin(int plane, int lane) const {
    const auto [x, y, index, position] = planes.at(plane);
    return Places{x, y, index, position}.plus(lane_stride, lane);
  }

  __device__ FrameTaps taps(const FramePoint& output) const {
    return {axes[0].taps(output[0]), axes[1].taps(output[1]), axes[2].taps(output[2])};
  }

  /// `counted` is the product of the axes' factors in the divisor.
  template <class Divisor>
  __device__ Outlet<int, Divisor> outlet(const Places& origin, const FramePoint& output,
                                         Divisor counted) const {
    Outlet<int, Divisor> to{origin.y, origin.index, origin.position, counted > 0 ? counted : 1};
    if constexpr (std::is_same_v<Divisor, float>) {
      to.divisor = narrow_divisor != 0 ? narrow_divisor : std::fmax(counted, 1.0F);
    } else if (fixed_divisor != 0) {
      to.divisor = static_cast<Divisor>(fixed_divisor);
    }
    POOLKIT_UNROLL
    for (int i = 0; i < kFrameAxes; ++i) {
      to.y += output[i] * strides[i].y;
      to.index += output[i] * strides[i].index;
    }
    return to;
  }

  /// What the `tap`-th in-bounds element along an axis adds to an offset into x, and to a position.
  __device__ Places element(const FrameTaps& taps, int axis, int tap) const {
    const int at = taps[axis].first + tap * axes[axis].spacing();
    return {.x = at * strides[axis].x, .position = at * strides[axis].position};
  }

  /// Calls `visit(offset into x)` for a window's in-bounds elements, until it returns false.
  template <class Visit>
  __device__ void for_each_element(const FrameTaps& taps, const Visit& visit) const {
    POOLKIT_NO_UNROLL
    for (int i = 0; i < taps[kDepth].count; ++i) {
      POOLKIT_NO_UNROLL
      for (int j = 0; j < taps[kRows].count; ++j) {
        const int row = element(taps, kDepth, i).x + element(taps, kRows, j).x;
        POOLKIT_NO_UNROLL
        for (int k = 0; k < taps[kColumns].count; ++k) {
          if (!visit(row + element(taps, kColumns, k).x)) return;
        }
      }
    }
  }

  template <class Divisor>
  __device__ Divisor counted(const FramePoint& output, const FrameTaps& taps) const {
    Divisor product = 1;
    POOLKIT_UNROLL
    for (int i = 0; i < kFrameAxes; ++i) {
      product *= static_cast<Divisor>(axes[i].counted(output[i], taps[i].count));
    }
    return product;
  }

  Nest<int, 4> planes;
  std::array<AxisTaps<int>, kFrameAxes> axes;
  std::array<Places, kFrameAxes> strides;
  Places lane_stride;
  /// The job's, or 0.
  int64_t fixed_divisor;
  float narrow_divisor;
};

/// `redo_mean` for each lane of the outputs from `output` on, down to the row `end_row`. `elements`
/// is where `origin.x` counts from. The thread must have written those outputs itself.
template <class Reduction, class T>
__device__ void redo_means(const Reduction& reduction, const DeviceFrame& frame, const T* elements,
                           const Places& origin, FramePoint output, int end_row) {
  if constexpr (kCanOverflow<Reduction>) {
    POOLKIT_NO_UNROLL
    for (; output[kRows] < end_row; ++output[kRows]) {
      const FrameTaps taps = frame.taps(output);
      const auto to = frame.outlet(origin, output, frame.counted<float>(output, taps));
      POOLKIT_NO_UNROLL
      for (int lane = 0; lane < Reduction::kLanes; ++lane) {
        redo_mean(reduction.y[to.y + lane], to.divisor, [&](const auto& add) {
          frame.for_each_element(
              taps, [&](int offset) { return add(elements[origin.x + lane + offset]); });
        });
      }
    }
  }
}

/// The most additions that a term goes through if rows are summed first, when this many threads
/// share the rows and the columns of a window.
inline int64_t additions_in(const Frame& frame, int64_t rows = 1, int64_t columns = 1) {
  const auto elements = [&](int axis) { return max_elements(frame.axes[axis].axis); };
  return elements(kDepth) * ceil_divide(elements(kRows), rows) +
         ceil_divide(elements(kColumns), columns);
}

}  // namespace poolkit::cuda
