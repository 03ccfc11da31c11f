// The gradient from indices or of an average as a gather, for any window on up to three axes. A
// thread takes an element of dx, and reads the windows that cover it straight from global memory.
// To amortize the cost of finding them, it does so for a bundle: 16 bytes of lanes, or else the
// same element of several planes.

#include "cuda/runtime/launch.cuh"
#include "cuda/window/backward/grad_geometry.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kGatherGradThreads = 256;
constexpr int kBundledPlanes = 4;

// The range of outputs that have a given element between their first tap and their last.
class CoveringWindows {
 public:
  explicit CoveringWindows(const WindowAxis& axis)
      : elements(axis.input),
        outputs_(static_cast<int>(axis.output)),
        scale_(axis.adaptive ? outputs_ : 1),
        low_(static_cast<int>(axis.adaptive ? 0 : axis.before + axis.stride - axis.span())),
        high_(static_cast<int>(axis.adaptive ? axis.output + axis.input - 1
                                             : axis.before + axis.stride)),
        stride_(axis.adaptive ? axis.input : axis.stride) {}

  static int64_t max_count(const WindowAxis& axis) {
    return std::min(axis.output, axis.adaptive ? transposed(axis).window
                                               : ceil_divide(axis.span(), axis.stride));
  }

  __device__ int first(int element) const {
    return stride_.divide(std::max(element * scale_ + low_, 0));
  }
  __device__ int end(int element) const {
    return std::min(stride_.divide(element * scale_ + high_), outputs_);
  }

  Divider<int> elements;

 private:
  int outputs_;
  int scale_;
  int low_;
  int high_;
  Divider<int> stride_;
};

template <class T, bool kPacked>
struct GatherGrad {
  static constexpr std::string_view kName = "gather_grad";
  static constexpr int kThreads = kGatherGradThreads;
  static constexpr int kLanes = kPacked ? kPackLength<T> : kBundledPlanes;
  static constexpr int kResidentBlocks = sizeof(T) == 4 ? 4 : 3;
  using Real = ComputeType<T>;
  using Sums = Pack<Real, kLanes>;

  __device__ void operator()(int64_t block) const {
    int rest = static_cast<int>(block) * kThreads + thread_index();
    if (rest >= items) return;
    const int pack = packs.take_remainder(rest);
    std::array<int, kSpatialAxes> element{};
    POOLKIT_UNROLL
    for (int i = kColumns; i >= 0; --i) element[i] = covering[i].elements.take_remainder(rest);
    const int first = kPacked ? 0 : bundles.take_remainder(rest) * kLanes;
    // A partial bundle repeats its last lane.
    const int last = kPacked ? kLanes - 1 : bundled_planes - 1 - first;
    GradOffsets at =
        geometry.origin(rest, kPacked ? pack * kLanes : pack).plus(bundle_stride, first);
    POOLKIT_UNROLL
    for (int i = 0; i < kSpatialAxes; ++i) {
      at.dx += element[i] * geometry.strides[i].dx;
      at.position += element[i] * geometry.strides[i].position;
    }

    Sums sums{};
    add_windows<kDepth>(element, at, last, 1, sums);
    const Pack<T, kLanes> elements = rounded<T>(sums);
    if constexpr (kPacked) {
      store(dx + at.dx, elements);
    } else {
      POOLKIT_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        if (i <= last) dx[at.dx + i * bundle_stride.dx] = elements[i];
      }
    }
  }

  // Adds the covering windows along `kAxis` and the axes after it. `counted` is the product of the
  // earlier axes' factors in the divisor.
  template <int kAxis>
  __device__ void add_windows(const std::array<int, kSpatialAxes>& element,
                              const GradOffsets& origin, int last, Real counted, Sums& sums) const {
    const AxisTaps<int>& axis = geometry.axes[kAxis];
    const int end = covering[kAxis].end(element[kAxis]);
    POOLKIT_NO_UNROLL
    for (int output = covering[kAxis].first(element[kAxis]); output < end; ++output) {
      Real product = counted;
      GradOffsets at = origin;
      if (geometry.indices.data == nullptr) {
        if (axis.spacing() > 1 &&
            axis.spacings().divmod(element[kAxis] - axis.start(output)).remainder != 0) {
          continue;
        }
        product *= static_cast<Real>(axis.counted(output, axis.taps(output).count));
      } else if (geometry.indices.are_compact()) {
        const auto [tap, between_taps] = axis.tap_on(output, element[kAxis]);
        if (between_taps != 0) continue;
        at.position += tap * tap_strides[kAxis];
      }
      at.y += output * geometry.strides[kAxis].y;
      at.index += output * geometry.strides[kAxis].index;
      if constexpr (kAxis == kColumns) {
        add_window(at, last, product, sums);
      } else {
        add_windows<kAxis + 1>(element, at, last, product, sums);
      }
    }
  }

  __device__ void add_window(const GradOffsets& at, int last, Real counted, Sums& sums) const {
    Pack<T, kLanes> terms;
    if constexpr (kPacked) {
      terms = load_input<Pack<T, kLanes>>(dy + at.y);
    } else {
      POOLKIT_UNROLL
      for (int i = 0; i < kLanes; ++i)
        terms[i] = load_input<T>(dy + at.plus(bundle_stride, std::min(i, last)).y);
    }

    if (geometry.indices.data == nullptr) {
      const Real divisor = fixed_divisor != 0 ? fixed_divisor : counted;
      POOLKIT_UNROLL
      for (int i = 0; i < kLanes; ++i) sums[i] += average_grad_of(convert<Real>(terms[i]), divisor);
    } else if (geometry.indices.are_compact()) {
      add_if_argmax<uint8_t>(at, last, terms, sums);
    } else if (geometry.indices.dtype == DType::int32) {
      add_if_argmax<int32_t>(at, last, terms, sums);
    } else {
      add_if_argmax<int64_t>(at, last, terms, sums);
    }
  }

  template <class Index>
  __device__ void add_if_argmax(const GradOffsets& at, int last, const Pack<T, kLanes>& terms,
                                Sums& sums) const {
    Pack<int, kLanes> argmax;
    if constexpr (kPacked) argmax = geometry.indices.template positions_at<Index, kLanes>(at.index);
    POOLKIT_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      const GradOffsets own = kPacked ? at : at.plus(bundle_stride, std::min(i, last));
      if constexpr (!kPacked)
        argmax[i] = geometry.indices.template positions_at<Index, 1>(own.index)[0];
      if (argmax[i] == own.position) sums[i] += convert<Real>(terms[i]);
    }
  }

  GradGeometry geometry;
  std::array<CoveringWindows, kSpatialAxes> covering;
  std::array<int, kSpatialAxes> tap_strides;
  const T* dy;
  T* dx;
  Real fixed_divisor;
  Divider<int> packs;
  /// The axis of planes that is bundled, which has been removed from `geometry`.
  Divider<int> bundles;
  int bundled_planes;
  GradOffsets bundle_stride;
  int items;
};

// Sets a flag if an index names an element that its window does not cover.
struct FindOutsideWindow {
  static constexpr std::string_view kName = "find_outside_window";
  static constexpr int kThreads = kGatherGradThreads;

  __device__ void operator()(int64_t block) const {
    int rest = static_cast<int>(block) * kThreads + thread_index();
    if (rest >= items) return;
    const int lane = lanes.take_remainder(rest);
    std::array<int, kSpatialAxes> output{};
    POOLKIT_UNROLL
    for (int i = kColumns; i >= 0; --i) output[i] = geometry.axes[i].outputs().take_remainder(rest);
    GradOffsets at = geometry.origin(rest, lane);
    POOLKIT_UNROLL
    for (int i = 0; i < kSpatialAxes; ++i) at.index += output[i] * geometry.strides[i].index;
    const int position = geometry.indices.any_positions_at<1>(at.index)[0];
    if (position < 0) return;

    int remainder = position - at.position;
    bool covered = remainder >= 0;
    POOLKIT_UNROLL
    for (int i = 0; i < kSpatialAxes; ++i) {
      if (geometry.strides[i].position == 0 || !covered) continue;
      const Taps<int> elements = geometry.axes[i].elements_under(output[i], output[i] + 1);
      const auto parts = plane_strides[i].divmod(remainder);
      covered = is_below(parts.quotient - elements.first, elements.count);
      remainder = parts.remainder;
    }
    if (!covered || remainder != 0) atomicOr(outside_window, 1U);
  }

  GradGeometry geometry;
  Divider<int> lanes;
  int items;
  unsigned* outside_window;
  std::array<Divider<int>, kSpatialAxes> plane_strides{};
};

Status find_outside_window(const Context& context, const WindowCall& call,
                           const CanonicalGeometry& geometry, unsigned* outside_window) {
  FindOutsideWindow kernel{{geometry, call},
                           Divider<int>(geometry.lane_count()),
                           static_cast<int>(call.output_count()),
                           outside_window};
  for (int i = 0; i < kSpatialAxes; ++i) {
    kernel.plane_strides[i] = Divider<int>(std::max<int64_t>(geometry.axes[i].plane_stride, 1));
  }
  return launch(context, kernel, ceil_divide(kernel.items, kGatherGradThreads));
}

template <class T, bool kPacked>
Status launch_gather_grad(const Context& context, const WindowCall& call,
                          CanonicalGeometry geometry) {
  using Kernel = GatherGrad<T, kPacked>;
  LoweredAxis bundled{};
  if (!kPacked && !geometry.planes.empty()) bundled = geometry.take_inner_planes();
  const int64_t bundles = ceil_divide<int64_t>(bundled.axis.input, Kernel::kLanes);
  const int lanes_in_pack = kPacked ? Kernel::kLanes : 1;
  const int64_t items = call.input_count() / bundled.axis.input * bundles / lanes_in_pack;
  const auto& [depth, rows, columns] = geometry.axes;
  const Kernel kernel{
      .geometry = {geometry, call},
      .covering = {CoveringWindows(depth.axis), CoveringWindows(rows.axis),
                   CoveringWindows(columns.axis)},
      .tap_strides = {static_cast<int>(depth.tap_stride), static_cast<int>(rows.tap_stride),
                      static_cast<int>(columns.tap_stride)},
      .dy = reinterpret_cast<const T*>(call.data.y),
      .dx = reinterpret_cast<T*>(call.data.dx),
      .fixed_divisor = static_cast<ComputeType<T>>(call.desc.divisor),
      .packs = Divider<int>(geometry.lane_count() / lanes_in_pack),
      .bundles = Divider<int>(bundles),
      .bundled_planes = static_cast<int>(bundled.axis.input),
      .bundle_stride = GradOffsets::along(bundled),
      .items = static_cast<int>(items)};
  return launch(context, kernel, ceil_divide<int64_t>(items, kGatherGradThreads));
}

Fit fit_gather_grad(const Context& context, const WindowCall& call) {
  const bool has_indices = is_kind(call, WindowKind::indices_grad);
  if ((!has_indices && !is_kind(call, WindowKind::average_grad)) || !is_floating(call.dtype)) {
    return Fit::cannot;
  }
  const auto geometry = CanonicalGeometry::of(context, call);
  if (!geometry) return Fit::cannot;
  int64_t windows = 1;
  for (const LoweredAxis& lowered : geometry->axes)
    windows *= CoveringWindows::max_count(lowered.axis);
  // Dividing dy costs as much error as a few additions.
  if (windows + 4 > kMaxFloat32Additions) return Fit::cannot;
  // The general kernels cost the same however many windows cover an element, which pays sooner
  // against indices that are large.
  return call.desc.compact || windows <= (has_indices ? 32 : 16) ? Fit::suits : Fit::can;
}

Status run_gather_grad(const Context& context, const WindowCall& call) {
  const CanonicalGeometry geometry = *CanonicalGeometry::of(context, call);
  return gather_or_scatter(context, call, [&](unsigned* outside_window) -> Status {
    if (outside_window != nullptr)
      POOLKIT_RETURN_IF_ERROR(find_outside_window(context, call, geometry, outside_window));
    if (call.dtype == DType::float64)
      return launch_gather_grad<double, false>(context, call, geometry);
    return for_lanes_of(call, geometry, [&]<class T, class Count>(Tag<T>, Count) {
      return launch_gather_grad<T, (Count::value > 1)>(context, call, geometry);
    });
  });
}

}  // namespace

extern const WindowKernel kGatherGradKernel{"gather_grad", fit_gather_grad, run_gather_grad};

}  // namespace poolkit::cuda
