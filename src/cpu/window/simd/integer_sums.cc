// The reducers for means of 8 and 16-bit integers, and the running sums that only they can have.

#include "core/types.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/simd/integer_sums.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/simd/kernels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// Unsigned integers in wider lanes, or signed ones that a bias makes unsigned. A target of a
// narrower type gets the mean, rounded half to even.
template <class In, class Lane, class Out, bool kBiased = false>
struct IntegerSum : VectorReducer<In, Lane, Out> {
  using D = Full<Lane>;
  using V = hn::Vec<D>;
  using DI = hn::RebindToSigned<D>;
  static constexpr bool kWidens = sizeof(In) < sizeof(Lane);
  static constexpr bool kNarrows = sizeof(Out) < sizeof(Lane);

  struct Divisor {
    V value;
    V reciprocal;  // A fixed-point number in 16 bits, and a float in 32.
  };

  explicit IntegerSum(const Step& step)
      : division(step.division),
        table(reinterpret_cast<const Lane*>(step.index)),
        reciprocals_offset(step.reciprocals_offset) {
    if constexpr (kNarrows) {
      const auto divisor = static_cast<uint32_t>(step.divisor);
      const auto reciprocal = sizeof(Lane) == 2
                                  ? fixed_point_reciprocal(divisor)
                                  : std::bit_cast<uint32_t>(1 / static_cast<float>(divisor));
      constant = {broadcast_bits(D(), divisor), broadcast_bits(D(), reciprocal)};
      shift = std::countr_zero(divisor);
      // An odd divisor has no ties, and if it is small its reciprocal needs no correction.
      constexpr uint32_t kSmall = sizeof(Lane) == 2 ? 128 : 1U << (22 - 8 * sizeof(Out));
      multiplies = division == Division::by_constant && divisor % 2 == 1 && divisor < kSmall;
      // That of a power of two is exact, and a float holds a small sum.
      if (sizeof(Lane) == 4 && division == Division::by_power_of_two)
        multiplies = divisor <= 4 * kSmall;
      if (multiplies && sizeof(Lane) == 2) {
        shift = std::bit_width(divisor) - 1;
        constant.reciprocal =
            broadcast_bits(D(), ceil_divide<uint32_t>(1U << (16 + shift), divisor));
      }
    }
  }

  template <class T>
  HWY_INLINE static V biased(V v) {
    return kBiased ? hn::Xor(v, hn::Set(D(), 1 << (8 * sizeof(T) - 1))) : v;
  }

  HWY_INLINE V identity() const { return hn::Zero(D()); }
  HWY_INLINE V combine(V a, V b) const { return hn::Add(a, b); }

  HWY_INLINE V load(const In* from) const {
    const auto narrow = hn::LoadU(hn::Rebind<In, D>(), from);
    if constexpr (kWidens) {
      return biased<In>(hn::PromoteTo(D(), narrow));
    } else {
      return narrow;
    }
  }

  HWY_INLINE void store(V v, Out* to) const {
    const hn::Rebind<Out, D> d_out;
    if constexpr (kNarrows) {
      hn::StoreU(hn::TruncateTo(d_out, biased<Out>(v)), d_out, to);
    } else {
      hn::StoreU(v, d_out, to);
    }
  }

  // Adding this to a float rounds it to an integer, which is then its low bits.
  static constexpr float kRounder = 0x1p23F;

  HWY_INLINE V multiply(V sum) const {
    if constexpr (sizeof(Lane) == 2) {
      const V rounded = hn::Add(sum, hn::ShiftRight<1>(constant.value));
      return hn::ShiftRightSame(hn::MulHigh(rounded, constant.reciprocal), shift);
    } else {
      const Full<float> df;
      return hn::BitCast(D(),
                         hn::MulAdd(hn::ConvertTo(df, hn::BitCast(DI(), sum)),
                                    hn::BitCast(df, constant.reciprocal), hn::Set(df, kRounder)));
    }
  }

  HWY_INLINE static V divide(V sum, const Divisor& divisor) {
    const V one = hn::Set(D(), 1);
    V half = hn::ShiftRight<1>(divisor.value);
    // The estimate is the quotient of `sum + half`, or one more.
    V estimate;
    if constexpr (sizeof(Lane) == 2) {
      half = hn::Max(half, one);  // Makes up for the saturated reciprocal of 1.
      estimate = hn::MulHigh(hn::Add(sum, half), divisor.reciprocal);
    } else {
      const Full<float> df;
      const auto quotient = hn::MulAdd(hn::ConvertTo(df, hn::BitCast(DI(), sum)),
                                       hn::BitCast(df, divisor.reciprocal), hn::Set(df, 0.5F));
      estimate = hn::Sub(hn::BitCast(D(), hn::Add(quotient, hn::Set(df, kRounder))),
                         hn::BitCast(D(), hn::Set(df, kRounder)));
    }
    // A remainder of 0 is a tie if the divisor is even, and then an odd estimate is too high too.
    const V remainder = hn::Sub(hn::Add(sum, half), hn::Mul(estimate, divisor.value));
    const V odd_at_tie = hn::And(estimate, hn::AndNot(divisor.value, one));
    const auto too_high = hn::Lt(hn::BitCast(DI(), remainder), hn::BitCast(DI(), odd_at_tie));
    return hn::Add(estimate, hn::BitCast(D(), hn::VecFromMask(DI(), too_high)));
  }

  template <int kCount>
  HWY_INLINE void finish([[maybe_unused]] V (&strip)[kCount],
                         [[maybe_unused]] const Offsets* at) const {
    if constexpr (kNarrows) {
      if (multiplies) {
        POOLKIT_UNROLL(i, kCount) strip[i] = multiply(strip[i]);
      } else if (division == Division::by_power_of_two) {
        const V one = hn::Set(D(), 1);
        const V below_half = hn::Sub(hn::ShiftRight<1>(constant.value), one);
        POOLKIT_UNROLL(i, kCount) {
          const V odd = hn::And(hn::ShiftRightSame(strip[i], shift), one);
          strip[i] = hn::ShiftRightSame(hn::Add(hn::Add(strip[i], below_half), odd), shift);
        }
      } else if (division == Division::by_constant) {
        POOLKIT_UNROLL(i, kCount) strip[i] = divide(strip[i], constant);
      } else if (division == Division::by_table) {
        POOLKIT_UNROLL(i, kCount) {
          const Lane* entry = table + at[i].index;
          strip[i] =
              divide(strip[i], {hn::LoadU(D(), entry), hn::LoadU(D(), entry + reciprocals_offset)});
        }
      }
    }
  }

  Division division;
  const Lane* table;
  int64_t reciprocals_offset;
  Divisor constant{};
  int shift = 0;
  bool multiplies = false;
};

// From elements to their mean. A lane holds two neighbours, which a mask and a shift part.
template <class T, class Lane>
struct IntegerMean : IntegerSum<T, Lane, T> {
  using D = Full<Lane>;
  using V = hn::Vec<D>;
  using IntegerSum<T, Lane, T>::IntegerSum;

  HWY_INLINE void load_even_and_odd(const T* from, V& even, V& odd) const {
    constexpr int kBits = 8 * sizeof(T);
    const V both = load_raw(D(), reinterpret_cast<const std::byte*>(from));
    even = hn::And(both, hn::Set(D(), (1 << kBits) - 1));
    odd = hn::ShiftRight<kBits>(both);
  }
};

template <class R>
HWY_FLATTEN void slide(const Step& step, Prefetcher& prefetcher) {
  using V = R::V;
  const R reducer(step);
  using In = R::In;
  auto* target = reinterpret_cast<R::Lane*>(step.target);
  const auto run = [&](const auto& entering, const auto& leaving, bool stores) HWY_ATTR {
    auto* const sums = reinterpret_cast<R::Lane*>(step.scratch);
    // The last vector of a line overlaps the one before, so its sums have a place of their own.
    const int64_t last = step.length - R::kWidth;
    const auto advance = [&](const Offsets& line, int64_t lane, R::Lane* kept) HWY_ATTR {
      const int64_t at = line.source + lane;
      V sum = R::load_lanes(kept);
      entering.for_each([&](const auto& tap, bool)
                            HWY_ATTR { sum = hn::Add(sum, reducer.load(tap.first + at)); });
      if (stores) R::store_lanes(sum, target + line.target + lane);
      leaving.for_each([&](const auto& tap, bool)
                           HWY_ATTR { sum = hn::Sub(sum, reducer.load(tap.first + at)); });
      R::store_lanes(sum, kept);
    };
    Ticker ticker(prefetcher);
    for_each_line(step, [&](const Offsets& line) HWY_ATTR {
      int64_t lane = 0;
      while (lane < last) {
        const int64_t end = std::min(lane + 32 * R::kWidth, last);
        ticker.tick(end - lane);
        for (; lane < end; lane += R::kWidth) advance(line, lane, sums + lane);
      }
      advance(line, last, sums + lane);
    });
  };
  const auto entering = step.taps.first(step.paired_taps);
  const auto leaving = step.taps.subspan(step.paired_taps);
  if (entering.size() == 1 && leaving.size() == 1)
    return run(TapList<In, 1>(step, entering), TapList<In, 1>(step, leaving), true);
  run(TapList<In, -1>(step, entering), TapList<In, -1>(step, leaving), target != nullptr);
}

template <class R, int kTaps>
HWY_FLATTEN HWY_NOINLINE void run_along(const Step& step, Prefetcher& prefetcher) {
  using V = R::V;
  const R reducer(step);
  const TapList<typename R::In, kTaps> entering(step, step.taps.first(step.paired_taps));
  const int64_t leaving = step.windows.window * step.windows.stride;
  const int64_t length = step.length;
  const int64_t advance = step.advance;
  Ticker ticker(prefetcher);
  for_each_line(step, [&](const Offsets& line) HWY_ATTR {
    const auto* from = reinterpret_cast<const R::Lane*>(step.source) + line.source;
    auto* to = reinterpret_cast<R::Out*>(step.target) + line.target;
    V sum = reducer.identity();
    for (int64_t at = 0; at < leaving; at += step.windows.stride)
      sum = hn::Add(sum, R::load_lanes(from + at));
    const auto store = [&](int64_t lane, R::Out* place) HWY_ATTR {
      V mean[1] = {sum};
      const Offsets at{0, 0, line.index + lane};
      reducer.finish(mean, &at);
      reducer.store(mean[0], place);
    };
    int64_t lane = 0;
    while (lane + R::kWidth <= length) {
      const int64_t end = std::min(lane + 32 * R::kWidth, length - R::kWidth + 1);
      ticker.tick(2 * (end - lane));
      for (; lane < end; lane += advance) {
        store(lane, to + lane);
        V change = reducer.identity();
        entering.for_each([&](const auto& tap, bool) HWY_ATTR {
          const auto* at = tap.first + line.source + lane;
          change = hn::Add(change, hn::Sub(R::load_lanes(at + leaving), R::load_lanes(at)));
        });
        sum = hn::Add(sum, change);
      }
    }
    typename R::Out rest[R::kWidth];
    store(lane, rest);
    copy_few<R::kWidth / 2>(rest, to + lane, length - lane);
  });
}

template <class R>
void run_along_any(const Step& step, Prefetcher& prefetcher) {
  return step.paired_taps == 2 ? run_along<R, 2>(step, prefetcher)
                               : run_along<R, -1>(step, prefetcher);
}

template <class T, class Lane, bool kBiased>
const ReducerKernels* integer_mean_kernels() {
  using Inner = IntegerSum<Lane, Lane, Lane>;
  constexpr bool kIsHot = sizeof(Lane) == 2 * sizeof(T) && (sizeof(T) == 1 || !kBiased);
  using First = HotIf<kIsHot, IntegerSum<T, Lane, Lane, kBiased>>;
  using Last = HotIf<kIsHot, IntegerSum<Lane, Lane, T, kBiased>>;
  using Only = std::conditional_t<kIsHot && !kBiased, IntegerMean<T, Lane>, void>;
  static constexpr ReducerKernels kKernels = [] {
    ReducerKernels kernels = make_kernels<Inner, First, Last, Only>();
    kernels.slide = slide<First>;
    kernels.run_along[kAsLanes] = run_along_any<Inner>;
    kernels.run_along[kAsElements] = run_along_any<Last>;
    return kernels;
  }();
  return &kKernels;
}

template <bool kBiased>
Reduction integer_mean_for(int size, int lane_bytes) {
  if (size == 2) return {integer_mean_kernels<uint16_t, uint32_t, kBiased>()};
  if (lane_bytes == 2) return {integer_mean_kernels<uint8_t, uint16_t, kBiased>()};
  return {integer_mean_kernels<uint8_t, uint32_t, kBiased>()};
}

}  // namespace

Reduction integer_mean(DType dtype, int lane_bytes) {
  return is_signed_integer(dtype) ? integer_mean_for<true>(size_of(dtype), lane_bytes)
                                  : integer_mean_for<false>(size_of(dtype), lane_bytes);
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(integer_mean);

Reduction integer_mean_of(DType dtype, int lane_bytes) {
  return HWY_DYNAMIC_DISPATCH(integer_mean)(dtype, lane_bytes);
}

}  // namespace poolkit::cpu
#endif
