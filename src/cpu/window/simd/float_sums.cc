// The reducers for sums and means of floats, and for the gradients that are sums.

#include "core/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/simd/float_sums.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/simd/kernels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

template <class In, class Out>
struct FloatSum : VectorReducer<In, Work<In>, Out> {
  using Lane = Work<In>;
  using D = Full<Lane>;
  using V = hn::Vec<D>;
  static constexpr bool kRounds = true;

  explicit FloatSum(const Step& step)
      : division(step.division),

        table(reinterpret_cast<const Lane*>(step.index)),
        factor(hn::Set(
            D(), static_cast<Lane>(step.division == Division::by_power_of_two ? 1 / step.divisor
                                                                              : step.divisor))) {}

  HWY_INLINE V identity() const { return hn::Zero(D()); }
  HWY_INLINE V load(const In* from) const { return HWY_NAMESPACE::load(D(), from); }
  HWY_INLINE V combine(V a, V b) const { return hn::Add(a, b); }
  HWY_INLINE void store(V v, Out* to) const { store_result(D(), v, to); }

  // Kahan's step: `recent` keeps what rounding lost.
  HWY_INLINE void settle(V& settled, V& recent) const {
    const V sum = hn::Add(settled, recent);
    const V lost = hn::Sub(recent, hn::Sub(sum, settled));
    settled = sum;
    recent = hn::IfThenElseZero(hn::IsFinite(lost), lost);
  }

  // A true division, since a reciprocal would not give back the value of a constant window.
  template <int kCount>
  HWY_INLINE void finish(V (&strip)[kCount], const Offsets* at) const {
    if (division == Division::none) return;
    if (division == Division::by_power_of_two) {
      POOLKIT_UNROLL(i, kCount) strip[i] = hn::Mul(strip[i], factor);
    } else if (division == Division::by_constant) {
      POOLKIT_UNROLL(i, kCount) strip[i] = hn::Div(strip[i], factor);
    } else {
      POOLKIT_UNROLL(i, kCount) strip[i] = hn::Div(strip[i], hn::LoadU(D(), table + at[i].index));
    }
  }

  Division division;
  const Lane* table;
  V factor;
};

// A lane holds two neighbours, which a shift and a mask part and widen.
struct BFloat16Mean : FloatSum<BFloat16, BFloat16> {
  using FloatSum::FloatSum;

  HWY_INLINE static void load_even_and_odd(const BFloat16* from, V& even, V& odd) {
    const Full<uint32_t> du;
    const auto both = load_raw(du, reinterpret_cast<const std::byte*>(from));
    even = hn::BitCast(D(), hn::ShiftLeft<16>(both));
    odd = hn::BitCast(D(), hn::And(both, hn::Set(du, 0xFFFF0000)));
  }
};

// A gradient in one pass. It may write far more than it reads, and then past the cache.
template <class T, class Out>
struct GradientSum : VectorReducer<T, Work<T>, Out> {
  using D = Full<Work<T>>;
  using V = hn::Vec<D>;

  explicit GradientSum(const Step& step) {
    const auto bytes =
        (step.length | step.lines.stride.target | step.planes.stride.target) * sizeof(Out);
    streams = step.streams && (bytes | reinterpret_cast<uintptr_t>(step.target)) % kCacheLine == 0;
  }

  HWY_INLINE V identity() const { return hn::Zero(D()); }
  HWY_INLINE void store(V v, Out* to) const {
    if constexpr (std::is_same_v<Out, float>) {
      if (streams) return hn::Stream(v, D(), to);
    }
    store_result(D(), v, to);
  }

  bool streams;
};

// That of a mean.
template <class T, class Out>
struct WeightedSum : GradientSum<T, Out> {
  using D = Full<Work<T>>;
  using V = hn::Vec<D>;
  using GradientSum<T, Out>::GradientSum;

  HWY_INLINE V take(V sum, const T* from, uint64_t weight, int64_t /*index_at*/) const {
    return hn::MulAdd(load(D(), from), broadcast_bits(D(), weight), sum);
  }
};

// That of a maximum: each element gathers from the windows that name it.
template <class T, class Out>
struct SelectedSum : GradientSum<T, Out> {
  using D = Full<Work<T>>;
  using DI = hn::RebindToSigned<D>;
  using V = hn::Vec<D>;

  explicit SelectedSum(const Step& step)
      : GradientSum<T, Out>(step), indices(reinterpret_cast<const uint8_t*>(step.index)) {}

  HWY_INLINE hn::Vec<DI> load_indices(int64_t at) const {
    const auto words =
        hn::PromoteTo(hn::Rebind<int32_t, D>(), hn::LoadU(hn::Rebind<uint8_t, D>(), indices + at));
    if constexpr (sizeof(T) == 8) {
      return hn::PromoteTo(DI(), words);
    } else {
      return words;
    }
  }

  HWY_INLINE V take(V sum, const T* from, uint64_t number, int64_t index_at) const {
    const auto selected =
        hn::RebindMask(D(), hn::Eq(load_indices(index_at), broadcast_bits(DI(), number)));
    return hn::Add(sum, hn::IfThenElseZero(selected, load(D(), from)));
  }

  const uint8_t* indices;
};

template <class T>
const ReducerKernels* float_sum_kernels() {
  using Lane = Work<T>;
  using Only = std::conditional_t<std::is_same_v<T, BFloat16>, BFloat16Mean, FloatSum<T, T>>;
  return kernels_of<FloatSum<Lane, Lane>, FloatSum<T, Lane>, FloatSum<Lane, T>, Only>();
}

template <template <class, class> class Sum, class T>
Reduction gradient_of(bool along_rows) {
  constexpr unsigned kCounts = kSquares | 0b110;
  using Channels = HotIf<sizeof(T) <= 4, Sum<T, T>>;
  using Rows = HotIf<sizeof(T) <= 4, Sum<Work<T>, T>>;
  return {
      along_rows
          ? one_pass_kernel_of<Rows, reduce_any_taps<Rows, kCounts>, reduce_any_interleaved<Rows>>()
          : one_pass_kernel_of<Channels, reduce_any_taps<Channels, kCounts>>()};
}

}  // namespace

Reduction float_sum(DType dtype) {
  return for_float_type(dtype, []<class T>(T) { return Reduction{float_sum_kernels<T>()}; });
}

Reduction weighted_sum(DType dtype, bool along_rows) {
  return for_float_type(dtype, [&]<class T>(T) { return gradient_of<WeightedSum, T>(along_rows); });
}

Reduction selected_sum(DType dtype, bool along_rows) {
  return for_float_type(dtype, [&]<class T>(T) { return gradient_of<SelectedSum, T>(along_rows); });
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(float_sum);
HWY_EXPORT(weighted_sum);
HWY_EXPORT(selected_sum);

Reduction float_sum_of(DType dtype) { return HWY_DYNAMIC_DISPATCH(float_sum)(dtype); }

Reduction weighted_sum_of(DType dtype, bool along_rows) {
  return HWY_DYNAMIC_DISPATCH(weighted_sum)(dtype, along_rows);
}

Reduction selected_sum_of(DType dtype, bool along_rows) {
  return HWY_DYNAMIC_DISPATCH(selected_sum)(dtype, along_rows);
}

}  // namespace poolkit::cpu
#endif
