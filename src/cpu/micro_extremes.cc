// Maxima and minima over a list of taps. Every type stays in lanes of its own width.

#include <limits>

#include "core/types.h"
#include "cpu/micro.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/micro_extremes.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/nan-inl.h"
#include "cpu/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// Right only without a NaN. Use it through `bare_or_exact`.
template <bool kMinimum>
struct BareExtreme {
  static constexpr int kMaxStep = kMaxLaneStep;
  static constexpr int kRunGroup = 8;
  static constexpr bool kSums = false;

  explicit BareExtreme(const ReduceCall& /*call*/) {}

  template <class V>
  HWY_INLINE V start(V v) const {
    return v;
  }
  template <class V>
  HWY_INLINE void add(V& best, V v) const {
    best = kMinimum ? hn::Min(best, v) : hn::Max(best, v);
  }
  template <class V>
  HWY_INLINE V finish(V best) const {
    return best;
  }
};

// The maximum of cells with some bits flipped, which also makes it the minimum, and for integers
// signed or unsigned. Of floats it keeps the first NaN.
template <class Lane>
class FlippedMaximum {
 public:
  static constexpr bool kFloats = std::is_floating_point_v<Lane>;
  static constexpr int kMaxStep = std::is_same_v<Lane, int64_t> ? 1 : kMaxLaneStep;
  // The others are bound by their arithmetic, and would gain nothing.
  static constexpr int kRunGroup = sizeof(Lane) <= 2 ? 8 : 0;
  static constexpr bool kSums = false;

  explicit FlippedMaximum(const ReduceCall& call) {
    if constexpr (kFloats) {
      flip_ = call.reducer == Reducer::min ? -Lane{0} : Lane{0};
    } else {
      flip_ = is_signed_integer(call.source.dtype) ? 0 : std::numeric_limits<Lane>::min();
      if (call.reducer == Reducer::min) flip_ = static_cast<Lane>(~flip_);
    }
  }

  template <class V>
  HWY_INLINE V start(V v) const {
    return hn::Xor(v, hn::Set(hn::DFromV<V>(), flip_));
  }
  template <class V>
  HWY_INLINE void add(V& best, V v) const {
    const V rival = start(v);
    if constexpr (kFloats) {
      best = hn::IfThenElse(hn::Or(hn::Lt(rival, best), hn::IsNaN(best)), best, rival);
    } else {
      best = hn::Max(best, rival);
    }
  }
  template <class V>
  HWY_INLINE V finish(V best) const {
    return start(best);
  }

 private:
  Lane flip_;
};

// Half floats, compared as integers so that none is widened. A sign and a magnitude order as the
// signed bits do among the positive values, and as the unsigned bits do, reversed, among the
// negative ones. A NaN lies beyond the infinity of its sign.
class HalfExtreme {
 public:
  static constexpr int kMaxStep = kMaxLaneStep;
  static constexpr int kRunGroup = 4;
  static constexpr bool kSums = false;

  template <class V>
  struct State {
    V most_positive;  // If there is a positive cell.
    V most_negative;  // If there is a negative cell.
    V nearest_zero;   // If all have one sign.
  };

  explicit HalfExtreme(const ReduceCall& call)
      : infinity_(static_cast<int16_t>(infinity_bits(call.source.dtype))),
        minimum_(call.reducer == Reducer::min) {}

  template <class V>
  HWY_INLINE State<V> start(V v) const {
    return {v, v, v};
  }

  template <class V>
  HWY_INLINE void add(State<V>& state, V v) const {
    const hn::DFromV<V> d;
    const hn::RebindToUnsigned<decltype(d)> du;
    state.most_positive = hn::Max(state.most_positive, v);
    state.most_negative =
        hn::BitCast(d, hn::Max(hn::BitCast(du, state.most_negative), hn::BitCast(du, v)));
    state.nearest_zero = hn::Min(state.nearest_zero, v);
  }

  template <class V>
  HWY_INLINE V finish(const State<V>& state) const {
    const hn::DFromV<V> d;
    const V infinity = hn::Set(d, infinity_);
    if (minimum_) {
      const V lowest = hn::IfThenElse(hn::Lt(state.most_negative, hn::Zero(d)), state.most_negative,
                                      state.nearest_zero);
      return hn::IfThenElse(hn::Gt(state.most_positive, infinity), state.most_positive, lowest);
    }
    const V highest = hn::IfThenElse(hn::Lt(state.most_positive, hn::Zero(d)), state.nearest_zero,
                                     state.most_positive);
    const V negated = hn::Xor(state.most_negative, hn::Set(d, std::numeric_limits<int16_t>::min()));
    return hn::IfThenElse(hn::Gt(negated, infinity), state.most_negative, highest);
  }

 private:
  int16_t infinity_;
  bool minimum_;
};

template <class T>
void run_flipped(const ReduceCall& call, int64_t length) {
  run_reduction<FlippedMaximum<T>, T>(call, length);
}

template <class T>
void run_floats(const ReduceCall& call, int64_t length) {
  bare_or_exact(
      [&](auto tag) HWY_ATTR {
        constexpr bool kTrue = decltype(tag)::value;
        return call.reducer == Reducer::min ? run_reduction<BareExtreme<kTrue>, T>(call, length)
                                            : run_reduction<BareExtreme<!kTrue>, T>(call, length);
      },
      [&]() HWY_ATTR { run_flipped<T>(call, length); });
}

}  // namespace

void extremes(const ReduceCall& call, int64_t length) {
  const DType dtype = call.source.dtype;
  if (dtype == DType::float32) return run_floats<float>(call, length);
  if (dtype == DType::float64) return run_floats<double>(call, length);
  if (is_half(dtype)) return run_reduction<HalfExtreme, int16_t>(call, length);
  switch (size_of(dtype)) {
    case 1: return run_flipped<int8_t>(call, length);
    case 2: return run_flipped<int16_t>(call, length);
    case 4: return run_flipped<int32_t>(call, length);
    default: return run_flipped<int64_t>(call, length);
  }
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(extremes);

void reduce_to_extremes(const ReduceCall& call, int64_t length) {
  HWY_DYNAMIC_DISPATCH(extremes)(call, length);
}

}  // namespace poolkit::cpu
#endif
