// Peaks. Each thread holds one cell against its window, which the cache mostly has, and each warp
// votes one word of bits. The kernels of `where` turn those into rows.

#include "cuda/peaks.h"

#include "core/errors.h"
#include "cuda/device/divider.cuh"
#include "cuda/device/keys.cuh"
#include "cuda/device/numbers.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/memory.h"
#include "cuda/select/where.cuh"

namespace poolkit::cuda {
namespace {

// These have a loop each. Any further axes share one.
constexpr int kInnerAxes = 3;

// `Index` holds twice the number of cells, and `Key` an element.
template <class Index, class Key>
class MarkPeaks {
 public:
  static constexpr std::string_view kName = "mark_peaks";
  static constexpr int kThreads = 256;
  static constexpr int kResidentBlocks = sizeof(Index) == 4 ? 6 : 3;

  MarkPeaks(const PeakGeometry& geometry, const void* x, const void* threshold, uint32_t* bits)
      : code_(geometry.dtype, false),
        bytes_(size_of(geometry.dtype)),
        has_nan_(is_floating(geometry.dtype)),
        cells_(static_cast<Index>(geometry.cells)),
        rank_(geometry.axes.size()),
        x_(x),
        threshold_(threshold),
        bits_(bits) {
    for (int i = 0; i < rank_; ++i) {
      const PeakAxis& axis = geometry.axes[i];
      axes_[i] = {Divider<Index>(axis.period), Divider<Index>(std::max<int64_t>(axis.taps, 1)),
                  static_cast<Index>(axis.first), static_cast<Index>(axis.step)};
      if (i >= kInnerAxes || axis.taps == 0) outer_taps_ *= static_cast<Index>(axis.taps);
    }
  }

  __device__ void operator()(int64_t block) const {
    const auto cell = static_cast<Index>(block * kThreads + thread_index());
    const unsigned word = __ballot_sync(kWholeWarp, cell < cells_ && is_peak(cell) ? 1 : 0);
    if (cell < cells_ && thread_index() % kWarp == 0) bits_[cell / kWarp] = word;
  }

 private:
  struct Axis {
    __device__ Index phase(Index cell) const { return period.split(cell).remainder; }
    __device__ Index shift(Index tap) const { return first + tap * step; }
    __device__ bool holds(Index place) const { return place >= 0 && place < period.divisor(); }

    Divider<Index> period;
    Divider<Index> taps;
    Index first = 0;
    Index step = 0;
  };

  __device__ Key key_at(const void* data, Index offset) const {
    return code_.key_of(static_cast<Key>(read_bits(data, bytes_, offset)));
  }

  __device__ bool is_peak(Index cell) const {
    const Key own = key_at(x_, cell);
    // All bits set are a NaN in every floating type.
    if (has_nan_ && own == code_.key_of(~Key{0})) return false;
    if (threshold_ != nullptr && own <= key_at(threshold_, 0)) return false;

    const std::array phases{axes_[0].phase(cell), axes_[1].phase(cell), axes_[2].phase(cell)};
    Key highest = code_.lowest();
    POOLKIT_NO_UNROLL
    for (Index tap = 0; tap < outer_taps_ && highest <= own; ++tap) {
      const Index centre = along_outer_axes(cell, tap);
      if (centre >= 0) highest = along_inner_axes<kInnerAxes - 1>(centre, phases, own, highest);
    }
    return highest == own;
  }

  // Where a tap leads, or -1 if out of x.
  __device__ Index along_outer_axes(Index cell, Index tap) const {
    POOLKIT_NO_UNROLL
    for (int i = kInnerAxes; i < rank_; ++i) {
      const Index shift = axes_[i].shift(axes_[i].taps.take_digit(tap));
      if (!axes_[i].holds(axes_[i].phase(cell) + shift)) return -1;
      cell += shift;
    }
    return cell;
  }

  // It stops early once `own` is beaten, but never within a row, whose loads can then overlap.
  template <int kAxis>
  __device__ Key along_inner_axes(Index cell, const std::array<Index, kInnerAxes>& phases, Key own,
                                  Key highest) const {
    const Axis& axis = axes_[kAxis];
    if constexpr (kAxis == 0) {
      POOLKIT_UNROLL_FOUR
      for (Index tap = 0; tap < axis.taps.divisor(); ++tap) {
        const Index shift = axis.shift(tap);
        if (axis.holds(phases[0] + shift)) highest = std::max(highest, key_at(x_, cell + shift));
      }
    } else {
      POOLKIT_NO_UNROLL
      for (Index tap = 0; tap < axis.taps.divisor() && highest <= own; ++tap) {
        const Index shift = axis.shift(tap);
        if (!axis.holds(phases[kAxis] + shift)) continue;
        highest = along_inner_axes<kAxis - 1>(cell + shift, phases, own, highest);
      }
    }
    return highest;
  }

  KeyCode<Key> code_;
  int bytes_;
  bool has_nan_;
  Index cells_;
  int rank_;
  // 0 if any axis has no taps.
  Index outer_taps_ = 1;
  std::array<Axis, kMaxRank> axes_{};
  const void* x_;
  const void* threshold_;
  uint32_t* bits_;
};

bool fits_32_bits(const Context& context, const PeakGeometry& geometry) {
  // An axis has fewer than twice as many taps as cells, which leaves this far within 128 bits.
  Wide taps = 1;
  for (const PeakAxis& axis : geometry.axes) taps *= axis.taps;
  return size_of(geometry.dtype) <= 4 &&
         std::max(taps, Wide{geometry.cells} * 2) <= context.override.narrow_limit;
}

}  // namespace

Status find_peaks(const Context& context, const PeakGeometry& geometry, const void* x,
                  const void* threshold, const AllocateRows& allocate) {
  POOLKIT_RETURN_IF_ERROR(check_can_wait(context));
  const auto scratch = Scratch::of<uint32_t>(context, ceil_divide<int64_t>(geometry.cells, kWarp));
  if (!scratch.ok()) return scratch.status();
  auto* bits = scratch->as<uint32_t>();
  const auto mark = [&]<class Kernel>(Tag<Kernel>) {
    return launch(context, Kernel(geometry, x, threshold, bits),
                  ceil_divide<int64_t>(geometry.cells, Kernel::kThreads));
  };
  POOLKIT_RETURN_IF_ERROR(fits_32_bits(context, geometry)
                              ? mark(Tag<MarkPeaks<int32_t, uint32_t>>())
                              : mark(Tag<MarkPeaks<int64_t, uint64_t>>()));
  return list_set_bits(context, geometry.shape, bits, allocate);
}

}  // namespace poolkit::cuda
