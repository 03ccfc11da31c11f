// The gradient from indices or of an average, for any window of a frame. A thread takes a cell and
// reads the windows that cover it straight from global memory. To spread the cost of finding them,
// it does so for a bundle: 16 bytes of lanes, or else the same cell of several planes.

#include "cuda/runtime/launch.cuh"
#include "cuda/window/backward/frame.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kBlockThreads = 256;
constexpr int kBundledPlanes = 4;

// Which outputs have a cell between their first tap and their last.
class Covers {
 public:
  explicit Covers(const WindowAxis& axis)
      : cells(axis.input),
        outputs_(static_cast<int>(axis.output)),
        scale_(axis.adaptive ? outputs_ : 1),
        low_(static_cast<int>(axis.adaptive ? 0 : axis.before + axis.stride - axis.span())),
        high_(static_cast<int>(axis.adaptive ? axis.output + axis.input - 1
                                             : axis.before + axis.stride)),
        step_(axis.adaptive ? axis.input : axis.stride) {}

  static int64_t most(const WindowAxis& axis) {
    return std::min(axis.output, axis.adaptive ? transposed(axis).window
                                               : ceil_divide(axis.span(), axis.stride));
  }

  __device__ int first(int cell) const { return step_.divide(std::max(cell * scale_ + low_, 0)); }
  __device__ int end(int cell) const {
    return std::min(step_.divide(cell * scale_ + high_), outputs_);
  }

  Divider<int> cells;

 private:
  int outputs_;
  int scale_;
  int low_;
  int high_;
  Divider<int> step_;
};

template <class T, bool kPacked>
struct GatherCovers {
  static constexpr std::string_view kName = "covers";
  static constexpr int kThreads = kBlockThreads;
  static constexpr int kLanes = kPacked ? kPackLength<T> : kBundledPlanes;
  static constexpr int kResidentBlocks = sizeof(T) == 4 ? 4 : 3;
  using Real = WorkType<T>;
  using Sums = Pack<Real, kLanes>;

  __device__ void operator()(int64_t block) const {
    int rest = static_cast<int>(block) * kThreads + thread_index();
    if (rest >= items) return;
    const int pack = packs.take_digit(rest);
    std::array<int, kFrameAxes> cell{};
    POOLKIT_UNROLL
    for (int i = kColumns; i >= 0; --i) cell[i] = covers[i].cells.take_digit(rest);
    const int first = kPacked ? 0 : bundles.take_digit(rest) * kLanes;
    // The lanes of a bundle that is not full repeat its last.
    const int last = kPacked ? kLanes - 1 : bundled_planes - 1 - first;
    GradPlaces at = frame.origin(rest, kPacked ? pack * kLanes : pack).plus(bundle_step, first);
    POOLKIT_UNROLL
    for (int i = 0; i < kFrameAxes; ++i) {
      at.dx += cell[i] * frame.steps[i].dx;
      at.position += cell[i] * frame.steps[i].position;
    }

    Sums sums{};
    add_windows<kDepth>(cell, at, last, 1, sums);
    const Pack<T, kLanes> cells = rounded<T>(sums);
    if constexpr (kPacked) {
      store(dx + at.dx, cells);
    } else {
      POOLKIT_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        if (i <= last) dx[at.dx + i * bundle_step.dx] = cells[i];
      }
    }
  }

  // Over one axis and those after it. `counted` is the product of the others' factors in the
  // divisor.
  template <int kAxis>
  __device__ void add_windows(const std::array<int, kFrameAxes>& cell, const GradPlaces& origin,
                              int last, Real counted, Sums& sums) const {
    const AxisTaps<int>& axis = frame.axes[kAxis];
    const int end = covers[kAxis].end(cell[kAxis]);
    POOLKIT_NO_UNROLL
    for (int output = covers[kAxis].first(cell[kAxis]); output < end; ++output) {
      Real product = counted;
      if (frame.indices.data == nullptr) {
        if (axis.spacing() > 1 &&
            axis.spacings().split(cell[kAxis] - axis.start(output)).remainder != 0) {
          continue;
        }
        product *= static_cast<Real>(axis.counted(output, axis.taps(output).count));
      }
      GradPlaces at = origin;
      at.y += output * frame.steps[kAxis].y;
      at.index += output * frame.steps[kAxis].index;
      if constexpr (kAxis == kColumns) {
        add_window(at, last, product, sums);
      } else {
        add_windows<kAxis + 1>(cell, at, last, product, sums);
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
        terms[i] = load_input<T>(dy + at.plus(bundle_step, std::min(i, last)).y);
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
    Pack<int, kLanes> winners;
    if constexpr (kPacked) winners = frame.indices.template positions_at<Index, kLanes>(at.index);
    POOLKIT_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      const GradPlaces own = kPacked ? at : at.plus(bundle_step, std::min(i, last));
      if constexpr (!kPacked)
        winners[i] = frame.indices.template positions_at<Index, 1>(own.index)[0];
      if (winners[i] == own.position) sums[i] += convert<Real>(terms[i]);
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
  GradPlaces bundle_step;
  int items;
};

// Sets a flag if an index names a cell that its window does not cover.
struct FindMisplaced {
  static constexpr std::string_view kName = "find_misplaced";
  static constexpr int kThreads = kBlockThreads;

  __device__ void operator()(int64_t block) const {
    int rest = static_cast<int>(block) * kThreads + thread_index();
    if (rest >= items) return;
    const int lane = lanes.take_digit(rest);
    std::array<int, kFrameAxes> output{};
    POOLKIT_UNROLL
    for (int i = kColumns; i >= 0; --i) output[i] = frame.axes[i].outputs().take_digit(rest);
    GradPlaces at = frame.origin(rest, lane);
    POOLKIT_UNROLL
    for (int i = 0; i < kFrameAxes; ++i) at.index += output[i] * frame.steps[i].index;
    const int position = frame.indices.any_positions_at<1>(at.index)[0];
    if (position < 0) return;

    int remainder = position - at.position;
    bool covered = remainder >= 0;
    POOLKIT_UNROLL
    for (int i = 0; i < kFrameAxes; ++i) {
      if (frame.steps[i].position == 0 || !covered) continue;
      const Taps<int> cells = frame.axes[i].cells_under(output[i], output[i] + 1);
      const auto parts = plane_steps[i].split(remainder);
      covered = is_below(parts.quotient - cells.first, cells.count);
      remainder = parts.remainder;
    }
    if (!covered || remainder != 0) atomicOr(misplaced, 1U);
  }

  GradFrame frame;
  Divider<int> lanes;
  int items;
  unsigned* misplaced;
  std::array<Divider<int>, kFrameAxes> plane_steps{};
};

Status find_misplaced(const Context& context, const WindowCall& call, const Frame& frame,
                      unsigned* misplaced) {
  FindMisplaced kernel{{frame, call},
                       Divider<int>(frame.lane_count()),
                       static_cast<int>(call.output_count()),
                       misplaced};
  for (int i = 0; i < kFrameAxes; ++i) {
    kernel.plane_steps[i] = Divider<int>(std::max<int64_t>(frame.axes[i].plane_step, 1));
  }
  return launch(context, kernel, ceil_divide(kernel.items, kBlockThreads));
}

template <class T, bool kPacked>
Status run_covers(const Context& context, const WindowCall& call, Frame frame) {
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
                      .fixed_divisor = static_cast<WorkType<T>>(call.job.divisor),
                      .packs = Divider<int>(frame.lane_count() / lanes_in_pack),
                      .bundles = Divider<int>(bundles),
                      .bundled_planes = static_cast<int>(bundled.axis.input),
                      .bundle_step = GradPlaces::along(bundled),
                      .items = static_cast<int>(items)};
  return launch(context, kernel, ceil_divide<int64_t>(items, kBlockThreads));
}

Fit fit(const Context& context, const WindowCall& call) {
  const bool has_indices = is_task(call, WindowTask::indices_grad);
  if ((!has_indices && !is_task(call, WindowTask::average_grad)) || !is_floating(call.dtype)) {
    return Fit::cannot;
  }
  const auto frame = Frame::of(context, call);
  if (!frame) return Fit::cannot;
  int64_t windows = 1;
  for (const LoweredAxis& lowered : frame->axes) windows *= Covers::most(lowered.axis);
  // A share has the error of a few additions.
  if (windows + 4 > kMostNarrowAdditions) return Fit::cannot;
  // The general kernels cost the same however many windows cover a cell.
  return windows <= (has_indices ? 32 : 16) ? Fit::suits : Fit::can;
}

Status run(const Context& context, const WindowCall& call) {
  const Frame frame = *Frame::of(context, call);
  return gather_or_scatter(context, call, [&](unsigned* misplaced) -> Status {
    if (misplaced != nullptr)
      POOLKIT_RETURN_IF_ERROR(find_misplaced(context, call, frame, misplaced));
    if (call.dtype == DType::float64) return run_covers<double, false>(context, call, frame);
    return for_lanes_of(call, frame, [&]<class T, class Count>(Tag<T>, Count) {
      return run_covers<T, (Count::value > 1)>(context, call, frame);
    });
  });
}

}  // namespace

extern const WindowKernel kCoversKernel{"covers", fit, run};

}  // namespace poolkit::cuda
