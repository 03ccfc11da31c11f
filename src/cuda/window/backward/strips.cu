// The gradient of averages over the common squares, in any layout. A thread takes an element, or 16
// bytes of lanes of one, down a strip of rows. It weighs each row of dy once for all elements under
// it, and its neighbours find the same columns in the L1 cache.

#include "cuda/runtime/launch.cuh"
#include "cuda/window/backward/frame.cuh"
#include "cuda/window/backward/square.cuh"

namespace poolkit::cuda {
namespace {

template <class T, int kLanes, class Shape>
struct ShareStrips {
  static constexpr std::string_view kName = "share_strips";
  static constexpr int kThreads = 256;
  // As many as registers allow.
  static constexpr int kGroups = kLanes == 1 ? 7 : 4;
  static constexpr int kStride = Shape::kStride;
  static constexpr int kEarlier = Shape::kEarlier;
  static_assert(Shape::kWindow <= 3);
  using Elements = Pack<T, kLanes>;
  using Sums = Pack<float, kLanes>;

  __device__ void operator()(int64_t block) const {
    int rest = static_cast<int>(block) * kThreads + thread_index();
    if (rest >= items) return;
    const int pack = packs.take_digit(rest);
    const int column = columns.take_digit(rest);
    const int chunk = chunks.take_digit(rest);
    const int group = first_group + strips.take_digit(rest) * kGroups;
    const GradPlaces origin = frame.origin(rest, (chunk * packs.divisor() + pack) * kLanes);
    Sums across[kGroups + kEarlier];
    weigh_rows(origin.y, group - kEarlier, column, across);

    const AxisTaps<int>& rows = frame.axes[kRows];
    T* target = dx + origin.dx + column * frame.strides[kColumns].dx;
    POOLKIT_UNROLL
    for (int i = 0; i < kGroups * kStride; ++i) {
      Sums sums = across[i / kStride + kEarlier];
      POOLKIT_UNROLL
      for (int back = 1; back <= kEarlier; ++back) {
        if (i % kStride + back * kStride >= Shape::kWindow) continue;
        POOLKIT_UNROLL
        for (int lane = 0; lane < kLanes; ++lane)
          sums[lane] += across[i / kStride + kEarlier - back][lane];
      }
      const int row = rows.start(group) + i;
      if (is_below(row, rows.input()))
        store(target + row * frame.strides[kRows].dx, rounded<T>(sums));
    }
  }

  // For each row of windows, the sum of the shares of those that are over the column. Every product
  // is spelled out, so that the compiler cannot fuse them differently for packs.
  __device__ void weigh_rows(int origin, int first_row, int column,
                             Sums (&across)[kGroups + kEarlier]) const {
    const AxisTaps<int>& rows = frame.axes[kRows];
    const AxisTaps<int>& along = frame.axes[kColumns];
    const auto padded = static_cast<unsigned>(column - along.start(0));
    bool is_over[kEarlier + 1];
    float weights[kEarlier + 1];
    const T* sources[kEarlier + 1];
    POOLKIT_UNROLL
    for (int back = 0; back <= kEarlier; ++back) {
      const int output = static_cast<int>(padded / kStride) - back;
      is_over[back] = is_below(output, along.outputs().divisor()) &&
                      static_cast<int>(padded % kStride) + back * kStride < Shape::kWindow;
      weights[back] =
          fixed_weight != 0 ? fixed_weight : inverse_up_to_three(along.counted_plainly(output));
      sources[back] = dy + origin + (is_over[back] ? output : 0) * frame.strides[kColumns].y;
    }
    POOLKIT_UNROLL
    for (int i = 0; i < kGroups + kEarlier; ++i) {
      const int row = first_row + i;
      const bool exists = is_below(row, rows.outputs().divisor());
      const int offset = (exists ? row : 0) * frame.strides[kRows].y;
      Sums sums{};
      POOLKIT_UNROLL
      for (int back = 0; back <= kEarlier; ++back) {
        const Elements elements =
            exists && is_over[back] ? load_input<Elements>(sources[back] + offset) : Elements{};
        POOLKIT_UNROLL
        for (int lane = 0; lane < kLanes; ++lane)
          sums[lane] = std::fma(convert<float>(elements[lane]), weights[back], sums[lane]);
      }
      const float weight = fixed_weight != 0 ? 1 : inverse_up_to_three(rows.counted_plainly(row));
      POOLKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) across[i][lane] = __fmul_rn(sums[lane], weight);
    }
  }

  GradFrame frame;
  const T* dy;
  T* dx;
  /// The inverse of a fixed divisor, or 0.
  float fixed_weight;
  int first_group;
  /// Packs to a chunk of the lanes, and such chunks.
  Divider<int> packs;
  Divider<int> chunks;
  Divider<int> columns;
  Divider<int> strips;
  int items;
};

template <class T, int kLanes, class Shape>
Status run_strips(const Context& context, const WindowCall& call, const Frame& frame) {
  using Kernel = ShareStrips<T, kLanes, Shape>;
  const WindowAxis& rows = frame.axes[kRows].axis;
  const int64_t columns = frame.axes[kColumns].axis.input;
  const int64_t packs = frame.lane_count() / kLanes;
  const int64_t chunk = kLanes == 1 ? packs : packs_in_chunk(packs);
  const int64_t strips = ceil_divide<int64_t>(Shape::group_count(rows), Kernel::kGroups);
  const int64_t items = frame.plane_count() * strips * columns * packs;
  const Kernel kernel{.frame = {frame, call},
                      .dy = reinterpret_cast<const T*>(call.data.y),
                      .dx = reinterpret_cast<T*>(call.data.dx),
                      .fixed_weight = fixed_weight_of(call.desc),
                      .first_group = Shape::first_group(rows),
                      .packs = Divider<int>(chunk),
                      .chunks = Divider<int>(packs / chunk),
                      .columns = Divider<int>(columns),
                      .strips = Divider<int>(strips),
                      .items = static_cast<int>(items)};
  return launch(context, kernel, ceil_divide<int64_t>(items, Kernel::kThreads));
}

Fit fit_share_strips(const Context& context, const WindowCall& call) {
  if (!is_kind(call, WindowKind::average_grad) || !is_narrow_float(call.dtype)) return Fit::cannot;
  const auto frame = Frame::of(context, call);
  return frame && frame->is_common_square() ? Fit::suits : Fit::cannot;
}

Status run_share_strips(const Context& context, const WindowCall& call) {
  const Frame frame = *Frame::of(context, call);
  return for_lanes_of(call, frame, [&]<class T, class Count>(Tag<T>, Count) {
    return for_common_square(frame, [&]<class Shape>(Shape) {
      return run_strips<T, Count::value, Shape>(context, call, frame);
    });
  });
}

}  // namespace

extern const WindowKernel kShareStripsKernel{"share_strips", fit_share_strips, run_share_strips};

}  // namespace poolkit::cuda
