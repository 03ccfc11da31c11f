// The reductions that the window micro-kernels run. Each is a class with these members:
//
//   Reduce(call)      reads what it needs to know at run time
//   identity(d)       the elements that change no result
//   start(v)          the running state after one vector of elements
//   add(state, v)     takes in another
//   finish(state)     the result, as a vector of elements
//   finish_even       optional: the same, where only the even lanes matter
//   kMaxStride          the longest stride along the lanes that is worth a kernel of its own
//   kRegisters        how many states fit in registers
//   kHasRuns          whether dense runs are worth a kernel of their own
//   kHasUnrolled      whether the usual numbers of taps are
//   kSums             whether it has `divide(results)`, and long spans are added in blocks
//
// A struct of vectors needs constructors with bodies. GCC compiles those that it writes itself
// without the target's attributes, and then cannot inline those of NEON's vectors.

#if defined(POOLKIT_CPU_REDUCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLKIT_CPU_REDUCTIONS_INL_H
#undef POOLKIT_CPU_REDUCTIONS_INL_H
#else
#define POOLKIT_CPU_REDUCTIONS_INL_H
#endif

#include <cmath>
#include <limits>

#include "core/types.h"
#include "cpu/simd/simd-inl.h"
#include "cpu/window/simd/micro.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {

/// For floats, right only without a NaN: use it through `bare_or_exact`.
template <class Lane, bool kMinimum>
struct BareMinMax {
  static constexpr int kMaxStride = kMaxLaneStride;
  static constexpr int kRegisters = 8;
  static constexpr bool kHasRuns = true;
  static constexpr bool kHasUnrolled = sizeof(Lane) <= 4 && !kMinimum;
  static constexpr bool kSums = false;

  explicit BareMinMax(const auto& /*call*/) {}

  template <class D>
  HWY_INLINE hn::Vec<D> identity(D d) const {
    return hn::Set(d, (kMinimum ? 1 : -1) * std::numeric_limits<Lane>::infinity());
  }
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

/// The maximum of elements with some bits flipped, which also makes it the minimum, and for
/// integers signed or unsigned. Of floats it keeps the first NaN.
template <class Lane>
class FlippedMaximum {
 public:
  static constexpr bool kFloats = std::is_floating_point_v<Lane>;
  static constexpr int kMaxStride = std::is_same_v<Lane, int64_t> ? 1 : kMaxLaneStride;
  static constexpr int kRegisters = 8;
  // The others are bound by their arithmetic, and would gain nothing.
  static constexpr bool kHasRuns = sizeof(Lane) <= 2;
  static constexpr bool kHasUnrolled = false;
  static constexpr bool kSums = false;

  explicit FlippedMaximum(const auto& call) {
    if constexpr (kFloats) {
      flip_ = call.reducer == Reducer::min ? -Lane{0} : Lane{0};
    } else {
      flip_ = is_signed_integer(call.source.dtype) ? 0 : std::numeric_limits<Lane>::min();
      if (call.reducer == Reducer::min) flip_ = static_cast<Lane>(~flip_);
      if (call.source.dtype == DType::boolean && call.reducer == Reducer::min) lowest_ = 1 ^ flip_;
    }
  }

  template <class D>
  HWY_INLINE hn::Vec<D> identity(D d) const {
    return start(hn::Set(d, lowest_));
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
  using Limits = std::numeric_limits<Lane>;

  Lane flip_;
  Lane lowest_ = kFloats ? -Limits::infinity() : Limits::min();
};

/// Half floats, compared as integers so that none is widened. A sign and a magnitude order as the
/// signed bits do among the positive values, and as the unsigned bits do, reversed, among the
/// negative ones. A NaN lies beyond the infinity of its sign.
class HalfMinMax {
 public:
  static constexpr int kMaxStride = kMaxLaneStride;
  static constexpr int kRegisters = 3;
  static constexpr bool kHasRuns = true;
  static constexpr bool kHasUnrolled = true;
  static constexpr bool kSums = false;

  template <class V>
  struct State {
    HWY_INLINE State() {}  // NOLINT(modernize-use-equals-default): see the top of this file.
    HWY_INLINE explicit State(V v) : most_positive(v), most_negative(v), nearest_zero(v) {}

    V most_positive;  // If there is a positive element.
    V most_negative;  // If there is a negative element.
    V nearest_zero;   // If all have one sign.
  };

  explicit HalfMinMax(const auto& call)
      : infinity_(static_cast<int16_t>(infinity_bits(call.source.dtype))),
        minimum_(call.reducer == Reducer::min) {}

  template <class D>
  HWY_INLINE hn::Vec<D> identity(D d) const {
    return hn::Set(d, static_cast<int16_t>(infinity_ | (minimum_ ? 0 : 0x8000)));
  }
  template <class V>
  HWY_INLINE State<V> start(V v) const {
    return State<V>(v);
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
    const V wanted = minimum_ ? state.most_negative : state.most_positive;
    const V sign = hn::Set(d, std::numeric_limits<int16_t>::min());
    const V other = minimum_ ? state.most_positive : hn::Xor(state.most_negative, sign);
    const auto negative = hn::Lt(wanted, hn::Zero(d));
    const V best = minimum_ ? hn::IfThenElse(negative, wanted, state.nearest_zero)
                            : hn::IfThenElse(negative, state.nearest_zero, wanted);
    // All ones are a NaN.
    return hn::Or(best, hn::VecFromMask(d, hn::Gt(other, hn::Set(d, infinity_))));
  }

 private:
  int16_t infinity_;
  bool minimum_;
};

template <class Lane>
class Sum {
 public:
  static constexpr int kMaxStride = kMaxLaneStride;
  static constexpr int kRegisters = 8;
  static constexpr bool kHasRuns = true;
  static constexpr bool kHasUnrolled = std::is_same_v<Lane, float>;
  static constexpr bool kSums = true;

  explicit Sum(const auto& call) : operand_(static_cast<Lane>(call.divisor)) {
    int exponent = 0;
    // The reciprocal of a power of two is exact, and multiplying is faster.
    divides_ = call.divisor != 1 && (std::frexp(call.divisor, &exponent) != 0.5 || exponent > 64);
    if (!divides_) operand_ = 1 / operand_;
  }

  template <class D>
  HWY_INLINE hn::Vec<D> identity(D d) const {
    return hn::Zero(d);
  }
  template <class V>
  HWY_INLINE V start(V v) const {
    return v;
  }
  template <class V>
  HWY_INLINE void add(V& total, V v) const {
    total = hn::Add(total, v);
  }
  template <class V>
  HWY_INLINE V finish(V total) const {
    return total;
  }

  template <class V, int kCount>
  HWY_INLINE void divide(V (&totals)[kCount]) const {
    const V operand = hn::Set(hn::DFromV<V>(), operand_);
    if (divides_) {
      for (V& total : totals) total = hn::Div(total, operand);
    } else {
      for (V& total : totals) total = hn::Mul(total, operand);
    }
  }

 private:
  Lane operand_;
  bool divides_;
};

template <class Reduce, class V>
HWY_INLINE V reduce_pair(const Reduce& reduce, V a, V b) {
  auto state = reduce.start(a);
  reduce.add(state, b);
  return reduce.finish(state);
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
