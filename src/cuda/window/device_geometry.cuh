// The canonical geometry as an argument of the tuned forward kernels.
#pragma once

#include <array>

#include "cuda/device/loop_nest.cuh"
#include "cuda/window/canonical_geometry.h"
#include "cuda/window/reductions.cuh"
#include "cuda/window/taps.cuh"

namespace poolkit::cuda {

/// An offset into each tensor and an argmax position, or their memory strides along one axis.
struct TensorOffsets {
  int x = 0;
  int y = 0;
  int index = 0;
  int position = 0;

  static TensorOffsets along(const LoweredAxis& lowered) {
    return {static_cast<int>(lowered.stride.x), static_cast<int>(lowered.stride.y),
            static_cast<int>(lowered.stride.indices), static_cast<int>(lowered.plane_stride)};
  }

  /// Moves `count` elements along an untouched axis.
  __device__ TensorOffsets plus(const TensorOffsets& stride, int count) const {
    return {x + stride.x * count, y + stride.y * count, index + stride.index * count,
            position + stride.position * count};
  }
};

using SpatialIndex = std::array<int, kSpatialAxes>;
using WindowTaps = std::array<Taps<int>, kSpatialAxes>;

struct DeviceGeometry {
  DeviceGeometry(const CanonicalGeometry& geometry, const WindowDesc& desc)
      : lane_stride(TensorOffsets::along(geometry.lanes)),
        fixed_divisor(desc.divisor),
        float_divisor(static_cast<float>(desc.divisor)),
        compact(desc.compact) {
    Loops<4> loops;
    for (const auto& [axis, memory_stride, plane_stride, dimension, tap_stride] : geometry.planes) {
      loops.push_back(
          {axis.input, {memory_stride.x, memory_stride.y, memory_stride.indices, plane_stride}});
    }
    planes = LoopNest<int, 4>(loops);
    for (int i = 0; i < kSpatialAxes; ++i) {
      axes[i] = {geometry.axes[i].axis, desc.count_padding};
      strides[i] = TensorOffsets::along(geometry.axes[i]);
      if (compact) strides[i].position = static_cast<int>(geometry.axes[i].tap_stride);
      local_strides[i] = static_cast<int>(index_stride_of_taps(desc, geometry.axes[i]));
    }
  }

  __device__ TensorOffsets origin(int plane, int lane) const {
    const auto [x, y, index, position] = planes.at(plane);
    return TensorOffsets{x, y, index, position}.plus(lane_stride, lane);
  }

  __device__ WindowTaps taps(const SpatialIndex& output) const {
    return {axes[0].taps(output[0]), axes[1].taps(output[1]), axes[2].taps(output[2])};
  }

  /// `counted` is the product of the axes' factors in the divisor.
  template <class Divisor>
  __device__ OutputRef<int, Divisor> output_ref(const TensorOffsets& origin,
                                                const SpatialIndex& output, Divisor counted) const {
    OutputRef<int, Divisor> to{origin.y, origin.index, origin.position, counted > 0 ? counted : 1};
    if constexpr (std::is_same_v<Divisor, float>) {
      to.divisor = float_divisor != 0 ? float_divisor : std::fmax(counted, 1.0F);
    } else if (fixed_divisor != 0) {
      to.divisor = static_cast<Divisor>(fixed_divisor);
    }
    POOLKIT_UNROLL
    for (int i = 0; i < kSpatialAxes; ++i) {
      to.y += output[i] * strides[i].y;
      to.index += output[i] * strides[i].index;
    }
    return to;
  }

  /// The same for local indices that count from the window's first in-bounds element.
  template <class Divisor>
  __device__ OutputRef<int, Divisor> output_ref_of(const TensorOffsets& origin,
                                                   const SpatialIndex& output,
                                                   const WindowTaps& taps) const {
    OutputRef<int, Divisor> to = output_ref(origin, output, counted<Divisor>(output, taps));
    POOLKIT_UNROLL
    for (int i = 0; i < kSpatialAxes; ++i) {
      const bool skips = compact && taps[i].count > 0;
      to.position += (skips ? axes[i].tap_on(output[i], taps[i].first).quotient : taps[i].first) *
                     strides[i].position;
    }
    return to;
  }

  /// What an element adds to the indices of an output, along an undilated axis.
  __device__ int undilated_index(int axis, int output, int element) const {
    return (element - (compact ? axes[axis].start(output) : 0)) * strides[axis].position;
  }

  /// What the `tap`-th in-bounds element along an axis adds to an offset into x, and to a local
  /// index.
  __device__ TensorOffsets element(const WindowTaps& taps, int axis, int tap) const {
    const int at = taps[axis].first + tap * axes[axis].spacing();
    return {.x = at * strides[axis].x, .position = tap * local_strides[axis]};
  }

  /// Calls `visit(offset into x)` for a window's in-bounds elements, until it returns false.
  template <class Visit>
  __device__ void for_each_element(const WindowTaps& taps, const Visit& visit) const {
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
  __device__ Divisor counted(const SpatialIndex& output, const WindowTaps& taps) const {
    Divisor product = 1;
    POOLKIT_UNROLL
    for (int i = 0; i < kSpatialAxes; ++i) {
      product *= static_cast<Divisor>(axes[i].counted(output[i], taps[i].count));
    }
    return product;
  }

  LoopNest<int, 4> planes;
  std::array<AxisTaps<int>, kSpatialAxes> axes;
  /// With compact indices, their `position` is that of a tap and not of an element.
  std::array<TensorOffsets, kSpatialAxes> strides;
  SpatialIndex local_strides{};
  TensorOffsets lane_stride;
  /// The call's fixed divisor, or 0.
  int64_t fixed_divisor;
  float float_divisor;
  bool compact;
};

/// Calls `recompute_mean` for each lane of the outputs from `output` down to the row `end_row`.
/// `origin.x` is an offset from `elements`. The calling thread must have written those outputs
/// itself.
template <class Reduction, class T>
__device__ void recompute_means(const Reduction& reduction, const DeviceGeometry& geometry,
                                const T* elements, const TensorOffsets& origin, SpatialIndex output,
                                int end_row) {
  if constexpr (kCanOverflow<Reduction>) {
    POOLKIT_NO_UNROLL
    for (; output[kRows] < end_row; ++output[kRows]) {
      const WindowTaps taps = geometry.taps(output);
      const auto to = geometry.output_ref(origin, output, geometry.counted<float>(output, taps));
      POOLKIT_NO_UNROLL
      for (int lane = 0; lane < Reduction::kLanes; ++lane) {
        recompute_mean(reduction.y[to.y + lane], to.divisor, [&](const auto& add) {
          geometry.for_each_element(
              taps, [&](int offset) { return add(elements[origin.x + lane + offset]); });
        });
      }
    }
  }
}

/// The maximum number of additions that a term goes through if rows are summed first, when this
/// many threads share the rows and the columns of a window.
inline int64_t additions_in(const CanonicalGeometry& geometry, int64_t rows = 1,
                            int64_t columns = 1) {
  const auto elements = [&](int axis) { return max_elements(geometry.axes[axis].axis); };
  return elements(kDepth) * ceil_divide(elements(kRows), rows) +
         ceil_divide(elements(kColumns), columns);
}

}  // namespace poolkit::cuda
