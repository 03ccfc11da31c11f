// 3 x 3 windows over packed lanes, as with the channels last. A thread takes 16 bytes of lanes down
// a strip of rows, and its neighbours in the block find the same columns in the L1 cache.

#include "cuda/runtime/launch.cuh"
#include "cuda/window/strip_loop.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kWindow = 3;

template <class Reduction, int kStride>
struct Strips {
  static constexpr std::string_view kName = "strips";
  static constexpr int kThreads = 256;
  // A few threads with many loads in flight each use as much bandwidth as many threads with few.
  // Types that sm_75 cannot compare in one instruction need more registers there.
  static constexpr int kResidentBlocks =
      kBeforeSm80 && (std::is_same_v<Reduction, MinMax<BFloat16, 8>> || Reduction::kLanes == 16)
          ? 1
          : 2;
  // A strip is as long as the registers allow.
  static constexpr size_t kStateBytes = sizeof(typename Reduction::State);
  using Loop = Strip<kWindow, kStride,
                     (kStateBytes <= 16 || Reduction::kLanes == 16 ? 8
                      : kStateBytes <= 32                          ? 4
                                                                   : 2) /
                         kStride>;

  __device__ void operator()(int64_t block) const {
    int rest = static_cast<int>(block) * kThreads + thread_index();
    if (rest >= items) return;
    const int pack = packs.take_remainder(rest);
    const int column = geometry.axes[kColumns].outputs().take_remainder(rest);
    const int chunk = chunks.take_remainder(rest);
    const int strip = strips.take_remainder(rest);
    const TensorOffsets origin =
        geometry.origin(rest, (chunk * packs.divisor() + pack) * Reduction::kLanes);
    const int row = strip * Loop::kLength;
    const int rows = geometry.axes[kRows].outputs().divisor();
    OverflowCheck<Reduction> check;
    Loop::template run<true>(reduction, geometry, reduction.x, origin, row, rows, column, check);
    if (!check.failed()) return;
    recompute_means(reduction, geometry, reduction.x, origin, {0, row, column},
                    std::min(row + Loop::kLength, rows));
  }

  Reduction reduction;
  DeviceGeometry geometry;
  /// The packs in one chunk of the lanes, and the number of chunks.
  Divider<int> packs;
  Divider<int> chunks;
  Divider<int> strips;
  int items;
};

template <int kStride, class Reduction>
Status launch_strips(const Context& context, const WindowCall& call,
                     const CanonicalGeometry& geometry, const Reduction& reduction) {
  using Kernel = Strips<Reduction, kStride>;
  const int64_t packs = geometry.lane_count() / Reduction::kLanes;
  const int64_t chunk = packs_in_chunk(packs);
  const int64_t strips =
      ceil_divide<int64_t>(geometry.axes[kRows].axis.output, Kernel::Loop::kLength);
  const int64_t items =
      geometry.plane_count() * strips * geometry.axes[kColumns].axis.output * packs;
  const Kernel kernel{reduction,
                      {geometry, call.desc},
                      Divider<int>(chunk),
                      Divider<int>(packs / chunk),
                      Divider<int>(strips),
                      static_cast<int>(items)};
  return launch(context, kernel, ceil_divide<int64_t>(items, Kernel::kThreads));
}

// `direct` takes misaligned tensors, and gives the same bits.
Fit fit_strips(const Context& context, const WindowCall& call) {
  if (!has_fast_reduction(call)) return Fit::cannot;
  const auto geometry = CanonicalGeometry::of(context, call);
  return geometry && geometry->moves_packs(call) &&
                 fits_short_states(call, *geometry, kMaxStripRows) &&
                 (geometry->is_square(kWindow, 1) || geometry->is_square(kWindow, 2))
             ? Fit::suits
             : Fit::cannot;
}

Status run_strips(const Context& context, const WindowCall& call) {
  const CanonicalGeometry geometry = *CanonicalGeometry::of(context, call);
  return for_fast_reduction<true>(call, [&](const auto& reduction) {
    return geometry.is_square(kWindow, 1) ? launch_strips<1>(context, call, geometry, reduction)
                                          : launch_strips<2>(context, call, geometry, reduction);
  });
}

}  // namespace

extern const WindowKernel kStripsKernel{"strips", fit_strips, run_strips};

}  // namespace poolkit::cuda
