// The argmax of a small window, in one pass.

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/simd/argmax_taps.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/simd/kernels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// Taps come in the order of their numbers, so the first maximum, or the first NaN, stays. Lanes are
// channels if `kRowStride` is 0, and otherwise neighbouring windows of a padded row.
template <class T, int kRowStride, bool kKeepsNan>
struct Argmax : VectorReducer<std::conditional_t<kRowStride == 0, T, Work<T>>, Work<T>, T> {
  using D = Full<Work<T>>;
  using DI = hn::RebindToSigned<D>;
  using In = std::conditional_t<kRowStride == 0, T, Work<T>>;
  using Indices = hn::Vec<DI>;
  static constexpr int kSourceStride = std::max(kRowStride, 1);
  static constexpr bool kAlongChannels = kRowStride == 0;

  struct V {
    hn::Vec<D> value;
    /// From the window's first element.
    Indices index;
    int64_t lane;
  };

  explicit Argmax(const Step& given)
      : step(given),
        flip(broadcast_bits(D(), step.flip)),
        first(broadcast_bits(DI(), step.taps.empty() ? ~uint64_t{0} : step.taps[0].bits)) {
    hn::TFromD<DI> starts[kLanes<D>];
    for (int i = 0; i < kLanes<D>; ++i) starts[i] = i * kRowStride;
    window_starts = hn::LoadU(DI(), starts);
  }

  // Padding holds -inf, so a window of nothing else must start from its first real tap.
  HWY_INLINE V start(int64_t lane) const {
    Indices index = first;
    if (const int64_t padded = step.padded_taps - lane * kRowStride; kRowStride > 0 && padded > 0) {
      index = hn::Add(
          index, hn::Max(hn::Sub(broadcast_bits(DI(), padded), window_starts), hn::Zero(DI())));
    }
    return {hn::Set(D(), -std::numeric_limits<Work<T>>::infinity()), index, lane};
  }

  HWY_INLINE static hn::Vec<D> subsample(const In* from) {
    if constexpr (kRowStride == 3) {
      hn::Vec<D> phases[3];
      hn::LoadInterleaved3(D(), from, phases[0], phases[1], phases[2]);
      return phases[0];
    } else if constexpr (kRowStride == 2) {
      return even_lanes(D(), hn::LoadU(D(), from), hn::LoadU(D(), from + kLanes<D>));
    } else {
      return HWY_NAMESPACE::load(D(), from);
    }
  }

  // Indices only grow, and on x86 a maximum of 32-bit lanes runs on more ports than a blend.
  HWY_INLINE static Indices take_index(Indices best, hn::Mask<DI> wins, Indices index) {
    if constexpr (sizeof(T) == 8) return hn::IfThenElse(wins, index, best);
    return hn::Max(best, hn::IfThenElseZero(wins, index));
  }

  HWY_INLINE V take(V best, const In* from, uint64_t index, int64_t /*index_at*/) const {
    const auto value = hn::Xor(subsample(from), flip);
    // The index depends on the bare maximum, or a compiler could drop that and the flag with it.
    const auto most = kKeepsNan ? value : hn::Max(value, best.value);
    auto wins = hn::Gt(most, best.value);
    if (kKeepsNan) wins = hn::Or(wins, hn::AndNot(hn::IsNaN(best.value), hn::IsNaN(value)));
    return {kKeepsNan ? hn::IfThenElse(wins, value, best.value) : most,
            take_index(best.index, hn::RebindMask(DI(), wins), broadcast_bits(DI(), index)),
            best.lane};
  }

  template <int kCount>
  HWY_INLINE void finish(V (&strip)[kCount], const Offsets* at) const {
    if (step.index_bytes == 1) {
      const hn::Rebind<uint8_t, DI> d8;
      POOLKIT_UNROLL(i, kCount) {
        const auto bytes =
            hn::TruncateTo(d8, hn::BitCast(hn::RebindToUnsigned<D>(), strip[i].index));
        hn::StoreU(bytes, d8, reinterpret_cast<uint8_t*>(step.index) + at[i].index);
      }
      return;
    }
    POOLKIT_UNROLL(i, kCount) {
      const int64_t origin = step.first_index + at[i].value + strip[i].lane * kRowStride;
      store_indices(hn::Add(strip[i].index, window_starts), origin,
                    reinterpret_cast<int64_t*>(step.index) + at[i].index);
    }
  }

  HWY_INLINE void store_indices(Indices indices, int64_t origin, int64_t* to) const {
    using D64 = Full<int64_t>;
    hn::TFromD<DI> narrow[kLanes<D>];
    hn::StoreU(indices, DI(), narrow);
    POOLKIT_UNROLL(i, kLanes<D> / kLanes<D64>) {
      const auto part = hn::LoadU(hn::Rebind<hn::TFromD<DI>, D64>(), narrow + i * kLanes<D64>);
      hn::Vec<D64> wide;
      if constexpr (sizeof(T) == 8) {
        wide = part;
      } else {
        wide = hn::PromoteTo(D64(), part);
      }
      wide = step.taps.empty() ? hn::Set(D64(), -1) : hn::Add(wide, hn::Set(D64(), origin));
      hn::StoreU(wide, D64(), to + i * kLanes<D64>);
    }
  }

  HWY_INLINE void store(V best, T* to) const {
    if (step.stores_values) store_result(D(), hn::Xor(best.value, flip), to);
  }

  // A copy cannot alias the target, so it stays in registers.
  const Step step;
  hn::Vec<D> flip;
  Indices first;
  Indices window_starts;
};

template <class R>
const ReducerKernels* kernel_of() {
  if constexpr (R::kAlongChannels) {
    return one_pass_kernel_of<R, reduce_any_taps<R, kSquares>, nullptr,
                              reduce_taps<R, kRunsOfTaps>>();
  } else {
    return one_pass_kernel_of<R, reduce_any_taps<R, kSquares>>();
  }
}

template <class T, int kRowStride>
Reduction argmax_with(bool minimum) {
  constexpr bool kIsHot = sizeof(T) <= 4 && kRowStride <= 2;
  const uint64_t flip = minimum ? uint64_t{1} << (8 * sizeof(Work<T>) - 1) : 0;
  const ReducerKernels* exact =
      kernel_of<HotIf<kIsHot && !kFlagsNan, Argmax<T, kRowStride, true>>>();
  if constexpr (kIsHot && kFlagsNan)
    return {kernel_of<Argmax<T, kRowStride, false>>(), exact, flip};
  return {exact, nullptr, flip};
}

}  // namespace

Reduction argmax(DType dtype, bool minimum, int64_t row_stride) {
  return for_float_type(dtype, [&]<class T>(T) {
    switch (row_stride) {
      case 0: return argmax_with<T, 0>(minimum);
      case 1: return argmax_with<T, 1>(minimum);
      case 2: return argmax_with<T, 2>(minimum);
      default: return argmax_with<T, 3>(minimum);
    }
  });
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(argmax);

Reduction argmax_of(DType dtype, bool minimum, int64_t row_stride) {
  return HWY_DYNAMIC_DISPATCH(argmax)(dtype, minimum, row_stride);
}

}  // namespace poolkit::cpu
#endif
