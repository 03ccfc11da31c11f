// Two rows of outputs are done at a time. Their windows share all rows but one, which are merged
// once, from pairs of rows that are merged once, from rows that are sorted once. The compiler drops
// the comparisons that cannot reach a median.

#include "cpu/window/filter/ranks/simd/small_median.h"

#include <algorithm>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/filter/ranks/simd/small_median.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/filter/ranks/simd/compare-inl.h"

#undef POOLKIT_EACH
// NOLINTNEXTLINE(bugprone-macro-parentheses): `i` is declared.
#define POOLKIT_EACH(i, count) _Pragma("GCC unroll 20") for (int i = 0; (i) < (count); ++(i))

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// Batcher's merge of two sorted lists of the same length, each with `kStep` between its values.
template <int kLength, int kStep = 1, class V>
HWY_INLINE void merge_lists(const V* a, const V* b, V* to) {
  if constexpr (kLength == 1) {
    to[0] = a[0];
    to[1] = b[0];
    sort_pair(to[0], to[1]);
  } else {
    constexpr int kOdds = kLength / 2 * 2;
    V evens[2 * kLength - kOdds];
    V odds[kOdds];
    merge_lists<(kLength + 1) / 2, 2 * kStep>(a, b, evens);
    merge_lists<kLength / 2, 2 * kStep>(a + kStep, b + kStep, odds);
    to[0] = evens[0];
    to[2 * kLength - 1] = kLength % 2 ? evens[kLength] : odds[kOdds - 1];
    POOLKIT_EACH(i, kLength - 1) {
      to[2 * i + 1] = odds[i];
      to[2 * i + 2] = evens[i + 1];
      sort_pair(to[2 * i + 1], to[2 * i + 2]);
    }
  }
}

// Floats are compared as integers, which is faster and loses no NaN.
template <class T, class V>
HWY_INLINE V reorder(V v) {
  if constexpr (std::is_floating_point_v<T>) {
    return reordered(v, hn::Set(hn::DFromV<V>(), INT32_MAX));
  } else {
    return v;
  }
}

template <int kWindow, class T, class D>
HWY_INLINE void load_sorted(D d, const std::byte* row, int64_t dilation, hn::Vec<D>* v) {
  POOLKIT_EACH(i, kWindow) v[i] = reorder<T>(load_raw(d, row + i * dilation));
  if constexpr (kWindow == 3) {
    sort_pair(v[0], v[2]), sort_pair(v[0], v[1]), sort_pair(v[1], v[2]);
  } else {
    sort_pair(v[0], v[3]), sort_pair(v[1], v[4]), sort_pair(v[0], v[2]);
    sort_pair(v[1], v[3]), sort_pair(v[0], v[1]), sort_pair(v[2], v[4]);
    sort_pair(v[1], v[2]), sort_pair(v[3], v[4]), sort_pair(v[2], v[3]);
  }
}

// The median of a sorted row and a sorted list that is one longer.
template <int kWindow, class V>
HWY_INLINE V median_of(const V* row, const V* list) {
  V median = list[0];
  POOLKIT_EACH(i, kWindow) median = hn::Max(median, hn::Min(list[i + 1], row[kWindow - 1 - i]));
  return median;
}

// Returns what was kept at `state`, and keeps `fresh` there in its place.
template <int kLength, class D>
HWY_INLINE void exchange_state(D d, hn::TFromD<D>* state, const hn::Vec<D>* fresh,
                               hn::Vec<D>* old) {
  POOLKIT_EACH(i, kLength) {
    old[i] = hn::Load(d, state + i * kLanes<D>);
    hn::Store(fresh[i], d, state + i * kLanes<D>);
  }
}

template <int kWindow, class T>
bool median_rows(const MedianRows& call) {
  using Lane = std::conditional_t<std::is_floating_point_v<T>, int32_t, T>;
  using D = Full<Lane>;
  using V = hn::Vec<D>;
  constexpr int kHalf = kWindow / 2;
  constexpr int64_t kRow = kWindow * kLanes<D>;
  constexpr int64_t kBytes = kLanes<D> * sizeof(T);
  const D d;
  const int64_t last = call.length * int64_t{sizeof(T)} - kBytes;
  const int64_t dilation = call.dilation * int64_t{sizeof(T)};
  const int64_t result_stride = call.result_stride * int64_t{sizeof(T)};
  const auto source = [&](int64_t y) {
    return call.sources[std::min(y, call.rows - 1) + kWindow - 1];
  };
  // NaNs lie beyond both infinities.
  V lowest = hn::Zero(d);
  V highest = hn::Zero(d);

  // The first turns only fill the state. They write to the first row, which is written again.
  for (int64_t y = 1 - kWindow, turn = 0; y < call.rows; y += 2, ++turn) {
    const std::byte* even_row = source(y);
    const std::byte* odd_row = source(y + 1);
    const std::byte* next_even_row = source(y + 2);
    const std::byte* next_odd_row = source(y + 3);
    std::byte* upper = call.results + std::max<int64_t>(y, 0) * result_stride;
    std::byte* lower = call.results + std::clamp<int64_t>(y + 1, 0, call.rows - 1) * result_stride;
    const int64_t top_state = (1 + turn % kHalf) * kRow;

    auto* state = reinterpret_cast<Lane*>(call.scratch);
    for (int64_t next = 0; next < last + kBytes; next += kBytes) {
      const int64_t x = std::min(next, last);
      __builtin_prefetch(next_even_row + x);
      __builtin_prefetch(next_odd_row + x);
      V even[kWindow];
      V top[kWindow];
      V odd[kWindow];
      V pair[2 * kWindow];
      load_sorted<kWindow, T>(d, even_row + x, dilation, even);
      POOLKIT_EACH(i, kWindow) odd[i] = hn::Load(d, state + i * kLanes<D>);
      merge_lists<kWindow>(odd, even, pair);
      exchange_state<kWindow>(d, state + top_state, even, top);

      V shared[kWindow * (kWindow - 1)];
      if constexpr (kWindow == 3) {
        POOLKIT_EACH(i, 6) shared[i] = pair[i];
      } else {
        V last_pair[2 * kWindow];
        exchange_state<2 * kWindow>(d, state + (1 + kHalf) * kRow, pair, last_pair);
        merge_lists<2 * kWindow>(last_pair, pair, shared);
      }
      const V* middle = shared + kWindow * kWindow / 2 - kWindow;
      const V upper_median = median_of<kWindow>(top, middle);

      load_sorted<kWindow, T>(d, odd_row + x, dilation, odd);
      POOLKIT_EACH(i, kWindow) hn::Store(odd[i], d, state + i * kLanes<D>);
      // After an odd number of rows these two are the same, and the upper is right.
      store_raw(d, reorder<T>(median_of<kWindow>(odd, middle)), lower + x);
      store_raw(d, reorder<T>(upper_median), upper + x);

      lowest = hn::Min(lowest, hn::Min(even[0], odd[0]));
      highest = hn::Max(highest, hn::Max(even[kWindow - 1], odd[kWindow - 1]));
      state += median_state_rows(kWindow) * kLanes<D>;
    }
  }
  if constexpr (std::is_floating_point_v<T>) {
    const Full<T> df;
    return hn::AllFalse(df, hn::Or(hn::IsNaN(hn::BitCast(df, reorder<T>(lowest))),
                                   hn::IsNaN(hn::BitCast(df, highest))));
  }
  return true;
}

template <class T>
bool median_rows(const MedianRows& call) {
  return call.window == 3 ? median_rows<3, T>(call) : median_rows<5, T>(call);
}

}  // namespace

bool small_median_rows(const MedianRows& call) {
  switch (call.dtype) {
    case DType::uint8: return median_rows<uint8_t>(call);
    case DType::uint16: return median_rows<uint16_t>(call);
    case DType::int16: return median_rows<int16_t>(call);
    default: return median_rows<float>(call);
  }
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(small_median_rows);

bool small_medians(const MedianRows& call) { return HWY_DYNAMIC_DISPATCH(small_median_rows)(call); }

}  // namespace poolkit::cpu
#endif
