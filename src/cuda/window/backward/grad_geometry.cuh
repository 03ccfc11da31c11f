// The canonical geometry as an argument of the tuned backward kernels, and their dispatch on dtype,
// lanes and window shape.
#pragma once

#include <array>

#include "cuda/device/loop_nest.cuh"
#include "cuda/window/backward/backward.h"
#include "cuda/window/canonical_geometry.h"
#include "cuda/window/reductions.cuh"
#include "cuda/window/taps.cuh"

namespace poolkit::cuda {

/// An offset into each tensor and an argmax position, or their memory strides along one axis.
struct GradOffsets {
  int x = 0;
  int dx = 0;
  int y = 0;
  int index = 0;
  int position = 0;

  static GradOffsets along(const LoweredAxis& lowered) {
    const auto& [x, dx, y, indices] = lowered.stride;
    return {static_cast<int>(x), static_cast<int>(dx), static_cast<int>(y),
            static_cast<int>(indices), static_cast<int>(lowered.plane_stride)};
  }

  /// Moves `count` elements along an untouched axis.
  __device__ GradOffsets plus(const GradOffsets& stride, int count) const {
    return {x + stride.x * count, dx + stride.dx * count, y + stride.y * count,
            index + stride.index * count, position + stride.position * count};
  }
};

/// A call's indices, if it has any.
struct IndexReader {
  explicit IndexReader(const WindowCall& call)
      : data(call.data.indices), dtype(data != nullptr ? call.index_dtype : DType::int64) {
    for (const LoweredAxis& lowered : call.axes) {
      if (lowered.plane_stride != 0) end *= lowered.axis.input;
    }
    if (call.desc.compact) end = kNoTap;
  }

  __device__ bool are_compact() const { return dtype == DType::uint8; }

  /// The position or the tap that an index names, or -1 if it is out of range.
  __device__ int position_of(int64_t index) const {
    return static_cast<uint64_t>(index) < end ? static_cast<int>(index) : -1;
  }

  /// `position_of` for `kLanes` adjacent indices of a known type, which must be aligned as a pack.
  template <class Index, int kLanes>
  __device__ Pack<int, kLanes> positions_at(int offset) const {
    constexpr int kAtOnce = kLanes < kPackLength<Index> ? kLanes : kPackLength<Index>;
    Pack<int, kLanes> positions;
    POOLKIT_UNROLL
    for (int first = 0; first < kLanes; first += kAtOnce) {
      const auto part =
          load_input<Pack<Index, kAtOnce>>(static_cast<const Index*>(data) + offset + first);
      POOLKIT_UNROLL
      for (int i = 0; i < kAtOnce; ++i) positions[first + i] = position_of(part[i]);
    }
    return positions;
  }

  template <int kLanes>
  __device__ Pack<int, kLanes> any_positions_at(int offset) const {
    if (are_compact()) return positions_at<uint8_t, kLanes>(offset);
    return dtype == DType::int32 ? positions_at<int32_t, kLanes>(offset)
                                 : positions_at<int64_t, kLanes>(offset);
  }

  const void* data;
  DType dtype;
  uint64_t end = 1;
};

/// The tensors of a kernel that can find argmax positions in x as well as read them from indices.
template <class T>
struct GradTensors {
  /// `flag` is the one that `gather_or_scatter` gives.
  GradTensors(const WindowCall& call, unsigned* flag)
      : x(reinterpret_cast<const T*>(call.data.x)),
        dy(reinterpret_cast<const T*>(call.data.y)),
        dx(reinterpret_cast<T*>(call.data.dx)),
        outside_window(flag),
        sign(call.desc.minimum ? -1.0F : 1.0F) {}

  /// An element of x, negated for minima so that the argmax is always the greatest value.
  __device__ float value_of(T element) const { return sign * convert<float>(element); }

  __device__ void flag_outside_window() const {
    if (outside_window != nullptr) atomicOr(outside_window, 1U);
  }

  /// Null unless the argmax positions are to be found.
  const T* x;
  const T* dy;
  T* dx;
  unsigned* outside_window;
  /// -1 for minima, and 1 for maxima.
  float sign;
};

struct GradGeometry {
  GradGeometry(const CanonicalGeometry& geometry, const WindowCall& call)
      : lane_stride(GradOffsets::along(geometry.lanes)), indices(call) {
    Loops<5> loops;
    for (const auto& [axis, memory_stride, plane_stride, dimension, tap_stride] : geometry.planes) {
      loops.push_back({axis.input,
                       {memory_stride.x, memory_stride.dx, memory_stride.y, memory_stride.indices,
                        plane_stride}});
    }
    planes = LoopNest<int, 5>(loops);
    for (int i = 0; i < kSpatialAxes; ++i) {
      axes[i] = {geometry.axes[i].axis, call.desc.count_padding};
      strides[i] = GradOffsets::along(geometry.axes[i]);
    }
  }

  __device__ GradOffsets origin(int plane, int lane) const {
    const auto [x, dx, y, index, position] = planes.at(plane);
    return GradOffsets{x, dx, y, index, position}.plus(lane_stride, lane);
  }

  LoopNest<int, 5> planes;
  std::array<AxisTaps<int>, kSpatialAxes> axes;
  std::array<GradOffsets, kSpatialAxes> strides;
  GradOffsets lane_stride;
  IndexReader indices;
};

/// The part of an average's `dy` that each element of its window gets.
__device__ inline float average_grad_of(float dy, float divisor) {
  return quotient(dy, divisor, approx_reciprocal(divisor));
}

__device__ inline double average_grad_of(double dy, double divisor) { return dy / divisor; }

__device__ inline float reciprocal_up_to_three(int count) {
  return count == 3 ? 1.0F / 3 : count == 2 ? 0.5F : 1;
}

/// The inverse of the call's fixed divisor, or 0.
inline float fixed_weight_of(const WindowDesc& desc) {
  return desc.divisor != 0 ? static_cast<float>(1 / static_cast<double>(desc.divisor)) : 0;
}

template <class T, class Real, int kLanes>
__device__ Pack<T, kLanes> rounded(const Pack<Real, kLanes>& sums) {
  Pack<T, kLanes> elements;
  POOLKIT_UNROLL
  for (int i = 0; i < kLanes; ++i) elements[i] = convert<T>(with_canonical_nan(sums[i]));
  return elements;
}

/// Whether the call is the gradient of a maximum, a minimum or an average, in float32 or a half
/// type.
inline bool has_fast_gradient(const WindowCall& call) {
  return is_float32_or_half(call.dtype) &&
         (is_kind(call, WindowKind::argmax_grad) || is_kind(call, WindowKind::indices_grad) ||
          is_kind(call, WindowKind::average_grad));
}

/// Calls `visit(Tag<T>())` with the type of `dtype`, which is float32, float16 or bfloat16.
template <class Visit>
Status for_float32_or_half(DType dtype, const Visit& visit) {
  if (dtype == DType::float32) return visit(Tag<float>());
  return dtype == DType::float16 ? visit(Tag<Half>()) : visit(Tag<BFloat16>());
}

/// Calls `visit(Tag<T>(), lanes)` for a call in float32 or a half type. `lanes` is a constant: the
/// lanes in 16 bytes if the call can move such packs, and otherwise 1. Both must give the same
/// bits.
template <class Visit>
Status for_lanes_of(const WindowCall& call, const CanonicalGeometry& geometry, const Visit& visit) {
  return for_float32_or_half(call.dtype, [&]<class T>(Tag<T> type) {
    return geometry.moves_packs(call) ? visit(type, std::integral_constant<int, kPackLength<T>>())
                                      : visit(type, std::integral_constant<int, 1>());
  });
}

/// Square windows of a constant size and stride. Along each axis, group g is the `kStride` elements
/// at which window g starts. They are covered by that window and the `kHalo` windows before it.
template <int kWindowElements, int kStrideElements>
struct Square {
  static constexpr int kWindow = kWindowElements;
  static constexpr int kStride = kStrideElements;
  static constexpr int kHalo = (kWindow - 1) / kStride;

  /// The first of the groups that have an in-bounds element, and their number.
  static int first_group(const WindowAxis& axis) { return static_cast<int>(axis.before / kStride); }
  static int64_t group_count(const WindowAxis& axis) {
    return (axis.input - 1 + axis.before) / kStride + 1 - first_group(axis);
  }
};

/// Calls `visit` with the `Square` of a geometry that `is_common_square`.
template <class Visit>
Status for_common_square(const CanonicalGeometry& geometry, const Visit& visit) {
  if (geometry.is_square(2, 2)) return visit(Square<2, 2>());
  return geometry.is_square(3, 2) ? visit(Square<3, 2>()) : visit(Square<3, 1>());
}

}  // namespace poolkit::cuda
