// A frame on the device, as the fast forward kernels see it.
#pragma once

#include <array>

#include "cuda/device/nest.cuh"
#include "cuda/window/frame.h"
#include "cuda/window/reductions.cuh"
#include "cuda/window/taps.cuh"

namespace poolkit::cuda {

/// An offset into each tensor and a position, or what one step along an axis adds to them.
struct Places {
  int x = 0;
  int y = 0;
  int index = 0;
  int position = 0;

  static Places along(const LoweredAxis& lowered) {
    return {static_cast<int>(lowered.step.x), static_cast<int>(lowered.step.y),
            static_cast<int>(lowered.step.indices), static_cast<int>(lowered.plane_step)};
  }

  /// Along an untouched axis.
  __device__ Places plus(const Places& step, int count) const {
    return {x + step.x * count, y + step.y * count, index + step.index * count,
            position + step.position * count};
  }
};

using FramePoint = std::array<int, kFrameAxes>;
using FrameTaps = std::array<Taps<int>, kFrameAxes>;

struct DeviceFrame {
  DeviceFrame(const Frame& frame, const WindowJob& job)
      : lane_step(Places::along(frame.lanes)),
        fixed_divisor(job.divisor),
        narrow_divisor(static_cast<float>(job.divisor)) {
    Loops<4> loops;
    for (const auto& [axis, step, plane_step, dimension] : frame.planes) {
      loops.push_back({axis.input, {step.x, step.y, step.indices, plane_step}});
    }
    planes = Nest<int, 4>(loops);
    for (int i = 0; i < kFrameAxes; ++i) {
      axes[i] = {frame.axes[i].axis, job.count_padding};
      steps[i] = Places::along(frame.axes[i]);
    }
  }

  __device__ Places origin(int plane, int lane) const {
    const auto [x, y, index, position] = planes.at(plane);
    return Places{x, y, index, position}.plus(lane_step, lane);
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
      to.y += output[i] * steps[i].y;
      to.index += output[i] * steps[i].index;
    }
    return to;
  }

  /// What the `tap`-th real cell along an axis adds to an offset into x, and to a position.
  __device__ Places cell(const FrameTaps& taps, int axis, int tap) const {
    const int at = taps[axis].first + tap * axes[axis].spacing();
    return {.x = at * steps[axis].x, .position = at * steps[axis].position};
  }

  /// Calls `visit(offset into x)` for a window's real cells, until it returns false.
  template <class Visit>
  __device__ void for_each_cell(const FrameTaps& taps, const Visit& visit) const {
    POOLKIT_NO_UNROLL
    for (int i = 0; i < taps[kDepth].count; ++i) {
      POOLKIT_NO_UNROLL
      for (int j = 0; j < taps[kRows].count; ++j) {
        const int row = cell(taps, kDepth, i).x + cell(taps, kRows, j).x;
        POOLKIT_NO_UNROLL
        for (int k = 0; k < taps[kColumns].count; ++k) {
          if (!visit(row + cell(taps, kColumns, k).x)) return;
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
  std::array<Places, kFrameAxes> steps;
  Places lane_step;
  /// The job's, or 0.
  int64_t fixed_divisor;
  float narrow_divisor;
};

/// `redo_mean` for each lane of the outputs from `output` on, down to the row `end_row`. `cells` is
/// where `origin.x` counts from. The thread must have written those outputs itself.
template <class Reduction, class T>
__device__ void redo_means(const Reduction& reduction, const DeviceFrame& frame, const T* cells,
                           const Places& origin, FramePoint output, int end_row) {
  if constexpr (kCanOverflow<Reduction>) {
    POOLKIT_NO_UNROLL
    for (; output[kRows] < end_row; ++output[kRows]) {
      const FrameTaps taps = frame.taps(output);
      const auto to = frame.outlet(origin, output, frame.counted<float>(output, taps));
      POOLKIT_NO_UNROLL
      for (int lane = 0; lane < Reduction::kLanes; ++lane) {
        redo_mean(reduction.y[to.y + lane], to.divisor, [&](const auto& add) {
          frame.for_each_cell(taps,
                              [&](int offset) { return add(cells[origin.x + lane + offset]); });
        });
      }
    }
  }
}

/// The most additions that a term goes through if rows are summed first, when this many threads
/// share the rows and the columns of a window.
inline int64_t additions_in(const Frame& frame, int64_t rows = 1, int64_t columns = 1) {
  const auto cells = [&](int axis) { return most_cells(frame.axes[axis].axis); };
  return cells(kDepth) * ceil_divide(cells(kRows), rows) + ceil_divide(cells(kColumns), columns);
}

}  // namespace poolkit::cuda
