// Peak finding. Each thread compares one element with its window, which is mostly in the cache, and
// each warp's ballot gives one word of a bit mask. The kernels of `where` turn the mask into
// coordinates.

#include "cuda/engines.h"

#include "core/errors.h"
#include "cuda/device/divider.cuh"
#include "cuda/device/keys.cuh"
#include "cuda/device/numbers.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/memory.h"
#include "cuda/select/where.cuh"

namespace poolkit::cuda {
namespace {

// The innermost axes have a loop each. Any further axes share one.
constexpr int kInnerAxes = 3;

// `Index` holds twice the number of elements, and `Key` an element.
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
        elements_(static_cast<Index>(geometry.elements)),
        rank_(geometry.axes.size()),
        x_(x),
        threshold_(threshold),
        bits_(bits) {
    for (int i = 0; i < rank_; ++i) {
      const PeakAxis& axis = geometry.axes[i];
      axes_[i] = {Divider<Index>(axis.period), Divider<Index>(std::max<int64_t>(axis.taps, 1)),
                  static_cast<Index>(axis.first), static_cast<Index>(axis.stride)};
      if (i >= kInnerAxes || axis.taps == 0) outer_taps_ *= static_cast<Index>(axis.taps);
    }
  }

  __device__ void operator()(int64_t block) const {
    const auto element = static_cast<Index>(block * kThreads + thread_index());
    const unsigned word =
        __ballot_sync(kWholeWarp, element < elements_ && is_peak(element) ? 1 : 0);
    if (element < elements_ && thread_index() % kWarp == 0) bits_[element / kWarp] = word;
  }

 private:
  struct Axis {
    __device__ Index phase(Index element) const { return period.divmod(element).remainder; }
    __device__ Index shift(Index tap) const { return first + tap * stride; }
    __device__ bool is_in_bounds(Index coordinate) const {
      return coordinate >= 0 && coordinate < period.divisor();
    }

    Divider<Index> period;
    Divider<Index> taps;
    Index first = 0;
    Index stride = 0;
  };

  __device__ Key key_at(const void* data, Index offset) const {
    return code_.key_of(static_cast<Key>(read_bits(data, bytes_, offset)));
  }

  __device__ bool is_peak(Index element) const {
    const Key own = key_at(x_, element);
    // All bits set are a NaN in every floating type.
    if (has_nan_ && own == code_.key_of(~Key{0})) return false;
    if (threshold_ != nullptr && own <= key_at(threshold_, 0)) return false;

    const std::array phases{axes_[0].phase(element), axes_[1].phase(element),
                            axes_[2].phase(element)};
    Key highest = code_.lowest();
    POOLKIT_NO_UNROLL
    for (Index tap = 0; tap < outer_taps_ && highest <= own; ++tap) {
      const Index centre = along_outer_axes(element, tap);
      if (centre >= 0) highest = along_inner_axes<kInnerAxes - 1>(centre, phases, own, highest);
    }
    return highest == own;
  }

  // The offset of the element at this tap, or -1 if it is out of bounds.
  __device__ Index along_outer_axes(Index element, Index tap) const {
    POOLKIT_NO_UNROLL
    for (int i = kInnerAxes; i < rank_; ++i) {
      const Index shift = axes_[i].shift(axes_[i].taps.take_remainder(tap));
      if (!axes_[i].is_in_bounds(axes_[i].phase(element) + shift)) return -1;
      element += shift;
    }
    return element;
  }

  // Stops early once an element exceeds `own`, but never within a row, so that a row's loads can
  // overlap.
  template <int kAxis>
  __device__ Key along_inner_axes(Index element, const std::array<Index, kInnerAxes>& phases,
                                  Key own, Key highest) const {
    const Axis& axis = axes_[kAxis];
    if constexpr (kAxis == 0) {
      POOLKIT_UNROLL_FOUR
      for (Index tap = 0; tap < axis.taps.divisor(); ++tap) {
        const Index shift = axis.shift(tap);
        if (axis.is_in_bounds(phases[0] + shift))
          highest = std::max(highest, key_at(x_, element + shift));
      }
    } else {
      POOLKIT_NO_UNROLL
      for (Index tap = 0; tap < axis.taps.divisor() && highest <= own; ++tap) {
        const Index shift = axis.shift(tap);
        if (!axis.is_in_bounds(phases[kAxis] + shift)) continue;
        highest = along_inner_axes<kAxis - 1>(element + shift, phases, own, highest);
      }
    }
    return highest;
  }

  KeyCodec<Key> code_;
  int bytes_;
  bool has_nan_;
  Index elements_;
  int rank_;
  // 0 if any axis has no taps.
  Index outer_taps_ = 1;
  std::array<Axis, kMaxRank> axes_{};
  const void* x_;
  const void* threshold_;
  uint32_t* bits_;
};

bool fits_32_bits(const Context& context, const PeakGeometry& geometry) {
  // An axis has fewer than twice as many taps as elements, which leaves this far within 128 bits.
  Wide taps = 1;
  for (const PeakAxis& axis : geometry.axes) taps *= axis.taps;
  return size_of(geometry.dtype) <= 4 &&
         std::max(taps, Wide{geometry.elements} * 2) <= context.override.narrow_limit;
}

}  // namespace

Status find_peaks(const Context& context, const PeakGeometry& geometry, const void* x,
                  const void* threshold, const AllocateRows& allocate) {
  POOLKIT_RETURN_IF_ERROR(check_can_wait(context));
  const auto scratch =
      Scratch::of<uint32_t>(context, ceil_divide<int64_t>(geometry.elements, kWarp));
  if (!scratch.ok()) return scratch.status();
  auto* bits = scratch->as<uint32_t>();
  const auto mark = [&]<class Kernel>(Tag<Kernel>) {
    return launch(context, Kernel(geometry, x, threshold, bits),
                  ceil_divide<int64_t>(geometry.elements, Kernel::kThreads));
  };
  POOLKIT_RETURN_IF_ERROR(fits_32_bits(context, geometry)
                              ? mark(Tag<MarkPeaks<int32_t, uint32_t>>())
                              : mark(Tag<MarkPeaks<int64_t, uint64_t>>()));
  return list_set_bits(context, geometry.shape, bits, allocate);
}

}  // namespace poolkit::cuda
