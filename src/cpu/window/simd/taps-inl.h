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

/// Calls `visit(offsets, lane)` with an array of the offsets of `kCount` consecutive vectors, and
/// then of single ones for the rest of each run.
template <int kCount, int64_t kWidth, int kSourceStride, int kTargetStride, class Visit>
HWY_INLINE void for_each_vector(const Step& step, Prefetcher& prefetcher, const Visit& visit) {
  constexpr Offsets kLane{kSourceStride, kTargetStride, 1, 0};
  constexpr int64_t kStretch = 32 * kWidth;
  const int64_t last = std::max(step.length, kWidth) - kWidth;
  Ticker ticker(prefetcher);
  for_each_line(step, [&](const Offsets& line) HWY_ATTR {
    int64_t lane = 0;
    do {
      const int64_t end = std::min(lane + kStretch, last);
      ticker.tick(end - lane + kWidth);
      if constexpr (kCount > 1) {
        for (; lane + (kCount - 1) * kWidth < end; lane += kCount * kWidth) {
          Offsets at[kCount];
          POOLKIT_UNROLL(i, kCount) at[i] = line + kLane * (lane + i * kWidth);
          visit(at, lane);
        }
      }
#pragma GCC unroll 1
      for (; lane < end; lane += kWidth) visit({line + kLane * lane}, lane);
    } while (lane < last);
    visit({line + kLane * last}, last);
  });
}

/// Taps in a list of `kCount`, which then stay in registers, or of any length if that is -1.
template <int kCount>
HWY_INLINE auto tap_list(std::span<const WindowTap> taps) {
  if constexpr (kCount < 0) {
    return taps;
  } else {
    std::array<WindowTap, kCount> copy;
    std::copy_n(taps.begin(), kCount, copy.begin());
    return copy;
  }
}

/// Calls `visit(tap, is_first)`, where only an unrolled loop knows its first tap.
template <class Visit>
HWY_INLINE void for_each_tap(std::span<const WindowTap> taps, const Visit& visit) {
  for (const WindowTap& tap : taps) visit(tap, false);
}

template <size_t kCount, class Visit>
HWY_INLINE void for_each_tap(const std::array<WindowTap, kCount>& taps, const Visit& visit) {
#pragma GCC unroll 9
  for (size_t i = 0; i != kCount; ++i) visit(taps[i], i == 0);
}

/// Each output is the combination of a few taps. A reducer with `take` sees which tap it is given.
/// A loop over any number of taps serves a strip at a time, to share its own cost.
template <class R, int kTaps>
HWY_FLATTEN HWY_NOINLINE void reduce_taps(const Step& step, Prefetcher& prefetcher) {
  const R reducer(step);
  const auto* source = reinterpret_cast<const R::In*>(step.source);
  auto* target = reinterpret_cast<R::Out*>(step.target);
  const auto taps = tap_list<kTaps>(step.taps);
  for_each_vector <
      kTaps<0 ? kStripVectors : 1, R::kWidth, R::kSourceStride, 1>(
          step, prefetcher,
          [&]<int kCount>(const Offsets(&at)[kCount], [[maybe_unused]] int64_t lane) HWY_ATTR {
            typename R::V strip[kCount];
            POOLKIT_UNROLL(i, kCount) {
              if constexpr (requires { &R::start; }) {
                strip[i] = reducer.start(lane + i * R::kWidth);
              } else {
                strip[i] = reducer.identity();
              }
            }
            for_each_tap(taps, [&](const WindowTap& tap, [[maybe_unused]] bool is_first) HWY_ATTR {
              POOLKIT_UNROLL(i, kCount) {
                const auto* from = source + tap.offset + at[i].source;
                if constexpr (requires { &R::take; }) {
                  strip[i] = reducer.take(strip[i], from, tap, at[i].index);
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
  const auto* source = reinterpret_cast<const R::In*>(step.source);
  auto* target = reinterpret_cast<R::Out*>(step.target);
  const auto pairs = tap_list<kPairs>(step.taps.first(step.paired_taps));
  const auto singles = tap_list<kSingles>(step.taps.subspan(step.paired_taps));
  for_each_vector<1, R::kWidth, 2, 1>(
      step, prefetcher, [&](const Offsets(&at)[1], int64_t /*lane*/) HWY_ATTR {
        V low = reducer.identity();
        V high = low;
        const auto take = [&](int64_t offset, bool is_first) HWY_ATTR {
          const auto* from = source + offset + at[0].source;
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
        for_each_tap(pairs, [&](const WindowTap& tap, bool is_first)
                                HWY_ATTR { take(tap.offset, is_first); });
        const V even = kLoadSplits ? low : even_lanes(d, low, high);
        for_each_tap(singles,
                     [&](const WindowTap& tap, bool) HWY_ATTR { take(tap.offset - 1, false); });
        V result[1] = {reducer.combine(even, kLoadSplits ? high : odd_lanes(d, low, high))};
        reducer.finish(result, at);
        reducer.store(result[0], target + at[0].target);
      });
}

/// The transpose of `reduce_pairs`: two lists of taps fill the even and the odd elements of a run.
template <class R, int kEven, int kOdd>
HWY_FLATTEN HWY_NOINLINE void reduce_interleaved(const Step& step, Prefetcher& prefetcher) {
  const typename R::D d;
  const R reducer(step);
  const auto* source = reinterpret_cast<const R::In*>(step.source);
  auto* target = reinterpret_cast<R::Out*>(step.target);
  const auto even = tap_list<kEven>(step.taps.first(step.paired_taps));
  const auto odd = tap_list<kOdd>(step.taps.subspan(step.paired_taps));
  for_each_vector<1, R::kWidth, 1, 2>(
      step, prefetcher, [&](const Offsets(&at)[1], int64_t /*lane*/) HWY_ATTR {
        const auto sum_of = [&](const auto& taps) HWY_ATTR {
          typename R::V sum = reducer.identity();
          for_each_tap(taps, [&](const WindowTap& tap, bool) HWY_ATTR {
            sum = reducer.take(sum, source + tap.offset + at[0].source, tap, at[0].index);
          });
          return sum;
        };
        typename R::Lane both[2 * R::kWidth];
        hn::StoreInterleaved2(sum_of(even), sum_of(odd), d, both);
        POOLKIT_UNROLL(i, 2)
        reducer.store(hn::LoadU(d, both + i * R::kWidth), target + at[0].target + i * R::kWidth);
      });
}

// Unrolled loops take most of the time to compile, so old processors go without.
template <class R>
inline constexpr bool kUnrolls = R::kIsHot && !kIsPortable && HWY_TARGET != HWY_SSE4;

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
