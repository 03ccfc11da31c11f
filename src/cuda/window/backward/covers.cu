// The gradient from indices or of an average, for any window of a frame. A thread takes an element
// and reads the windows that cover it straight from global memory. To spread the cost of finding
// them, it does so for a bundle: 16 bytes of lanes, or else the same element of several planes.

#include "cuda/runtime/launch.cuh"
#include "cuda/window/backward/frame.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kCoversThreads = 256;
constexpr int kBundledPlanes = 4;

// Which outputs have an element between their first tap and their last.
class Covers {
 public:
  explicit Covers(const WindowAxis& axis)
      : elements(axis.input),
        outputs_(static_cast<int>(axis.output)),
        scale_(axis.adaptive ? outputs_ : 1),
        low_(static_cast<int>(axis.adaptive ? 0 : axis.before + axis.stride - axis.span())),
        high_(static_cast<int>(axis.adaptive ? axis.output + axis.input - 1
                                             : axis.before + axis.stride)),
        stride_(axis.adaptive ? axis.input : axis.stride) {}

  static int64_t most(const WindowAxis& axis) {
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
struct GatherCovers {
  static constexpr std::string_view kName = "covers";
  static constexpr int kThreads = kCoversThreads;
  static constexpr int kLanes = kPacked ? kPackLength<T> : kBundledPlanes;
  static constexpr int kResidentBlocks = sizeof(T) == 4 ? 4 : 3;
  using Real = WorkType<T>;
  using Sums = Pack<Real, kLanes>;

  __device__ void operator()(int64_t block) const {
    int rest = static_cast<int>(block) * kThreads + thread_index();
    if (rest >= items) return;
    const int pack = packs.take_digit(rest);
    std::array<int, kFrameAxes> element{};
    POOLKIT_UNROLL
    for (int i = kColumns; i >= 0; --i) element[i] = covers[i].elements.take_digit(rest);
    const int first = kPacked ? 0 : bundles.take_digit(rest) * kLanes;
    // The lanes of a bundle that is not full repeat its last.
    const int last = kPacked ? kLanes - 1 : bundled_planes - 1 - first;
    GradPlaces at = frame.origin(rest, kPacked ? pack * kLanes : pack).plus(bundle_stride, first);
    POOLKIT_UNROLL
    for (int i = 0; i < kFrameAxes; ++i) {
      at.dx += element[i] * frame.strides[i].dx;
      at.position += element[i] * frame.strides[i].position;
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

  // Over one axis and those after it. `counted` is the product of the others' factors in the
  // divisor.
  template <int kAxis>
  __device__ void add_windows(const std::array<int, kFrameAxes>& element, const GradPlaces& origin,
                              int last, Real counted, Sums& sums) const {
    const AxisTaps<int>& axis = frame.axes[kAxis];
    const int end = covers[kAxis].end(element[kAxis]);
    POOLKIT_NO_UNROLL
    for (int output = covers[kAxis].first(element[kAxis]); output < end; ++output) {
      Real product = counted;
      if (frame.indices.data == nullptr) {
        if (axis.spacing() > 1 &&
            axis.spacings().split(element[kAxis] - axis.start(output)).remainder != 0) {
          continue;
        }
        product *= static_cast<Real>(axis.counted(output, axis.taps(output).count));
      }
      GradPlaces at = origin;
      at.y += output * frame.strides[kAxis].y;
      at.index += output * frame.strides[kAxis].index;
      if constexpr (kAxis == kColumns) {
        add_window(at, last, product, sums);
      } else {
        add_windows<kAxis + 1>(element, at, last, product, sums);
      }
    }
  }

  __device__ void add_window(const GradPlaces& at, int last, Real counted, Sums& sums) const {
    Pack<T, kLanes> terms;
    if constexpr (kPacked) {
      terms = load_input<Pack<T, kLanes>>(dy + at.y);
    } else {
      POOLKIT_UNROLL
      for (int i = 0; i < kLanes; ++i)
        terms[i] = load_input<T>(dy + at.plus(bundle_stride, std::min(i, last)).y);
    }

    if (frame.indices.data == nullptr) {
      const Real divisor = fixed_divisor != 0 ? fixed_divisor : counted;
      POOLKIT_UNROLL
      for (int i = 0; i < kLanes; ++i) sums[i] += share_of(convert<Real>(terms[i]), divisor);
    } else if (frame.indices.dtype == DType::int32) {
      add_if_won<int32_t>(at, last, terms, sums);
    } else {
      add_if_won<int64_t>(at, last, terms, sums);
    }
  }

  template <class Index>
  __device__ void add_if_won(const GradPlaces& at, int last, const Pack<T, kLanes>& terms,
                             Sums& sums) const {
    Pack<int, kLanes> argmax;
    if constexpr (kPacked) argmax = frame.indices.template positions_at<Index, kLanes>(at.index);
    POOLKIT_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      const GradPlaces own = kPacked ? at : at.plus(bundle_stride, std::min(i, last));
      if constexpr (!kPacked)
        argmax[i] = frame.indices.template positions_at<Index, 1>(own.index)[0];
      if (argmax[i] == own.position) sums[i] += convert<Real>(terms[i]);
    }
  }

  GradFrame frame;
  std::array<Covers, kFrameAxes> covers;
  const T* dy;
  T* dx;
  Real fixed_divisor;
  Divider<int> packs;
  /// The axis of planes that is bundled, which the frame then lacks.
  Divider<int> bundles;
  int bundled_planes;
  GradPlaces bundle_stride;
  int items;
};

// Sets a flag if an index names an element that its window does not cover.
struct FindMisplaced {
  static constexpr std::string_view kName = "find_misplaced";
  static constexpr int kThreads = kCoversThreads;

  __device__ void operator()(int64_t block) const {
    int rest = static_cast<int>(block) * kThreads + thread_index();
    if (rest >= items) return;
    const int lane = lanes.take_digit(rest);
    std::array<int, kFrameAxes> output{};
    POOLKIT_UNROLL
    for (int i = kColumns; i >= 0; --i) output[i] = frame.axes[i].outputs().take_digit(rest);
    GradPlaces at = frame.origin(rest, lane);
    POOLKIT_UNROLL
    for (int i = 0; i < kFrameAxes; ++i) at.index += output[i] * frame.strides[i].index;
    const int position = frame.indices.any_positions_at<1>(at.index)[0];
    if (position < 0) return;

    int remainder = position - at.position;
    bool covered = remainder >= 0;
    POOLKIT_UNROLL
    for (int i = 0; i < kFrameAxes; ++i) {
      if (frame.strides[i].position == 0 || !covered) continue;
      const Taps<int> elements = frame.axes[i].elements_under(output[i], output[i] + 1);
      const auto parts = plane_strides[i].split(remainder);
      covered = is_below(parts.quotient - elements.first, elements.count);
      remainder = parts.remainder;
    }
    if (!covered || remainder != 0) atomicOr(misplaced, 1U);
  }

  GradFrame frame;
  Divider<int> lanes;
  int items;
  unsigned* misplaced;
  std::array<Divider<int>, kFrameAxes> plane_strides{};
};

Status find_misplaced(const Context& context, const WindowCall& call, const Frame& frame,
                      unsigned* misplaced) {
  FindMisplaced kernel{{frame, call},
                       Divider<int>(frame.lane_count()),
                       static_cast<int>(call.output_count()),
                       misplaced};
  for (int i = 0; i < kFrameAxes; ++i) {
    kernel.plane_strides[i] = Divider<int>(std::max<int64_t>(frame.axes[i].plane_stride, 1));
  }
  return launch(context, kernel, ceil_divide(kernel.items, kCoversThreads));
}

template <class T, bool kPacked>
Status launch_covers(const Context& context, const WindowCall& call, Frame frame) {
  using Kernel = GatherCovers<T, kPacked>;
  LoweredAxis bundled{};
  if (!kPacked && !frame.planes.empty()) bundled = frame.take_inner_planes();
  const int64_t bundles = ceil_divide<int64_t>(bundled.axis.input, Kernel::kLanes);
  const int lanes_in_pack = kPacked ? Kernel::kLanes : 1;
  const int64_t items = call.input_count() / bundled.axis.input * bundles / lanes_in_pack;
  const auto& [depth, rows, columns] = frame.axes;
  const Kernel kernel{.frame = {frame, call},
                      .covers = {Covers(depth.axis), Covers(rows.axis), Covers(columns.axis)},
                      .dy = reinterpret_cast<const T*>(call.data.y),
                      .dx = reinterpret_cast<T*>(call.data.dx),
                      .fixed_divisor = static_cast<WorkType<T>>(call.desc.divisor),
                      .packs = Divider<int>(frame.lane_count() / lanes_in_pack),
                      .bundles = Divider<int>(bundles),
                      .bundled_planes = static_cast<int>(bundled.axis.input),
                      .bundle_stride = GradPlaces::along(bundled),
                      .items = static_cast<int>(items)};
  return launch(context, kernel, ceil_divide<int64_t>(items, kCoversThreads));
}

Fit fit_covers(const Context& context, const WindowCall& call) {
  const bool has_indices = is_kind(call, WindowKind::indices_grad);
  if ((!has_indices && !is_kind(call, WindowKind::average_grad)) || !is_floating(call.dtype)) {
    return Fit::cannot;
  }
  const auto frame = Frame::of(context, call);
  if (!frame) return Fit::cannot;
  int64_t windows = 1;
  for (const LoweredAxis& lowered : frame->axes) windows *= Covers::most(lowered.axis);
  // A share has the error of a few additions.
  if (windows + 4 > kMaxNarrowAdditions) return Fit::cannot;
  // The general kernels cost the same however many windows cover an element.
  return windows <= (has_indices ? 32 : 16) ? Fit::suits : Fit::can;
}

Status run_covers(const Context& context, const WindowCall& call) {
  const Frame frame = *Frame::of(context, call);
  return gather_or_scatter(context, call, [&](unsigned* misplaced) -> Status {
    if (misplaced != nullptr)
      POOLKIT_RETURN_IF_ERROR(find_misplaced(context, call, frame, misplaced));
    if (call.dtype == DType::float64) return launch_covers<double, false>(context, call, frame);
    return for_lanes_of(call, frame, [&]<class T, class Count>(Tag<T>, Count) {
      return launch_covers<T, (Count::value > 1)>(context, call, frame);
    });
  });
}

}  // namespace

extern const WindowKernel kCoversKernel{"covers", fit_covers, run_covers};

}  // namespace poolkit::cuda
