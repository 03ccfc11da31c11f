// A frame on the device, as the fast backward kernels see it.
#pragma once

#include <array>

#include "cuda/device/nest.cuh"
#include "cuda/window/backward/backward.h"
#include "cuda/window/frame.h"
#include "cuda/window/reductions.cuh"
#include "cuda/window/taps.cuh"

namespace poolkit::cuda {

/// An offset into each tensor and a position, or what one stride along an axis adds to them.
struct GradPlaces {
  int x = 0;
  int dx = 0;
  int y = 0;
  int index = 0;
  int position = 0;

  static GradPlaces along(const LoweredAxis& lowered) {
    const auto& [x, dx, y, indices] = lowered.stride;
    return {static_cast<int>(x), static_cast<int>(dx), static_cast<int>(y),
            static_cast<int>(indices), static_cast<int>(lowered.plane_stride)};
  }

  /// Along an untouched axis.
  __device__ GradPlaces plus(const GradPlaces& stride, int count) const {
    return {x + stride.x * count, dx + stride.dx * count, y + stride.y * count,
            index + stride.index * count, position + stride.position * count};
  }
};

/// A call's indices, if it has any.
struct IndexReader {
  explicit IndexReader(const WindowCall& call) : data(call.data.indices), dtype(call.index_dtype) {
    for (const LoweredAxis& lowered : call.axes) {
      if (lowered.plane_stride != 0) end *= lowered.axis.input;
    }
  }

  /// The position that an index names, or -1 if it is to be skipped.
  __device__ int position_of(int64_t index) const {
    return static_cast<uint64_t>(index) < end ? static_cast<int>(index) : -1;
  }

  /// `position_of` neighbouring indices of a known type, which are aligned as a pack.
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
        misplaced(flag),
        sign(call.desc.minimum ? -1.0F : 1.0F) {}

  /// An element of x, such that the greatest wins.
  __device__ float value_of(T element) const { return sign * convert<float>(element); }

  __device__ void note_misplaced() const {
    if (misplaced != nullptr) atomicOr(misplaced, 1U);
  }

  /// Null unless the argmax positions are to be found.
  const T* x;
  const T* dy;
  T* dx;
  unsigned* misplaced;
  /// -1 makes maxima of minima.
  float sign;
};

struct GradFrame {
  GradFrame(const Frame& frame, const WindowCall& call)
      : lane_stride(GradPlaces::along(frame.lanes)), indices(call) {
    Loops<5> loops;
    for (const auto& [axis, stride, plane_stride, dimension] : frame.planes) {
      loops.push_back({axis.input, {stride.x, stride.dx, stride.y, stride.indices, plane_stride}});
    }
    planes = Nest<int, 5>(loops);
    for (int i = 0; i < kFrameAxes; ++i) {
      axes[i] = {frame.axes[i].axis, call.desc.count_padding};
      strides[i] = GradPlaces::along(frame.axes[i]);
    }
  }

  __device__ GradPlaces origin(int plane, int lane) const {
    const auto [x, dx, y, index, position] = planes.at(plane);
    return GradPlaces{x, dx, y, index, position}.plus(lane_stride, lane);
  }

  Nest<int, 5> planes;
  std::array<AxisTaps<int>, kFrameAxes> axes;
  std::array<GradPlaces, kFrameAxes> strides;
  GradPlaces lane_stride;
  IndexReader indices;
};

/// What each element of a window gets of its `dy`.
__device__ inline float share_of(float dy, float divisor) {
  return quotient(dy, divisor, rough_inverse(divisor));
}

__device__ inline double share_of(double dy, double divisor) { return dy / divisor; }

__device__ inline float inverse_up_to_three(int count) {
  return count == 3 ? 1.0F / 3 : count == 2 ? 0.5F : 1;
}

/// The inverse of the job's fixed divisor, or 0.
inline float fixed_weight_of(const WindowDesc& desc) {
  return desc.divisor != 0 ? static_cast<float>(1 / static_cast<double>(desc.divisor)) : 0;
}

template <class T, class Real, int kLanes>
__device__ Pack<T, kLanes> rounded(const Pack<Real, kLanes>& sums) {
  Pack<T, kLanes> elements;
  POOLKIT_UNROLL
  for (int i = 0; i < kLanes; ++i) elements[i] = convert<T>(sums[i]);
  return elements;
}

/// Whether the call is the gradient of an extreme or an average, in a narrow float.
inline bool has_fast_gradient(const WindowCall& call) {
  return is_narrow_float(call.dtype) &&
         (is_kind(call, WindowKind::argmax_grad) || is_kind(call, WindowKind::indices_grad) ||
          is_kind(call, WindowKind::average_grad));
}

/// Calls `visit(Tag<T>())` with the type of a narrow float.
template <class Visit>
Status for_narrow_type(DType dtype, const Visit& visit) {
  if (dtype == DType::float32) return visit(Tag<float>());
  return dtype == DType::float16 ? visit(Tag<Half>()) : visit(Tag<BrainHalf>());
}

/// Calls `visit(Tag<T>(), lanes)` for a call of a narrow float. `lanes` is a constant: those in 16
/// bytes if the call can move such packs, and otherwise 1. Either must give the same bits.
template <class Visit>
Status for_lanes_of(const WindowCall& call, const Frame& frame, const Visit& visit) {
  return for_narrow_type(call.dtype, [&]<class T>(Tag<T> type) {
    return frame.moves_packs(call) ? visit(type, std::integral_constant<int, kPackLength<T>>())
                                   : visit(type, std::integral_constant<int, 1>());
  });
}

}  // namespace poolkit::cuda
