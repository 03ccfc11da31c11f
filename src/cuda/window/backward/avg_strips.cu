// The gradient of averages over the common squares, in any layout. A thread takes one column of dx,
// or 16 bytes of lanes of one, down a strip of rows. It weighs each row of dy once for all the
// elements that it covers, and neighbouring threads find the same columns in the L1 cache.

#include "cuda/runtime/launch.cuh"
#include "cuda/window/backward/grad_geometry.cuh"

namespace poolkit::cuda {
namespace {

template <class T, int kLanes, class Shape>
struct AvgGradStrips {
  static constexpr std::string_view kName = "avg_grad_strips";
  static constexpr int kThreads = 256;
  // A strip has as many groups of rows as the registers allow.
  static constexpr int kGroups = kLanes == 1 ? 7 : 4;
  static constexpr int kStride = Shape::kStride;
  static constexpr int kHalo = Shape::kHalo;
  static_assert(Shape::kWindow <= 3);
  using Elements = Pack<T, kLanes>;
  using Sums = Pack<float, kLanes>;

  __device__ void operator()(int64_t block) const {
    int rest = static_cast<int>(block) * kThreads + thread_index();
    if (rest >= items) return;
    const int pack = packs.take_remainder(rest);
    const int column = columns.take_remainder(rest);
    const int chunk = chunks.take_remainder(rest);
    const int group = first_group + strips.take_remainder(rest) * kGroups;
    const GradOffsets origin = geometry.origin(rest, (chunk * packs.divisor() + pack) * kLanes);
    Sums across[kGroups + kHalo];
    weigh_rows(origin.y, group - kHalo, column, across);

    const AxisTaps<int>& rows = geometry.axes[kRows];
    T* target = dx + origin.dx + column * geometry.strides[kColumns].dx;
    POOLKIT_UNROLL
    for (int i = 0; i < kGroups * kStride; ++i) {
      Sums sums = across[i / kStride + kHalo];
      POOLKIT_UNROLL
      for (int back = 1; back <= kHalo; ++back) {
        if (i % kStride + back * kStride >= Shape::kWindow) continue;
        POOLKIT_UNROLL
        for (int lane = 0; lane < kLanes; ++lane)
          sums[lane] += across[i / kStride + kHalo - back][lane];
      }
      const int row = rows.start(group) + i;
      if (is_below(row, rows.input()))
        store(target + row * geometry.strides[kRows].dx, rounded<T>(sums));
    }
  }

  // For each row of windows, sums dy over its divisor for the windows that cover the column. Every
  // product is an explicit intrinsic, so that the compiler cannot fuse them differently for packs.
  __device__ void weigh_rows(int origin, int first_row, int column,
                             Sums (&across)[kGroups + kHalo]) const {
    const AxisTaps<int>& rows = geometry.axes[kRows];
    const AxisTaps<int>& along = geometry.axes[kColumns];
    const auto padded = static_cast<unsigned>(column - along.start(0));
    bool is_over[kHalo + 1];
    float weights[kHalo + 1];
    const T* sources[kHalo + 1];
    POOLKIT_UNROLL
    for (int back = 0; back <= kHalo; ++back) {
      const int output = static_cast<int>(padded / kStride) - back;
      is_over[back] = is_below(output, along.outputs().divisor()) &&
                      static_cast<int>(padded % kStride) + back * kStride < Shape::kWindow;
      weights[back] =
          fixed_weight != 0 ? fixed_weight : reciprocal_up_to_three(along.undilated_count(output));
      sources[back] = dy + origin + (is_over[back] ? output : 0) * geometry.strides[kColumns].y;
    }
    POOLKIT_UNROLL
    for (int i = 0; i < kGroups + kHalo; ++i) {
      const int row = first_row + i;
      const bool exists = is_below(row, rows.outputs().divisor());
      const int offset = (exists ? row : 0) * geometry.strides[kRows].y;
      Sums sums{};
      POOLKIT_UNROLL
      for (int back = 0; back <= kHalo; ++back) {
        const Elements elements =
            exists && is_over[back] ? load_input<Elements>(sources[back] + offset) : Elements{};
        POOLKIT_UNROLL
        for (int lane = 0; lane < kLanes; ++lane)
          sums[lane] = std::fma(convert<float>(elements[lane]), weights[back], sums[lane]);
      }
      const float weight =
          fixed_weight != 0 ? 1 : reciprocal_up_to_three(rows.undilated_count(row));
      POOLKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) across[i][lane] = __fmul_rn(sums[lane], weight);
    }
  }

  GradGeometry geometry;
  const T* dy;
  T* dx;
  /// The inverse of a fixed divisor, or 0.
  float fixed_weight;
  int first_group;
  /// The packs in one chunk of the lanes, and the number of chunks.
  Divider<int> packs;
  Divider<int> chunks;
  Divider<int> columns;
  Divider<int> strips;
  int items;
};

template <class T, int kLanes, class Shape>
Status launch_avg_grad_strips(const Context& context, const WindowCall& call,
                              const CanonicalGeometry& geometry) {
  using Kernel = AvgGradStrips<T, kLanes, Shape>;
  const WindowAxis& rows = geometry.axes[kRows].axis;
  const int64_t columns = geometry.axes[kColumns].axis.input;
  const int64_t packs = geometry.lane_count() / kLanes;
  const int64_t chunk = kLanes == 1 ? packs : packs_in_chunk(packs);
  const int64_t strips = ceil_divide<int64_t>(Shape::group_count(rows), Kernel::kGroups);
  const int64_t items = geometry.plane_count() * strips * columns * packs;
  const Kernel kernel{.geometry = {geometry, call},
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

Fit fit_avg_grad_strips(const Context& context, const WindowCall& call) {
  if (!is_kind(call, WindowKind::average_grad) || !is_float32_or_half(call.dtype))
    return Fit::cannot;
  const auto geometry = CanonicalGeometry::of(context, call);
  return geometry && geometry->is_common_square() ? Fit::suits : Fit::cannot;
}

Status run_avg_grad_strips(const Context& context, const WindowCall& call) {
  const CanonicalGeometry geometry = *CanonicalGeometry::of(context, call);
  return for_lanes_of(call, geometry, [&]<class T, class Count>(Tag<T>, Count) {
    return for_common_square(geometry, [&]<class Shape>(Shape) {
      return launch_avg_grad_strips<T, Count::value, Shape>(context, call, geometry);
    });
  });
}

}  // namespace

extern const WindowKernel kAvgGradStripsKernel{"avg_grad_strips", fit_avg_grad_strips,
                                               run_avg_grad_strips};

}  // namespace poolkit::cuda
