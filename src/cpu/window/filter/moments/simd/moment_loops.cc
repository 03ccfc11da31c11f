#include "cpu/window/filter/moments/simd/moment_loops.h"

#include <algorithm>
#include <bit>

#include "cpu/window/filter/moments/simd/values.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/filter/moments/simd/moment_loops.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/simd/reducer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// A vector of states. All zeros are that of no value.
template <Moments kMoments, class D>
struct State {
  using V = hn::Vec<D>;
  static constexpr int kParts = planes_of(kMoments);
  static constexpr int kSum = 0;
  static constexpr int kCount = 1;
  static constexpr int kOrigin = 2;
  static constexpr int kSquares = 3;

  HWY_INLINE static State empty() {
    State state{};
    POOLKIT_UNROLL(i, kParts) state.part[i] = hn::Zero(D());
    return state;
  }

  HWY_INLINE static State load(const double* from, int64_t plane) {
    State state{};
    POOLKIT_UNROLL(i, kParts) state.part[i] = hn::LoadU(D(), from + i * plane);
    return state;
  }

  HWY_INLINE void store(double* to, int64_t plane) const {
    POOLKIT_UNROLL(i, kParts) hn::StoreU(part[i], D(), to + i * plane);
  }

  HWY_INLINE void add_values(const double* from) {
    const hn::RebindToUnsigned<D> du;
    V term = hn::LoadU(D(), from);
    [[maybe_unused]] const auto is_skipped =
        hn::RebindMask(D(), hn::Eq(hn::BitCast(du, term), hn::Set(du, kSkippedValue)));
    if constexpr (kMoments == Moments::variance) {
      adopt_origin(term);
      term = hn::IfThenZeroElse(is_skipped, hn::Sub(term, part[kOrigin]));
      part[kSquares] = hn::MulAdd(term, term, part[kSquares]);
    }
    if constexpr (kParts > kCount)
      part[kCount] = hn::Add(part[kCount], hn::IfThenZeroElse(is_skipped, hn::Set(D(), 1)));
    part[kSum] = hn::Add(part[kSum], term);
  }

  // Deviations are always from a value of the window itself. So an offset costs no accuracy, and a
  // constant window has a variance of exactly 0, with no division on the way.
  HWY_INLINE void adopt_origin(V value) {
    part[kOrigin] = hn::IfThenElse(hn::Eq(part[kCount], hn::Zero(D())), value, part[kOrigin]);
  }

  HWY_INLINE void add(const State& other) {
    V sum = other.part[kSum];
    if constexpr (kMoments == Moments::variance) {
      adopt_origin(other.part[kOrigin]);
      const V shift = hn::Sub(other.part[kOrigin], part[kOrigin]);
      sum = hn::MulAdd(other.part[kCount], shift, sum);
      part[kSquares] = hn::Add(
          part[kSquares], hn::MulAdd(shift, hn::Add(sum, other.part[kSum]), other.part[kSquares]));
    }
    if constexpr (kParts > kCount) part[kCount] = hn::Add(part[kCount], other.part[kCount]);
    part[kSum] = hn::Add(part[kSum], sum);
  }

  HWY_INLINE V result(const Finish& finish) const {
    const D d;
    const V count = kParts > kCount ? part[kCount % kParts] : hn::Set(d, finish.taps);
    V value = part[kSum];
    if constexpr (kMoments == Moments::variance) {
      // With counts multiplied out, small integers stay exact up to the one division.
      const V spread = hn::NegMulAdd(value, value, hn::Mul(count, part[kSquares]));
      value = hn::Div(hn::IfThenZeroElse(hn::Lt(spread, hn::Zero(d)), spread),
                      hn::Mul(count, hn::Sub(count, hn::Set(d, finish.ddof))));
      if (finish.statistic == Statistic::std) value = hn::Sqrt(value);
    } else if (finish.statistic == Statistic::mean) {
      value = hn::Div(value, count);
    } else if (finish.statistic == Statistic::count) {
      value = count;
    }
    return hn::IfThenElse(hn::Lt(count, hn::Set(d, finish.min_count)),
                          broadcast_bits(d, kShortResult), value);
  }

  V part[kParts];
};

// Two vectors of states hide the latency of adding. They are at most a bundle.
template <Moments kMoments, class D, bool kReadsValues>
struct Strip {
  using One = State<kMoments, D>;
  static constexpr int kVectors = kLanes<D> > 1 && kLanes<D> < kBundle ? 2 : 1;
  static constexpr int64_t kWidth = kVectors * kLanes<D>;
  static constexpr int64_t kDoubles = kWidth * One::kParts;

  HWY_INLINE Strip() { POOLKIT_UNROLL(i, kVectors) states[i] = One::empty(); }

  HWY_INLINE void take(const MomentStep& step, int64_t at) {
    POOLKIT_UNROLL(i, kVectors) {
      const double* from = step.source + at + i * kLanes<D>;
      kReadsValues ? states[i].add_values(from) : states[i].add(One::load(from, step.source_plane));
    }
  }
  HWY_INLINE void save(double* to) const {
    POOLKIT_UNROLL(i, kVectors) states[i].store(to + i * kLanes<D>, kWidth);
  }
  HWY_INLINE Strip with_saved(const double* from) const {
    Strip both = *this;
    POOLKIT_UNROLL(i, kVectors) both.states[i].add(One::load(from + i * kLanes<D>, kWidth));
    return both;
  }
  HWY_INLINE void emit(const MomentStep& step, int64_t at) const {
    double* to = step.target + at;
    if (step.target_plane == 0) {
      POOLKIT_UNROLL(i, kVectors)
      hn::StoreU(states[i].result(step.finish), D(), to + i * kLanes<D>);
    } else {
      POOLKIT_UNROLL(i, kVectors) states[i].store(to + i * kLanes<D>, step.target_plane);
    }
  }

  One states[kVectors]{};
};

// These loops copy their arguments, which then cannot alias the target and stay in registers.

template <class S>
HWY_FLATTEN HWY_NOINLINE void add_taps(const MomentStep step, const Nest& nest,
                                       std::span<const int64_t> taps) {
  const Loop lanes = nest.lanes();
  const bool is_dense = lanes.stride.source == 1;
  const int64_t length = is_dense ? lanes.count : 1;

  Cursor lines(nest, is_dense ? 1 : 0);
  do {
    const Offsets line = lines.at();
    for (int64_t lane = 0; lane < length; lane += S::kWidth) {
      S strip;
      for (const int64_t tap : taps) strip.take(step, line.source + lane + tap);
      strip.emit(step, line.target + lane);
    }
  } while (lines.next());
}

// The windows of a block all reach its last window's first row. Each is a suffix of the rows before
// that and a prefix of the rest, so nothing is subtracted, and no value touches another's window.
template <class S>
HWY_FLATTEN HWY_NOINLINE void scan_rows(const MomentStep step, int64_t matrices,
                                        const RowWindows windows, double* suffixes) {
  const int64_t pitch = windows.columns;
  const int64_t rows = (windows.outputs - 1) * windows.stride + windows.window;
  const int64_t block = windows.stride == 1 ? windows.window : 1;
  for (int64_t matrix = 0; matrix < matrices; ++matrix) {
    for (int64_t first = 0; first < windows.outputs; first += block) {
      const int64_t count = std::min(block, windows.outputs - first);
      for (int64_t next = 0; next < pitch; next += S::kWidth) {
        const int64_t column = std::min(next, pitch - S::kWidth);
        const int64_t pivot = (matrix * rows + first * windows.stride + count - 1) * pitch + column;
        S suffix;
        double* saved = suffixes;
        for (int64_t at = pivot - pitch, left = count - 1; left > 0;
             --left, at -= pitch, saved += S::kDoubles) {
          suffix.take(step, at);
          suffix.save(saved);
        }
        S prefix;
        int64_t at = pivot;
        for (int64_t left = windows.window - count + 1; left > 0; --left, at += pitch)
          prefix.take(step, at);
        int64_t output = (matrix * windows.outputs + first) * pitch + column;
        for (; saved != suffixes; at += pitch, output += pitch) {
          prefix.with_saved(saved -= S::kDoubles).emit(step, output);
          prefix.take(step, at);
        }
        prefix.emit(step, output);
      }
    }
  }
}

template <Moments kMoments>
void taps_of(const MomentStep& step, const Nest& nest, std::span<const int64_t> taps) {
  if (step.source_plane == 0)
    return add_taps<Strip<kMoments, Full<double>, true>>(step, nest, taps);
  add_taps<Strip<kMoments, Full<double>, false>>(step, nest, taps);
}

template <Moments kMoments, class D = Full<double>>
void scan_of(const MomentStep& step, int64_t matrices, const RowWindows& windows,
             double* suffixes) {
  if (windows.columns < kLanes<D>)
    return scan_of<kMoments, Single<double>>(step, matrices, windows, suffixes);
  if (step.source_plane == 0)
    return scan_rows<Strip<kMoments, D, true>>(step, matrices, windows, suffixes);
  scan_rows<Strip<kMoments, D, false>>(step, matrices, windows, suffixes);
}

using SquareTag = hn::CappedTag<double, 4>;
constexpr int64_t kSquareSide = kLanes<SquareTag>;

template <class D, class From, class To>
HWY_INLINE void move_square(D d, const From& from, const To& to) {
  hn::Vec<D> v[kSquareSide];
  POOLKIT_UNROLL(i, kSquareSide) v[i] = hn::LoadU(d, from(i));
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kSquareSide == 4) {
    const hn::Vec<D> pairs[] = {
        hn::InterleaveLower(d, v[0], v[1]), hn::InterleaveUpper(d, v[0], v[1]),
        hn::InterleaveLower(d, v[2], v[3]), hn::InterleaveUpper(d, v[2], v[3])};
    POOLKIT_UNROLL(i, 2) {
      v[i] = hn::ConcatLowerLower(d, pairs[i + 2], pairs[i]);
      v[i + 2] = hn::ConcatUpperUpper(d, pairs[i + 2], pairs[i]);
    }
  } else {
    transpose_square(d, v);
  }
#endif
  POOLKIT_UNROLL(i, kSquareSide) hn::StoreU(v[i], d, to(i));
}

HWY_FLATTEN void bundle_lines(const double* lines, const BundleOffsets& starts, int64_t length,
                              double* matrix) {
  for (int64_t at = 0; at < length; at += kSquareSide) {
    POOLKIT_UNROLL(square, kBundle / kSquareSide) {
      const int64_t line = square * kSquareSide;
      move_square(
          SquareTag(), [&](int i) HWY_ATTR { return lines + starts[line + i] + at; },
          [&](int i) HWY_ATTR { return matrix + (at + i) * kBundle + line; });
    }
  }
}

HWY_FLATTEN void unbundle_lines(const double* matrix, int64_t length, double* lines,
                                const BundleOffsets& starts) {
  int64_t at = 0;
  for (; at + kSquareSide <= length; at += kSquareSide) {
    POOLKIT_UNROLL(square, kBundle / kSquareSide) {
      const int64_t line = square * kSquareSide;
      move_square(
          SquareTag(), [&](int i) HWY_ATTR { return matrix + (at + i) * kBundle + line; },
          [&](int i) HWY_ATTR { return lines + starts[line + i] + at; });
    }
  }
  for (; at < length; ++at) {
    for (int64_t line = 0; line < kBundle; ++line)
      lines[starts[line] + at] = matrix[at * kBundle + line];
  }
}

template <Moments kMoments>
MomentLoops loops_of() {
  return {taps_of<kMoments>, scan_of<kMoments>, bundle_lines, unbundle_lines};
}

}  // namespace

MomentLoops loops_for_moments(Moments moments) {
  if (moments == Moments::sum) return loops_of<Moments::sum>();
  return moments == Moments::counted_sum ? loops_of<Moments::counted_sum>()
                                         : loops_of<Moments::variance>();
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(loops_for_moments);

MomentLoops moment_loops(Moments moments) {
  return HWY_DYNAMIC_DISPATCH(loops_for_moments)(moments);
}

}  // namespace poolkit::cpu
#endif
