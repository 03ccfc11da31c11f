// The argmax among a list of taps, and its position.

#include "cpu/window/simd/micro.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/simd/argmax.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/simd/simd-inl.h"
#include "cpu/window/simd/nan-inl.h"
#include "cpu/window/simd/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// Takes `rival` and its position only if it beats `best`: it is larger, or the first NaN.
template <bool kExact, class V, class Where>
HWY_INLINE void challenge(V& best, Where& where, V rival, Where rival_where) {
  const hn::DFromV<Where> d;
  if constexpr (kExact) {
    const auto stays = hn::Or(hn::Le(rival, best), hn::IsNaN(best));
    best = hn::IfThenElse(stays, best, rival);
    where = hn::IfThenElse(hn::RebindMask(d, stays), where, rival_where);
  } else {
    where = hn::IfThenElse(hn::RebindMask(d, hn::Gt(rival, best)), rival_where, where);
    best = hn::Max(rival, best);
  }
}

// Outputs are `kStride` source elements apart. A stride of 0 stands for any, on single lanes.
template <bool kExact, class T, int kStride, bool kCarries>
class ArgmaxKernel {
 public:
  static HWY_NOINLINE void run(const ArgmaxCall& call) {
    const Groups sweep(call.nest);
    sweep.run(call.taps.count * (kLoads + 1) + 3, ArgmaxKernel(call, sweep));
  }

  HWY_INLINE void operator()(const Offsets& at, bool /*whole*/) const {
    if constexpr (kStride != 0) {
      if (HWY_UNLIKELY(at.source > last_safe_)) return near_end(call_, sweep_, at);
    }
    const D d;
    hn::Vec<D> best[kGroup];
    hn::Vec<Positions> where[kGroup];
    for (int g = 0; g < kGroup; ++g) {
      const int64_t element = at.source + g * apart_.source + taps_.offset[0];
      best[g] = load_strided(d, source_ + element);
      where[g] = position_of(0, element);
    }
#pragma GCC unroll 1
    for (int tap = 1; tap < tap_count_; ++tap) {
      for (int g = 0; g < kGroup; ++g) {
        const int64_t element = at.source + g * apart_.source + taps_.offset[tap];
        challenge<kExact>(best[g], where[g], load_strided(d, source_ + element),
                          position_of(tap, element));
      }
    }
    // Constant lengths and unrolling keep the argmax positions in registers.
    if (HWY_LIKELY(stores_whole_)) {
#pragma GCC unroll 4
      for (int g = 0; g < kGroup; ++g)
        store_argmax(best[g], where[g], at + apart_ * g, kLanes<D>, {1, 1, 1, lane_stride_.value});
    } else {
#pragma GCC unroll 4
      for (int g = 0; g < kGroup; ++g)
        store_argmax(best[g], where[g], at + apart_ * g, width_, lane_stride_);
    }
  }

 private:
  using D = std::conditional_t<kStride == 0, Single<Work<T>>, Full<Work<T>>>;
  using Positions = hn::RebindToSigned<D>;
  using Position = hn::TFromD<Positions>;
  using Absolute = std::conditional_t<kLanes<D> == 1, Single<int64_t>, Full<int64_t>>;
  static constexpr int kLoads = std::max(kStride, 1);
  static constexpr int kGroup = kLoads == 1 ? 4 : 2;
  using Groups = Sweep<kLanes<D>, kGroup>;

  HWY_INLINE ArgmaxKernel(const ArgmaxCall& call, const Groups& sweep)
      : call_(call),
        sweep_(sweep),
        source_(call.source.as<const T>()),
        carried_(static_cast<const Position*>(call.carried)),
        target_(call.target.as<T>()),
        positions_(call.positions.data),
        taps_(call.taps),
        tap_count_(call.taps.count),
        apart_(sweep.apart()),
        lane_stride_(sweep.lane_stride()),
        width_(sweep.width()),
        last_safe_(sweep.last_safe_source(call.source, sizeof(T), call.taps.furthest(),
                                          kLoads * kLanes<D>)),
        origin_(call.origin),
        absolute_(call.positions.dtype == DType::int64),
        stores_whole_(kLanes<D> == 1 || (width_ == kLanes<D> && lane_stride_.target == 1 &&
                                         lane_stride_.index == 1)) {
    int64_t lanes[kLanes<Absolute>];
    for (int64_t lane = 0; lane < kLanes<Absolute>; ++lane) lanes[lane] = lane * lane_stride_.value;
    ramp_ = hn::LoadU(Absolute(), lanes);
  }

  static HWY_INLINE hn::Vec<D> load_strided(D d, const T* from) {
    hn::Vec<D> elements[kLoads];
    for (int i = 0; i < kLoads; ++i) elements[i] = load(d, from + i * kLanes<D>);
    return Subsampler<D, kStride>()(elements);
  }

  HWY_INLINE hn::Vec<Positions> position_of(int tap, [[maybe_unused]] int64_t element) const {
    const auto own = hn::Set(Positions(), taps_.position[tap]);
    if constexpr (kCarries) {
      static_assert(kLoads == 1);
      return hn::Add(own, hn::LoadU(Positions(), carried_ + element));
    }
    return own;
  }

  HWY_INLINE void store_argmax(hn::Vec<D> best, hn::Vec<Positions> where, const Offsets& at,
                               int64_t width, const Offsets& stride) const {
    store_partial(D(), best, target_ + at.target, width, stride.target);
    if (!absolute_) {
      return store_partial(Positions(), where, static_cast<Position*>(positions_) + at.index, width,
                           stride.index);
    }
    const Absolute da;
    const int64_t origin = origin_ + at.value;
    int64_t* const to = static_cast<int64_t*>(positions_) + at.index;
    const auto first = hn::Add(ramp_, hn::Set(da, origin));
    if constexpr (kLanes<D> == 1) {
      *to = origin + hn::GetLane(where);
    } else if constexpr (sizeof(Position) == sizeof(int64_t)) {
      store_partial(da, hn::Add(first, where), to, width, stride.index);
    } else {
#if HWY_TARGET != HWY_SCALAR
      constexpr int64_t kHalf = kLanes<Absolute>;
      const hn::Half<Positions> dh;
      store_partial(da, hn::Add(first, hn::PromoteTo(da, hn::LowerHalf(dh, where))), to,
                    std::min(width, kHalf), stride.index);
      if (width > kHalf) {
        const auto second = hn::Add(first, hn::Set(da, kHalf * stride.value));
        store_partial(da, hn::Add(second, hn::PromoteTo(da, hn::UpperHalf(dh, where))),
                      to + kHalf * stride.index, width - kHalf, stride.index);
      }
#endif
    }
  }

  static HWY_NOINLINE void near_end(const ArgmaxCall& call, Groups sweep, Offsets at) {
    const auto* carried = static_cast<const Position*>(call.carried);
    ArgmaxKernel<kExact, T, 0, kCarries>::run(
        {call.source.plus(at.source), call.target.plus(at.target), call.positions.plus(at.index),
         sweep.group(), call.taps, call.origin + at.value,
         kCarries ? carried + at.source : nullptr});
  }

  hn::Vec<Absolute> ramp_;
  const ArgmaxCall& call_;
  const Groups& sweep_;
  const T* source_;
  const Position* carried_;
  T* target_;
  void* positions_;
  const Taps& taps_;
  int tap_count_;
  Offsets apart_;
  Offsets lane_stride_;
  int64_t width_;
  int64_t last_safe_;
  int64_t origin_;
  bool absolute_;
  bool stores_whole_;
};

template <class T>
struct Argmax {
  static void run(const ArgmaxCall& call) {
    bare_or_exact([&](auto bare) HWY_ATTR { compare<!decltype(bare)::value>(call); },
                  [&]() HWY_ATTR { compare<true>(call); });
  }

  template <bool kExact>
  static void compare(const ArgmaxCall& call) {
    if constexpr (std::is_same_v<T, Work<T>>) {
      if (call.carried != nullptr) return with<kExact, true>(call);
    }
    with<kExact, false>(call);
  }

  template <bool kExact, bool kCarries>
  static void with(const ArgmaxCall& call) {
    if constexpr (kLanes<Full<Work<T>>> > 1) {
      const int64_t stride = call.nest.lanes().stride.source;
      if (stride == 1) return ArgmaxKernel<kExact, T, 1, kCarries>::run(call);
      // The innermost axis is reduced first, so a stride along it seldom meets carried positions.
      if constexpr (!kCarries) {
        if (stride == 2) return ArgmaxKernel<kExact, T, 2, false>::run(call);
        if (stride == 3) return ArgmaxKernel<kExact, T, 3, false>::run(call);
        if (stride == 4) return ArgmaxKernel<kExact, T, 4, false>::run(call);
      }
    }
    ArgmaxKernel<kExact, T, 0, kCarries>::run(call);
  }
};

}  // namespace

void argmax(const ArgmaxCall& call) { for_type<Argmax>(call.source.dtype, call); }

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(argmax);

void find_argmax(const ArgmaxCall& call) { HWY_DYNAMIC_DISPATCH(argmax)(call); }

}  // namespace poolkit::cpu
#endif
