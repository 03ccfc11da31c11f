// The gradient of small windows that cover each element exactly once. A thread takes a window, or
// 16 bytes of lanes of one, and writes all its elements.

#include "cuda/device/points.cuh"
#include "cuda/window/backward/grad_geometry.cuh"
#include "cuda/window/tap_table.cuh"

namespace poolkit::cuda {
namespace {

template <class T, int kLanes>
struct Disjoint {
  static constexpr std::string_view kName = "disjoint";
  static constexpr int kThreads = 256;
  static constexpr int kPerThread = kLanes == 1 ? 2 : 1;
  static constexpr int kResidentBlocks = kLanes > 4 ? 3 : 5;
  using Elements = Pack<T, kLanes>;
  using Bits = Pack<Word<sizeof(T)>, kLanes>;
  /// For each lane, the position of its argmax in the window.
  using Argmax = Pack<int, kLanes>;
  using Offsets = std::array<int, kWindowOffsets>;
  using Points = std::array<Offsets, kPerThread>;

  __device__ void operator()(int64_t block) const {
    const Points at = offsets_of_points(*this, block);
    Elements terms[kPerThread];
    POOLKIT_UNROLL
    for (int i = 0; i < kPerThread; ++i) terms[i] = load_input<Elements>(tensors.dy + at[i][kInY]);
    Argmax argmax[kPerThread] = {};
    if (tensors.x != nullptr) {
      find_argmax(at, argmax);
    } else if (indices.data != nullptr) {
      POOLKIT_UNROLL
      for (int i = 0; i < kPerThread; ++i) argmax[i] = read_argmax(at[i]);
    } else {
      POOLKIT_UNROLL
      for (int i = 0; i < kPerThread; ++i) {
        POOLKIT_UNROLL
        for (int lane = 0; lane < kLanes; ++lane)
          terms[i][lane] = convert<T>(average_grad_of(convert<float>(terms[i][lane]), divisor));
      }
    }
    POOLKIT_UNROLL
    for (int i = 0; i < kPerThread; ++i) {
      if (has_point(*this, block, i)) write(at[i], cast_bits<Bits>(terms[i]), argmax[i]);
    }
  }

  __device__ void find_argmax(const Points& at, Argmax (&argmax)[kPerThread]) const {
    Pack<float, kLanes> best[kPerThread];
    POOLKIT_UNROLL
    for (int i = 0; i < kPerThread; ++i) {
      POOLKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) best[i][lane] = -INFINITY;
    }
    POOLKIT_UNROLL_FOUR
    for (int tap = 0; tap < taps; ++tap) {
      POOLKIT_UNROLL
      for (int i = 0; i < kPerThread; ++i) {
        const auto elements = load_input<Elements>(tensors.x + (at[i][kInX] + x_offsets[tap]));
        POOLKIT_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
          const float value = tensors.value_of(elements[lane]);
          const bool wins = replaces_max(value, best[i][lane]);
          best[i][lane] = wins ? value : best[i][lane];
          argmax[i][lane] = wins ? positions[tap] : argmax[i][lane];
        }
      }
    }
  }

  // An index that is out of range becomes `kResolved`, and so is skipped.
  __device__ Argmax read_argmax(const Offsets& at) const {
    Argmax argmax = indices.any_positions_at<kLanes>(at[kInIndices]);
    POOLKIT_UNROLL
    for (int lane = 0; lane < kLanes; ++lane)
      argmax[lane] = argmax[lane] < 0 ? kResolved : argmax[lane] - at[kPosition];
    return argmax;
  }

  __device__ void write(const Offsets& at, const Bits& terms, Argmax argmax) const {
    Argmax unresolved = argmax;
    POOLKIT_UNROLL_TWO
    for (int tap = 0; tap < taps; ++tap) {
      Bits elements;
      POOLKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        const bool wins = argmax[lane] == positions[tap];
        elements[lane] = wins ? terms[lane] : 0;
        unresolved[lane] = wins ? kResolved : unresolved[lane];
      }
      store(tensors.dx + (at[kInDx] + dx_offsets[tap]), elements);
    }
    bool any_unresolved = false;
    POOLKIT_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) any_unresolved |= unresolved[lane] != kResolved;
    if (any_unresolved) tensors.flag_outside_window();
  }

  static constexpr int kResolved = INT32_MIN;

  LoopNest<int, kWindowOffsets> nest;
  int points;
  int taps;
  GradTensors<T> tensors;
  IndexReader indices;
  float divisor;
  TapTable x_offsets;
  TapTable dx_offsets;
  /// What each tap's argmax is compared with: its number if there is x or the indices are
  /// compact, its position in the plane for other indices, and 0 for an average.
  TapTable positions;
};

Fit fit_disjoint(const Context& context, const WindowCall& call) {
  if (!has_fast_gradient(call)) return Fit::cannot;
  const auto geometry = CanonicalGeometry::of(context, call);
  const auto covers_once = [](const LoweredAxis& lowered) {
    const WindowAxis& axis = lowered.axis;
    return axis.dilation == 1 && axis.output * axis.window == axis.input &&
           (axis.stride == axis.window || axis.output == 1);
  };
  if (!geometry || !can_list_taps(*geometry) || !std::ranges::all_of(geometry->axes, covers_once)) {
    return Fit::cannot;
  }
  return geometry->has_packed_lanes(call) ||
                 (!geometry->is_unit_axis(kDepth) && has_close_windows(call, *geometry))
             ? Fit::suits
             : Fit::can;
}

TapTable positions_of(const WindowCall& call, const CanonicalGeometry& geometry) {
  if (call.desc.kind == WindowKind::average_grad) return {};
  return list_local_indices(geometry, call.desc.compact || call.desc.finds_argmax());
}

Status run_disjoint(const Context& context, const WindowCall& call) {
  const CanonicalGeometry geometry = *CanonicalGeometry::of(context, call);
  const int64_t taps = geometry.window_elements();
  return gather_or_scatter(context, call, [&](unsigned* outside_window) {
    return for_lanes_of(call, geometry, [&]<class T, class Count>(Tag<T>, Count) {
      const auto loops = window_loops(call, Count::value);
      const Disjoint<T, Count::value> kernel{
          .nest = LoopNest<int, kWindowOffsets>(loops),
          .points = static_cast<int>(point_count(loops)),
          .taps = static_cast<int>(taps),
          .tensors = GradTensors<T>(call, outside_window),
          .indices = IndexReader(call),
          .divisor = static_cast<float>(call.desc.divisor != 0 ? call.desc.divisor : taps),
          .x_offsets = list_taps(geometry, [](const LoweredAxis& axis) { return axis.stride.x; }),
          .dx_offsets = list_taps(geometry, [](const LoweredAxis& axis) { return axis.stride.dx; }),
          .positions = positions_of(call, geometry)};
      return launch_points(context, kernel);
    });
  });
}

}  // namespace

extern const WindowKernel kDisjointKernel{"disjoint", fit_disjoint, run_disjoint};

}  // namespace poolkit::cuda
