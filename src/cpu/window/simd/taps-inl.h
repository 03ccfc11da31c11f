// The loops for small windows, whose elements are listed as taps.

#if defined(POOLKIT_CPU_WINDOW_TAPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLKIT_CPU_WINDOW_TAPS_INL_H
#undef POOLKIT_CPU_WINDOW_TAPS_INL_H
#else
#define POOLKIT_CPU_WINDOW_TAPS_INL_H
#endif

#include <array>
#include <span>
#include <utility>

#include "cpu/window/simd/reducer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {

/// Keeps the compiler from deriving a loop's addresses in its own way, which takes a register for
/// each tap and as many instructions for each line.
template <class T>
HWY_INLINE void keep_as_is(T& value) {
  asm("" : "+r"(value));
}

/// Calls `visit(offsets, lane)` with an array of the offsets of `kCount` consecutive vectors, and
/// then of single ones for the rest of each run. Lines can be a vector or two long, so all that
/// concerns prefetching stays outside the two inner loops.
template <int kCount, int64_t kWidth, int kSourceStride, int kTargetStride, class Visit>
HWY_INLINE void for_each_vector(const Step& step, Prefetcher& prefetcher, const Visit& visit) {
  constexpr Offsets kLane{kSourceStride, kTargetStride, 1, 0};

  const int64_t length = std::max(step.length, kWidth);
  const Loop lines = step.lines;
  const int64_t stretch = (prefetcher.stretch / kWidth + 1) * kWidth;
  const int64_t batch =
      stretch > Prefetcher::kNever ? lines.count : std::max<int64_t>(stretch / length, 1);
  Ticker ticker(prefetcher);
  for (int64_t plane = 0; plane < step.planes.count; ++plane) {
    for (int64_t line = 0; line < lines.count; line += batch) {
      for (int64_t first = 0, last = -kWidth; last + kWidth < length; first = last + kWidth) {
        last = (length - first < stretch + kWidth ? length : first + stretch) - kWidth;
        int64_t left = std::min(batch, lines.count - line);
        ticker.tick(left * (last + kWidth - first));
        for (Offsets start = step.planes.stride * plane + lines.stride * line; left > 0;
             --left, start = start + lines.stride) {
          int64_t lane = first;
          Offsets at = start + kLane * first;
          if constexpr (kCount > 1) {
            for (; lane + (kCount - 1) * kWidth <= last;
                 lane += kCount * kWidth, at = at + kLane * (kCount * kWidth)) {
              Offsets strip[kCount];
              POOLKIT_UNROLL(i, kCount) strip[i] = at + kLane * (i * kWidth);
              visit(strip, lane);
            }
            if (lane == last + kWidth) continue;
          }
#pragma GCC unroll 1
          for (; lane < last; lane += kWidth, at = at + kLane * kWidth) {
            keep_as_is(at.source);
            visit({at}, lane);
          }
          visit({start + kLane * last}, last);
        }
      }
    }
  }
}

template <class In>
struct LocatedTap {
  /// The tap's element for the step's first output.
  const In* first;
  int64_t index_offset;
  uint64_t bits;
};

/// Any number of taps.
template <class In, int kCount>
class TapList {
 public:
  TapList(const Step& step, std::span<const WindowTap> taps)
      : source_(reinterpret_cast<const In*>(step.source)), taps_(taps) {}

  /// Calls `visit(tap, is_first)`, but only an unrolled loop knows its first tap.
  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) const {
    for (const WindowTap& tap : taps_)
      visit(LocatedTap<In>{source_ + tap.offset, tap.index_offset, tap.bits}, false);
  }

 private:
  const In* source_;
  std::span<const WindowTap> taps_;
};

inline constexpr int kRunsOfTaps = -2;

/// Each listed tap is the first of a run.
template <class In>
class TapList<In, kRunsOfTaps> {
 public:
  TapList(const Step& step, std::span<const WindowTap> taps)
      : firsts_(step, taps), run_(step.windows) {}

  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) const {
    firsts_.for_each([&](LocatedTap<In> tap, bool) HWY_ATTR {
      for (int64_t left = run_.window; left > 0; --left) {
        visit(tap, false);
        tap.first += left > 1 ? run_.source_stride : 0;
        tap.bits += run_.index_stride;
      }
    });
  }

 private:
  TapList<In, -1> firsts_;
  SlidingWindows run_;
};

/// A few, which stay in registers.
template <class In, int kCount>
  requires(kCount >= 0)
class TapList<In, kCount> {
 public:
  HWY_INLINE TapList(const Step& step, std::span<const WindowTap> taps) {
#pragma GCC unroll 9
    for (int i = 0; i < kCount; ++i) {
      const In* first = reinterpret_cast<const In*>(step.source) + taps[i].offset;
      keep_as_is(first);
      taps_[i] = {first, taps[i].index_offset, taps[i].bits};
    }
  }

  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) const {
#pragma GCC unroll 9
    for (int i = 0; i < kCount; ++i) visit(taps_[i], i == 0);
  }

 private:
  LocatedTap<In> taps_[std::max(kCount, 1)];
};

/// Each output is the combination of a few taps. A reducer with `take` sees which tap it is given.
/// A loop over any number of taps serves a strip at a time, to share its own cost.
template <class R, int kTaps>
HWY_FLATTEN HWY_NOINLINE void reduce_taps(const Step& step, Prefetcher& prefetcher) {
  const R reducer(step);
  auto* target = reinterpret_cast<R::Out*>(step.target);
  const TapList<typename R::In, kTaps> taps(step, step.taps);
  constexpr int kVectors = kTaps >= 0 ? 1 : kStripVectors;
  for_each_vector<kVectors, R::kWidth, R::kSourceStride, 1>(
      step, prefetcher,
      [&]<int kCount>(const Offsets(&at)[kCount], [[maybe_unused]] int64_t lane) HWY_ATTR {
        typename R::V strip[kCount]{};
        POOLKIT_UNROLL(i, kCount) {
          if constexpr (requires { &R::start; }) {
            strip[i] = reducer.start(lane + i * R::kWidth);
          } else {
            strip[i] = reducer.identity();
          }
        }
        taps.for_each(
            [&](const LocatedTap<typename R::In>& tap, [[maybe_unused]] bool is_first) HWY_ATTR {
              POOLKIT_UNROLL(i, kCount) {
                const auto* from = tap.first + at[i].source;
                if constexpr (requires { &R::take; }) {
                  strip[i] = reducer.take(strip[i], from, tap.bits, tap.index_offset + at[i].index);
                } else {
                  strip[i] =
                      is_first ? reducer.load(from) : reducer.combine(strip[i], reducer.load(from));
                }
              }
            });
        reducer.finish(strip, at);
        POOLKIT_UNROLL(i, kCount) reducer.store(strip[i], target + at[i].target);
      });
}

/// The same at a stride of 2. Taps are combined as they lie in memory, two vectors to an output
/// vector, and only the result is shuffled. Its odd lanes serve the taps next door for free.
template <class R, int kPairs, int kSingles>
HWY_FLATTEN HWY_NOINLINE void reduce_pairs(const Step& step, Prefetcher& prefetcher) {
  using V = R::V;
  constexpr bool kLoadSplits = requires { &R::load_even_and_odd; };
  const typename R::D d;
  const R reducer(step);
  auto* target = reinterpret_cast<R::Out*>(step.target);
  const TapList<typename R::In, kPairs> pairs(step, step.taps.first(step.paired_taps));
  const TapList<typename R::In, kSingles> singles(step, step.taps.subspan(step.paired_taps));
  for_each_vector<1, R::kWidth, 2, 1>(
      step, prefetcher, [&](const Offsets(&at)[1], int64_t /*lane*/) HWY_ATTR {
        V low = reducer.identity();
        V high = low;
        const auto take = [&](const R::In* element, bool is_first) HWY_ATTR {
          const auto* from = element + at[0].source;
          V first;
          V second;
          if constexpr (kLoadSplits) {
            reducer.load_even_and_odd(from, first, second);
          } else {
            first = reducer.load(from);
            second = reducer.load(from + R::kWidth);
          }
          low = is_first ? first : reducer.combine(low, first);
          high = is_first ? second : reducer.combine(high, second);
        };
        pairs.for_each([&](const LocatedTap<typename R::In>& tap, bool is_first)
                           HWY_ATTR { take(tap.first, is_first); });
        const V even = kLoadSplits ? low : even_lanes(d, low, high);
        singles.for_each([&](const LocatedTap<typename R::In>& tap, bool)
                             HWY_ATTR { take(tap.first - 1, false); });
        V result[1] = {reducer.combine(even, kLoadSplits ? high : odd_lanes(d, low, high))};
        reducer.finish(result, at);
        reducer.store(result[0], target + at[0].target);
      });
}

/// The same for disjoint windows of 3, each of whose taps stands for three neighbours.
template <class R>
HWY_FLATTEN void reduce_triples(const Step& step, Prefetcher& prefetcher) {
  const typename R::D d;
  const R reducer(step);
  auto* target = reinterpret_cast<R::Out*>(step.target);
  const TapList<typename R::In, -1> taps(step, step.taps);
  for_each_vector<1, R::kWidth, 3, 1>(
      step, prefetcher, [&](const Offsets(&at)[1], int64_t /*lane*/) HWY_ATTR {
        typename R::V v[3];
        POOLKIT_UNROLL(i, 3) v[i] = reducer.identity();
        taps.for_each([&](const LocatedTap<typename R::In>& tap, bool) HWY_ATTR {
          POOLKIT_UNROLL(i, 3)
          v[i] = reducer.combine(v[i], reducer.load(tap.first + at[0].source + i * R::kWidth));
        });
        typename R::Lane lanes[3 * R::kWidth];
        POOLKIT_UNROLL(i, 3) R::store_lanes(v[i], lanes + i * R::kWidth);
        hn::LoadInterleaved3(d, lanes, v[0], v[1], v[2]);
        typename R::V result[1] = {reducer.combine(reducer.combine(v[0], v[1]), v[2])};
        reducer.finish(result, at);
        reducer.store(result[0], target + at[0].target);
      });
}

/// The transpose of `reduce_pairs`: two lists of taps fill the even and the odd elements of a run.
template <class R, int kEven, int kOdd>
HWY_FLATTEN HWY_NOINLINE void reduce_interleaved(const Step& step, Prefetcher& prefetcher) {
  const typename R::D d;
  const R reducer(step);
  auto* target = reinterpret_cast<R::Out*>(step.target);
  const TapList<typename R::In, kEven> even(step, step.taps.first(step.paired_taps));
  const TapList<typename R::In, kOdd> odd(step, step.taps.subspan(step.paired_taps));
  for_each_vector<1, R::kWidth, 1, 2>(
      step, prefetcher, [&](const Offsets(&at)[1], int64_t /*lane*/) HWY_ATTR {
        const auto sum_of = [&](const auto& taps) HWY_ATTR {
          typename R::V sum = reducer.identity();
          taps.for_each([&](const LocatedTap<typename R::In>& tap, bool) HWY_ATTR {
            sum = reducer.take(sum, tap.first + at[0].source, tap.bits,
                               tap.index_offset + at[0].index);
          });
          return sum;
        };
        typename R::Lane both[2 * R::kWidth];
        hn::StoreInterleaved2(sum_of(even), sum_of(odd), d, both);
        POOLKIT_UNROLL(i, 2)
        reducer.store(hn::LoadU(d, both + i * R::kWidth), target + at[0].target + i * R::kWidth);
      });
}

// Unrolled loops take most of the time to compile, so old processors go without. So does Clang's
// sanitized build, in which they would take minutes. GCC's has them.
template <class R>
inline constexpr bool kUnrolls = R::kIsHot && !kIsPortable && HWY_TARGET != HWY_SSE4 &&
                                 (!HWY_IS_ASAN || HWY_COMPILER_CLANG == 0);

// Sets of the numbers of taps that have unrolled loops, as bits.
inline constexpr unsigned kAnyFew = 0b11'1111'1111;
inline constexpr unsigned kOneAxis = 0b00'0011'1110;
inline constexpr unsigned kSquares = 0b10'0001'0000;

template <class R, unsigned kCounts>
void reduce_any_taps(const Step& step, Prefetcher& prefetcher) {
  if constexpr (kUnrolls<R> && kCounts != 0) {
    constexpr int kFewest = std::countr_zero(kCounts);
    if (step.taps.size() == kFewest) return reduce_taps<R, kFewest>(step, prefetcher);
    reduce_any_taps<R, kCounts&(kCounts - 1)>(step, prefetcher);
  } else {
    reduce_taps<R, -1>(step, prefetcher);
  }
}

// Windows of 2 and 3 at a stride of 2.
template <class R>
void reduce_any_interleaved(const Step& step, Prefetcher& prefetcher) {
  if constexpr (kUnrolls<R>) {
    const std::pair counts(step.paired_taps, static_cast<int>(step.taps.size()) - step.paired_taps);
    if (counts == std::pair(1, 1)) return reduce_interleaved<R, 1, 1>(step, prefetcher);
    if (counts == std::pair(1, 2)) return reduce_interleaved<R, 1, 2>(step, prefetcher);
    if (counts == std::pair(2, 1)) return reduce_interleaved<R, 2, 1>(step, prefetcher);
    if (counts == std::pair(2, 4)) return reduce_interleaved<R, 2, 4>(step, prefetcher);
    if (counts == std::pair(4, 2)) return reduce_interleaved<R, 4, 2>(step, prefetcher);
  }
  reduce_interleaved<R, -1, -1>(step, prefetcher);
}

template <class R>
void reduce_any_pairs(const Step& step, Prefetcher& prefetcher) {
  if constexpr (kUnrolls<R>) {
    const std::pair counts(step.paired_taps, static_cast<int>(step.taps.size()) - step.paired_taps);
    if (counts == std::pair(1, 0)) return reduce_pairs<R, 1, 0>(step, prefetcher);
    if (counts == std::pair(2, 0)) return reduce_pairs<R, 2, 0>(step, prefetcher);
    if (counts == std::pair(4, 0)) return reduce_pairs<R, 4, 0>(step, prefetcher);
    if (counts == std::pair(1, 1)) return reduce_pairs<R, 1, 1>(step, prefetcher);
    if (counts == std::pair(3, 3)) return reduce_pairs<R, 3, 3>(step, prefetcher);
  }
  reduce_pairs<R, -1, -1>(step, prefetcher);
}

/// The same reducer without unrolled loops, for the types that are not worth their time to compile.
template <class R>
struct Cold : R {
  using R::R;
  static constexpr bool kIsHot = false;
};

template <bool kIsHot, class R>
using HotIf = std::conditional_t<kIsHot, R, Cold<R>>;

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
