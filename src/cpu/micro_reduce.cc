// Maxima and sums over a list of taps.

#include "cpu/micro.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/micro_reduce.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/simd-inl.h"
#include "cpu/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// Vectors along the outputs, which are `kStep` source elements apart. A step of 0 stands for any,
// on single lanes. A stride is handled by reducing at every cell and thinning the result, which
// takes one shuffle for the window rather than one for each tap.
template <class Reduce, class In, class Out, int kStep>
class TapKernel {
 public:
  static HWY_NOINLINE void run(const ReduceCall& call) {
    const Sweep<kLanes<D>, kGroup> sweep(call.nest);
    sweep.run(call.source, sizeof(In), TapKernel(call, sweep));
  }

  HWY_INLINE void operator()(const Offsets& at) const {
    if constexpr (kStep != 0) {
      if (HWY_UNLIKELY(at.source > last_safe_))
        return near_end(call_, sweep_, at.source, at.target);
    }
    const D d;
    const In* from[kGroup];
    V total[kGroup][kLoads];
    for (int g = 0; g < kGroup; ++g) {
      from[g] = source_ + at.source + g * apart_.source;
      for (int i = 0; i < kLoads; ++i) total[g][i] = load(d, from[g] + offsets_[0] + i * kLanes<D>);
    }
#pragma GCC unroll 1
    for (const int64_t* tap = offsets_ + 1; tap != offsets_end_; ++tap) {
      for (int g = 0; g < kGroup; ++g) {
        for (int i = 0; i < kLoads; ++i) {
          total[g][i] = Reduce::combine(total[g][i], load(d, from[g] + *tap + i * kLanes<D>));
        }
      }
    }

    V result[kGroup];
    for (int g = 0; g < kGroup; ++g) result[g] = Thinner<D, kStep>()(total[g]);
    if (Reduce::kDivides && divides_) {
      for (V& v : result) v = hn::Div(v, hn::Set(d, divisor_));
    }
    Out* to = target_ + at.target;
    if (HWY_LIKELY(whole_)) {
      for (int g = 0; g < kGroup; ++g) store(d, result[g], to + g * apart_.target);
    } else {
      for (int g = 0; g < kGroup; ++g) {
        store_some(d, result[g], to + g * apart_.target, width_, target_step_);
      }
    }
  }

 private:
  using D = std::conditional_t<kStep == 0, Single<Work<In>>, Full<Work<In>>>;
  using V = hn::Vec<D>;
  static constexpr int kLoads = std::max(kStep, 1);
  static constexpr int kGroup = kLoads == 1 ? 4 : 2;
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
        target_step_(sweep.lane_step().target),
        last_safe_(sweep.last_safe_source(call.source, sizeof(In), call.taps, kLoads * kLanes<D>)),
        divisor_(static_cast<Work<In>>(call.divisor)),
        divides_(call.divisor != 1),
        whole_(kLanes<D> == 1 || (width_ == kLanes<D> && target_step_ == 1)) {}

  static HWY_NOINLINE void near_end(const ReduceCall& call, Groups sweep, int64_t source,
                                    int64_t target) {
    TapKernel<Reduce, In, Out, 0>::run({call.reducer, call.source.plus(source),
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
  int64_t target_step_;
  int64_t last_safe_;
  Work<In> divisor_;
  bool divides_;
  bool whole_;
};

// Long rows that are dense on both sides. Every address is one register and a constant, so a group
// can be twice as large and its overhead is small.
template <class Reduce, class In, class Out>
class RunKernel {
 public:
  static bool applies(const Loop& lanes) {
    const int64_t wasted = (kLength - lanes.count % kLength) % kLength;
    return lanes.step.source == 1 && lanes.step.target == 1 && lanes.count >= kLength &&
           4 * wasted <= lanes.count;
  }

  static HWY_NOINLINE void run(const ReduceCall& call) {
    const D d;
    const int64_t* const offsets = call.taps.offset.data();
    const int64_t* const offsets_end = offsets + call.taps.count;
    const bool divides = Reduce::kDivides && call.divisor != 1;
    const auto divisor = hn::Set(d, static_cast<Work<In>>(call.divisor));
    const int64_t last = call.nest.lanes().count - kLength;
    const Loop rows = call.nest.rows();
    Cursor planes(call.nest, 2);
    do {
      const In* source = call.source.as<const In>() + planes.at().source;
      Out* target = call.target.as<Out>() + planes.at().target;
      for (int64_t row = 0; row < rows.count; ++row) {
        const In* const from = source + row * rows.step.source;
        Out* const to = target + row * rows.step.target;
        for (int64_t lane = 0;; lane = std::min(lane + kLength, last)) {
          hn::Vec<D> total[kGroup];
          for (int g = 0; g < kGroup; ++g)
            total[g] = load(d, from + lane + *offsets + g * kLanes<D>);
#pragma GCC unroll 1
          for (const int64_t* tap = offsets + 1; tap != offsets_end; ++tap) {
            const In* cells = from + lane + *tap;
            for (int g = 0; g < kGroup; ++g)
              total[g] = Reduce::combine(total[g], load(d, cells + g * kLanes<D>));
          }
          if (divides) {
            for (auto& v : total) v = hn::Div(v, divisor);
          }
          for (int g = 0; g < kGroup; ++g) store(d, total[g], to + lane + g * kLanes<D>);
          if (lane == last) break;
        }
      }
    } while (planes.next());
  }

 private:
  using D = Full<Work<In>>;
  static constexpr int kGroup = 8;
  static constexpr int64_t kLength = kGroup * kLanes<D>;
};

template <class Reduce, class In, class Out>
void run_taps(const ReduceCall& call) {
  if constexpr (kLanes<Full<Work<In>>> > 1) {
    const int64_t step = call.nest.lanes().step.source;
    // The exact maximum is bound by its arithmetic, and would gain nothing.
    if constexpr (!std::is_same_v<Reduce, Maximum>) {
      using Runs = RunKernel<Reduce, In, Out>;
      if (Runs::applies(call.nest.lanes())) return Runs::run(call);
    }
    if (step == 1) return TapKernel<Reduce, In, Out, 1>::run(call);
    if constexpr (std::is_same_v<In, Out>) {
      if (step == 2) return TapKernel<Reduce, In, Out, 2>::run(call);
      if (step == 3) return TapKernel<Reduce, In, Out, 3>::run(call);
      if (step == 4) return TapKernel<Reduce, In, Out, 4>::run(call);
    }
  }
  TapKernel<Reduce, In, Out, 0>::run(call);
}

// One window, with vectors along its spans.
template <class Reduce, class In>
HWY_INLINE double reduce_window(const In* from, const In* end, const Taps& taps, int64_t length) {
  using D = Full<Work<In>>;
  constexpr int64_t kWidth = kLanes<D>;
  // A sum moves to double precision before its lanes have taken about this many terms.
  constexpr int kBlock = 48;
  const D d;
  const auto identity = hn::Set(d, static_cast<Work<In>>(Reduce::kIdentity));
  const int64_t tail = length % kWidth;
  const auto in_tail = hn::FirstN(d, tail);

  double flushed = 0;
  auto total = identity;
  int terms = 0;
  for (int tap = 0; tap < taps.count; ++tap) {
    const In* next = from + taps.offset[tap];
    const In* const last = next + (length - tail);
    do {
      for (; last - next >= 4 * kWidth && terms < kBlock; next += 4 * kWidth, ++terms) {
        const auto first = Reduce::combine(load(d, next), load(d, next + kWidth));
        const auto second = Reduce::combine(load(d, next + 2 * kWidth), load(d, next + 3 * kWidth));
        total = Reduce::combine(total, Reduce::combine(first, second));
      }
      if (HWY_UNLIKELY(terms >= kBlock)) {
        if constexpr (Reduce::kDivides) {
          flushed += Reduce::across_lanes(d, total);
          total = identity;
        }
        terms = 0;
      }
    } while (last - next >= 4 * kWidth);
    for (; next < last; next += kWidth, ++terms) total = Reduce::combine(total, load(d, next));
    if (tail != 0) {
      total =
          Reduce::combine(total, hn::IfThenElse(in_tail, load_some(d, next, tail, end), identity));
      ++terms;
    }
  }
  const double rest = Reduce::across_lanes(d, total);
  return Reduce::kDivides ? flushed + rest : rest;
}

template <class Reduce, class In, class Out>
HWY_NOINLINE void run_spans(const ReduceCall& call, int64_t length) {
  const Single<Work<In>> d;
  const In* source = call.source.as<const In>();
  const In* end = reinterpret_cast<const In*>(call.source.end);
  Out* target = call.target.as<Out>();
  const double divisor = call.divisor;
  const Loop lanes = call.nest.lanes();
  Cursor rows(call.nest, 1);
  do {
    for (int64_t lane = 0; lane < lanes.count; ++lane) {
      const Offsets at = rows.at() + lanes.step * lane;
      double result = reduce_window<Reduce>(source + at.source, end, call.taps, length);
      if constexpr (Reduce::kDivides) result /= divisor;
      store(d, hn::Set(d, static_cast<Work<In>>(result)), target + at.target);
    }
  } while (rows.next());
}

template <class In>
struct Reduction {
  // A `length` of 0 means plain taps.
  static void run(const ReduceCall& call, int64_t length) {
    if (call.reducer == Reducer::sum) return with<Sum>(call, length);
    with_maximum([&](auto maximum) HWY_ATTR { with<decltype(maximum)>(call, length); });
  }

  template <class Reduce>
  static void with(const ReduceCall& call, int64_t length) {
    if (call.target.dtype == call.source.dtype) {
      return length == 0 ? run_taps<Reduce, In, In>(call) : run_spans<Reduce, In, In>(call, length);
    }
    return length == 0 ? run_taps<Reduce, In, Work<In>>(call)
                       : run_spans<Reduce, In, Work<In>>(call, length);
  }
};

}  // namespace

void reduce(const ReduceCall& call, int64_t length) {
  for_type<Reduction>(call.source.dtype, call, length);
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(reduce);

void reduce_taps(const ReduceCall& call) { HWY_DYNAMIC_DISPATCH(reduce)(call, 0); }

void reduce_spans(const ReduceCall& call, int64_t length) {
  HWY_DYNAMIC_DISPATCH(reduce)(call, length);
}

}  // namespace poolkit::cpu
#endif
