// Running a reduction over a list of taps.

#if defined(POOLKIT_CPU_REDUCE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLKIT_CPU_REDUCE_INL_H
#undef POOLKIT_CPU_REDUCE_INL_H
#else
#define POOLKIT_CPU_REDUCE_INL_H
#endif

#include <algorithm>

#include "cpu/base/prefetch.h"
#include "cpu/simd/simd-inl.h"
#include "cpu/window/simd/micro.h"
#include "cpu/window/simd/reductions-inl.h"
#include "cpu/window/simd/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {

/// The result at every `kStride`-th element of consecutive vectors.
template <class D, int kStride, class Reduce, class State, int kLoads>
HWY_INLINE hn::Vec<D> finish_thinned(const Reduce& reduce, const State (&state)[kLoads]) {
  hn::Vec<D> elements[kLoads];
  for (int i = 0; i < kLoads; ++i) {
    if constexpr (kLoads % 2 == 0 && requires { reduce.finish_even(state[i]); }) {
      elements[i] = reduce.finish_even(state[i]);
    } else {
      elements[i] = reduce.finish(state[i]);
    }
  }
  return Subsampler<D, kStride>()(elements);
}

template <class Reduce, class In, class Out, int kStride>
class TapKernel;

/// The kernel that gives the same results one lane at a time.
template <class Reduce, class In, class Out>
struct OneLane {
  using Kernel = TapKernel<Reduce, In, Out, 0>;
};

/// Vectors along the outputs, which are `kStride` source elements apart. A stride of 0 stands for
/// any, on single lanes. A stride is handled by reducing at every element and thinning the result,
/// which takes one shuffle for the window rather than one for each tap.
template <class Reduce, class In, class Out, int kStride>
class TapKernel {
 public:
  static HWY_NOINLINE void run(const ReduceCall& call) {
    const Sweep<kLanes<D>, kGroup> sweep(call.nest);
    sweep.run(call.taps.count * kLoads + 2, TapKernel(call, sweep));
  }

  HWY_INLINE void operator()(const Offsets& at, bool whole) const {
    if constexpr (kStride != 0) {
      if (HWY_UNLIKELY(at.source > last_safe_))
        return near_end(call_, sweep_, at.source, at.target);
    }
    const D d;
    const In* from[kGroup];
    decltype(reduce_.start(V())) state[kGroup][kLoads];
    for (int g = 0; g < kGroup; ++g) {
      from[g] = source_ + at.source + g * apart_.source;
      for (int i = 0; i < kLoads; ++i) {
        state[g][i] = reduce_.start(load(d, from[g] + offsets_[0] + i * kLanes<D>));
      }
    }
#pragma GCC unroll 1
    for (const int64_t* tap = offsets_ + 1; tap != offsets_end_; ++tap) {
      for (int g = 0; g < kGroup; ++g) {
        for (int i = 0; i < kLoads; ++i) {
          reduce_.add(state[g][i], load(d, from[g] + *tap + i * kLanes<D>));
        }
      }
    }

    V result[kGroup];
    for (int g = 0; g < kGroup; ++g) result[g] = finish_thinned<D, kStride>(reduce_, state[g]);
    if constexpr (Reduce::kSums) reduce_.divide(result);
    Out* to = target_ + at.target;
    if (HWY_LIKELY(whole)) {
      for (int g = 0; g < kGroup; ++g) store(d, result[g], to + g * apart_.target);
    } else {
      for (int g = 0; g < kGroup; ++g) {
        store_partial(d, result[g], to + g * apart_.target, width_, target_stride_);
      }
    }
  }

 private:
  using D = std::conditional_t<kStride == 0, Single<Work<In>>, Full<Work<In>>>;
  using V = hn::Vec<D>;
  static constexpr int kLoads = std::max(kStride, 1);
  static constexpr int kGroup = std::max(
      kLoads == 1 ? std::min(Reduce::kRegisters, 4) : std::min(Reduce::kRegisters / kLoads, 2), 1);
  using Groups = Sweep<kLanes<D>, kGroup>;

  HWY_INLINE TapKernel(const ReduceCall& call, const Groups& sweep)
      : call_(call),
        sweep_(sweep),
        source_(call.source.as<const In>()),
        target_(call.target.as<Out>()),
        offsets_(call.taps.offset.data()),
        offsets_end_(offsets_ + call.taps.count),
        apart_(sweep.apart()),
        width_(sweep.width()),
        target_stride_(sweep.lane_stride().target),
        last_safe_(sweep.last_safe_source(call.source, sizeof(In), call.taps.furthest(),
                                          kLoads * kLanes<D>)),
        reduce_(call) {}

  static HWY_NOINLINE void near_end(const ReduceCall& call, Groups sweep, int64_t source,
                                    int64_t target) {
    OneLane<Reduce, In, Out>::Kernel::run({call.reducer, call.source.plus(source),
                                           call.target.plus(target), sweep.group(), call.taps,
                                           call.divisor});
  }

  const ReduceCall& call_;
  const Groups& sweep_;
  const In* source_;
  Out* target_;
  const int64_t* offsets_;
  const int64_t* offsets_end_;
  Offsets apart_;
  int64_t width_;
  int64_t target_stride_;
  int64_t last_safe_;
  Reduce reduce_;
};

/// Long rows that are dense on both sides. Every address is one register and a constant, so a group
/// can be larger and its overhead is small.
template <class Reduce, class In, class Out>
class RunKernel {
 public:
  static bool applies(const Loop& lanes) {
    const int64_t wasted = (kLength - lanes.count % kLength) % kLength;
    return lanes.stride.source == 1 && lanes.stride.target == 1 && lanes.count >= kLength &&
           4 * wasted <= lanes.count;
  }

  static HWY_NOINLINE void run(const ReduceCall& call) {
    const D d;
    const Reduce reduce(call);
    const int64_t* const offsets = call.taps.offset.data();
    const int64_t* const offsets_end = offsets + call.taps.count;
    const int64_t last = call.nest.lanes().count - kLength;
    const Loop rows = call.nest.rows();
    const int64_t work = kGroup * (call.taps.count + 2);
    PrefetchHandle prefetcher;
    Cursor planes(call.nest, 2);
    do {
      const In* source = call.source.as<const In>() + planes.at().source;
      Out* target = call.target.as<Out>() + planes.at().target;
      for (int64_t row = 0; row < rows.count; ++row) {
        const In* const from = source + row * rows.stride.source;
        Out* const to = target + row * rows.stride.target;
        for (int64_t lane = 0;; lane = std::min(lane + kLength, last)) {
          prefetcher.advance(work);
          decltype(reduce.start(V())) state[kGroup];
          for (int g = 0; g < kGroup; ++g)
            state[g] = reduce.start(load(d, from + lane + *offsets + g * kLanes<D>));
#pragma GCC unroll 1
          for (const int64_t* tap = offsets + 1; tap != offsets_end; ++tap) {
            const In* elements = from + lane + *tap;
            for (int g = 0; g < kGroup; ++g)
              reduce.add(state[g], load(d, elements + g * kLanes<D>));
          }
          V result[kGroup];
          for (int g = 0; g < kGroup; ++g) result[g] = reduce.finish(state[g]);
          if constexpr (Reduce::kSums) reduce.divide(result);
          for (int g = 0; g < kGroup; ++g) store(d, result[g], to + lane + g * kLanes<D>);
          if (lane == last) break;
        }
      }
    } while (planes.next());
  }

 private:
  using D = Full<Work<In>>;
  using V = hn::Vec<D>;
  static constexpr int kGroup = Reduce::kRegisters;
  static constexpr int64_t kLength = kGroup * kLanes<D>;
};

/// A known number of taps, or with `kTaps` of 0 any, one vector after another. Each tap's address
/// stays in a register and all share one index, so there is next to no overhead even in short rows.
/// Rows are at least a vector long and dense in the target.
template <class Reduce, class T, class D, int kStride, int kTaps>
HWY_NOINLINE void run_unrolled(const ReduceCall& call) {
  const D d;
  const Reduce reduce(call);
  const int count = kTaps > 0 ? kTaps : call.taps.count;
  const T* taps[kTaps > 0 ? kTaps : kMaxTaps];
  for (int tap = 0; tap < count; ++tap)
    taps[tap] = call.source.as<const T>() + call.taps.offset[tap];
  T* const targets = call.target.as<T>();
  const int64_t last = call.nest.lanes().count - kLanes<D>;
  const Loop rows = call.nest.rows();
  const auto reduce_vector = [&](int64_t element, T* to) HWY_ATTR {
    decltype(reduce.start(hn::Zero(d))) state[kStride];
    for (int i = 0; i < kStride; ++i)
      state[i] = reduce.start(load(d, taps[0] + element + i * kLanes<D>));
#pragma GCC unroll 9
    for (int tap = 1; tap < count; ++tap) {
      for (int i = 0; i < kStride; ++i)
        reduce.add(state[i], load(d, taps[tap] + element + i * kLanes<D>));
    }
    hn::Vec<D> result[1] = {finish_thinned<D, kStride>(reduce, state)};
    if constexpr (Reduce::kSums) reduce.divide(result);
    store(d, result[0], to);
  };

  constexpr int64_t kStretch = 4 * kLanes<D>;
  const int64_t work = count * kStride + 2;
  const int64_t stretches_end = last / kStretch * kStretch;
  const int64_t rest_work = work * (ceil_divide(last - stretches_end, kLanes<D>) + 1);
  PrefetchHandle prefetcher;
  Cursor planes(call.nest, 2);
  do {
    int64_t element = planes.at().source;
    int64_t target = planes.at().target;
    for (int64_t left = rows.count; left > 0; --left) {
      T* const to = targets + target;
      for (int64_t lane = 0; lane < last; lane += kLanes<D>) {
        if (lane % kStretch == kStretch - kLanes<D>) prefetcher.advance(4 * work);
        reduce_vector(element + lane * kStride, to + lane);
      }
      reduce_vector(element + last * kStride, to + last);
      prefetcher.advance(rest_work);
      element += rows.stride.source;
      target += rows.stride.target;
    }
  } while (planes.next());
}

/// Whether the source goes on for an element after the nest's last tap.
inline bool has_spare_element(const ReduceCall& call, int64_t element_bytes) {
  int64_t furthest = call.taps.furthest();
  for (int level = 0; level < call.nest.depth(); ++level) {
    furthest += std::max<int64_t>(call.nest[level].stride.source * (call.nest[level].count - 1), 0);
  }
  return (call.source.end - call.source.data) / element_bytes > furthest + 1;
}

/// Returns whether one of `kTaps` was the call's number of taps.
template <class Reduce, class T, class D, int kStride, int... kTaps>
bool run_unrolled_for(const ReduceCall& call) {
  return ((call.taps.count == kTaps && (run_unrolled<Reduce, T, D, kStride, kTaps>(call), true)) ||
          ...);
}

/// The taps are those of one axis of a small window, and of windows of 2 x 2, 3 x 3 and 2 x 2 x 2.
template <class Reduce, class T>
bool try_unrolled(const ReduceCall& call) {
  using D = Full<Work<T>>;
  const auto [count, stride] = call.nest.lanes();
  if (stride.target != 1) return false;
  if (count >= kLanes<D>) {
    if (stride.source == 1) return run_unrolled_for<Reduce, T, D, 1, 3, 4, 5, 8, 9>(call);
    return stride.source == 2 && has_spare_element(call, sizeof(T)) &&
           run_unrolled_for<Reduce, T, D, 2, 4, 8, 9>(call);
  }
  if constexpr (sizeof(Work<T>) == 1 && kLanes<D> > kBlockBytes) {
    using Block = hn::FixedTag<T, kBlockBytes>;
    if (count >= kBlockBytes && stride.source == 1)
      return run_unrolled_for<Reduce, T, Block, 1, 4, 5, 9>(call);
  }
  return false;
}

template <class Reduce, class In, class Out>
void run_taps(const ReduceCall& call) {
  if constexpr (kLanes<Full<Work<In>>> > 1) {
    const int64_t stride = call.nest.lanes().stride.source;
    if constexpr (Reduce::kHasUnrolled && std::is_same_v<In, Out>) {
      if (try_unrolled<Reduce, In>(call)) return;
    }
    if constexpr (Reduce::kHasRuns) {
      using Runs = RunKernel<Reduce, In, Out>;
      if (Runs::applies(call.nest.lanes())) return Runs::run(call);
    }
    if (stride == 1) return TapKernel<Reduce, In, Out, 1>::run(call);
    if constexpr (std::is_same_v<In, Out> && Reduce::kMaxStride == kMaxLaneStride) {
      if (stride == 2) return TapKernel<Reduce, In, Out, 2>::run(call);
      if (stride == 3) return TapKernel<Reduce, In, Out, 3>::run(call);
      if (stride == 4) return TapKernel<Reduce, In, Out, 4>::run(call);
    }
  }
  OneLane<Reduce, In, Out>::Kernel::run(call);
}

template <class Reduce, class D>
HWY_INLINE hn::TFromD<D> across_lanes(const Reduce& reduce, D /*d*/, hn::Vec<D> v) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kLanes<D> > 1) {
    const hn::Half<D> half;
    return across_lanes(reduce, half,
                        reduce_pair(reduce, hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
#endif
  static_cast<void>(reduce);
  return hn::GetLane(v);
}

/// A sum moves to double precision before its lanes have taken about this many terms.
inline constexpr int kSpanTerms = 48;

/// One window, with vectors along its spans. A sum comes in double precision.
template <class Reduce, class In>
HWY_INLINE auto reduce_one(const Reduce& reduce, const In* from, const In* end, const Taps& taps,
                           int64_t length, PrefetchHandle& prefetcher) {
  using D = Full<Work<In>>;
  constexpr int64_t kWidth = kLanes<D>;
  const D d;
  const int64_t tail = length % kWidth;
  const auto in_tail = hn::FirstN(d, tail);
  // An extreme is not changed by meeting one of its elements again.
  auto neutral = hn::Zero(d);
  if constexpr (!Reduce::kSums) neutral = hn::Set(d, from[taps.offset[0]]);

  [[maybe_unused]] double flushed = 0;
  auto state = reduce.start(neutral);
  int terms = 0;
  for (int tap = 0; tap < taps.count; ++tap) {
    const In* next = from + taps.offset[tap];
    const In* const last = next + (length - tail);
    do {
      for (; last - next >= 4 * kWidth && terms < kSpanTerms; next += 4 * kWidth, ++terms) {
        prefetcher.advance(4);
        auto four = reduce.start(load(d, next));
        for (int i = 1; i < 4; ++i) reduce.add(four, load(d, next + i * kWidth));
        reduce.add(state, reduce.finish(four));
      }
      if (HWY_UNLIKELY(terms >= kSpanTerms)) {
        if constexpr (Reduce::kSums) {
          flushed += across_lanes(reduce, d, state);
          state = neutral;
        }
        terms = 0;
      }
    } while (last - next >= 4 * kWidth);
    for (; next < last; next += kWidth, ++terms) reduce.add(state, load(d, next));
    if (tail != 0) {
      reduce.add(state, hn::IfThenElse(in_tail, load_partial(d, next, tail, end), neutral));
      ++terms;
    }
  }
  const auto rest = across_lanes(reduce, d, reduce.finish(state));
  if constexpr (Reduce::kSums) {
    return flushed + rest;
  } else {
    return rest;
  }
}

/// Windows of so few vectors that setting each up would cost more than reading it. A group of them
/// shares one walk over the taps.
template <class Reduce, class In, class Out>
HWY_NOINLINE void run_short_spans(const ReduceCall& call, int64_t length) {
  using D = Full<Work<In>>;
  constexpr int kGroup = std::min(Reduce::kRegisters, 4);
  const D d;
  const Reduce reduce(call);
  const In* const source = call.source.as<const In>();
  const In* const end = reinterpret_cast<const In*>(call.source.end);
  Out* const target = call.target.as<Out>();
  const std::span offsets(call.taps.offset.data(), call.taps.count);
  const int64_t last = (length - 1) / kLanes<D> * kLanes<D>;
  const auto in_last = hn::FirstN(d, length - last);
  const auto identity = reduce.identity(d);
  const Sweep<1, kGroup> sweep(call.nest);
  const Offsets apart = sweep.apart();
  sweep.run(call.taps.count * (last / kLanes<D> + 2) + 4, [&](const Offsets& at, bool) HWY_ATTR {
    decltype(reduce.start(identity)) state[kGroup];
    for (auto& one : state) one = reduce.start(identity);
    for (const int64_t offset : offsets) {
      const In* from = source + at.source + offset;
#pragma GCC unroll 1
      for (const In* const stop = from + last; from != stop; from += kLanes<D>) {
        for (int g = 0; g < kGroup; ++g) reduce.add(state[g], load(d, from + g * apart.source));
      }
      for (int g = 0; g < kGroup; ++g) {
        const auto elements = load_partial(d, from + g * apart.source, length - last, end);
        reduce.add(state[g], hn::IfThenElse(in_last, elements, identity));
      }
    }
    const Single<Work<In>> one;
    hn::Vec<decltype(one)> result[kGroup];
#pragma GCC unroll 4
    for (int g = 0; g < kGroup; ++g)
      result[g] = hn::Set(one, across_lanes(reduce, d, reduce.finish(state[g])));
    if constexpr (Reduce::kSums) reduce.divide(result);
    for (int g = 0; g < kGroup; ++g) store(one, result[g], target + at.target + g * apart.target);
  });
}

template <class Reduce, class In, class Out>
HWY_NOINLINE void run_spans(const ReduceCall& call, int64_t length) {
  if constexpr (kLanes<Full<Work<In>>> > 1) {
    if (call.taps.count * ceil_divide(length, kLanes<Full<Work<In>>>) <= kSpanTerms)
      return run_short_spans<Reduce, In, Out>(call, length);
  }
  const Single<Work<In>> d;
  const Reduce reduce(call);
  const In* source = call.source.as<const In>();
  const In* end = reinterpret_cast<const In*>(call.source.end);
  Out* target = call.target.as<Out>();
  [[maybe_unused]] const double divisor = call.divisor;
  const Loop lanes = call.nest.lanes();
  const int64_t work = 4 + 2 * call.taps.count;
  PrefetchHandle prefetcher;
  Cursor rows(call.nest, 1);
  do {
    for (int64_t lane = 0; lane < lanes.count; ++lane) {
      const Offsets at = rows.at() + lanes.stride * lane;
      prefetcher.advance(work);
      auto result = reduce_one(reduce, source + at.source, end, call.taps, length, prefetcher);
      if constexpr (Reduce::kSums) result /= divisor;
      store(d, hn::Set(d, static_cast<Work<In>>(result)), target + at.target);
    }
  } while (rows.next());
}

/// A `length` of 0 means plain taps, and any other means spans.
template <class Reduce, class In, class Out = In>
void run_reduction(const ReduceCall& call, int64_t length) {
  return length == 0 ? run_taps<Reduce, In, Out>(call) : run_spans<Reduce, In, Out>(call, length);
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
