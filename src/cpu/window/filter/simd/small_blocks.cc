// Sorts small windows across the lanes of vectors, and reads the result off the sorted keys.

#include <algorithm>
#include <array>

#include "cpu/window/filter/simd/blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/filter/simd/small_blocks.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/filter/simd/lanes-inl.h"
#include "cpu/window/simd/reducer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

template <int kTaps>
constexpr auto kNetwork = [] {
  constexpr int kSize = [] {
    int size = 0;
    for_each_comparator(kTaps, [&](Comparator) { ++size; });
    return size;
  }();
  std::array<Comparator, kSize> network{};
  int size = 0;
  for_each_comparator(kTaps, [&](Comparator comparator) { network[size++] = comparator; });
  return network;
}();

// Keys are compared as signed integers, which every target can, with their top bit flipped. A
// `kTaps` of 0 stands for any number, and keeps the vectors in memory.
template <class T>
class LaneSorter {
 public:
  using D = Full<T>;
  using V = hn::Vec<D>;
  static constexpr int64_t kWidth = kLanes<D>;

  LaneSorter(const BlockCall& call, std::span<const Comparator> network)
      : network_(network),
        offsets_(call.offsets.data()),
        taps_(static_cast<int>(call.offsets.size())),
        keys_(reinterpret_cast<const T*>(call.tile.keys)),
        counts_(call.tile.counts),
        low_(reinterpret_cast<T*>(call.tile.low)),
        high_(reinterpret_cast<T*>(call.tile.high)),
        desc_(call.problem.desc),
        whole_(ranks_among(desc_, taps_)),
        block_width_(std::min(call.problem.axes.back().stride, call.problem.axes.back().window)),
        outputs_(output_nest(call.problem, call.tile)) {}

  void run() const {
    const Loop lanes = outputs_.lanes();
    const int64_t stride = lanes.stride.source;
    if (lanes.count < kWidth || lanes.stride.target != 1) return run_gathered();
    if (stride == 1) return run_rows<1, 0>();
    if constexpr (!kIsPortable) {
      if (stride == block_width_) {
        if (stride == 2 && taps_ == 4) return run_rows<2, 4>();
        if (stride == 2 && taps_ == 8) return run_rows<2, 8>();
        if (stride == 2) return run_rows<2, 0>();
        if (stride == 4) return run_rows<4, 0>();
        if (stride == 8) return run_rows<8, 0>();
      }
    }
    run_gathered();
  }

 private:
  struct Picked {
    V low;
    V high;
  };

  HWY_INLINE static V flipped(V v) { return hn::Xor(v, hn::Set(D(), hwy::LimitsMin<T>())); }

  // Vector i gets every `kStride`-th key from key i on.
  template <int kStride>
  HWY_INLINE static void load_phases(const T* from, V* phases) {
    V v[kStride];
    for (int i = 0; i < kStride; ++i) v[i] = flipped(hn::LoadU(D(), from + i * kWidth));
#pragma GCC unroll 3
    for (int round = 1; round < kStride; round *= 2) {
      V split[kStride];
      for (int i = 0; i < kStride / 2; ++i) {
        split[i] = even_lanes(D(), v[2 * i], v[2 * i + 1]);
        split[i + kStride / 2] = odd_lanes(D(), v[2 * i], v[2 * i + 1]);
      }
      for (int i = 0; i < kStride; ++i) v[i] = split[i];
    }
    for (int i = 0; i < kStride; ++i) phases[i] = v[i];
  }

  HWY_INLINE static V load_counts(const uint32_t* counts) {
    const D d;
    if constexpr (sizeof(T) == 8) {
      return hn::BitCast(d, hn::PromoteTo(hn::RebindToUnsigned<D>(),
                                          hn::LoadU(hn::Rebind<uint32_t, D>(), counts)));
    } else {
      T lanes[kWidth];
      std::copy_n(counts, kWidth, lanes);
      return hn::LoadU(d, lanes);
    }
  }

  HWY_INLINE static void exchange(V* v, Comparator comparator) {
    const V a = v[comparator.low];
    const V b = v[comparator.high];
    v[comparator.low] = hn::Min(a, b);
    v[comparator.high] = hn::Max(a, b);
  }

  // The first of the longest runs among the valid keys.
  template <int kTaps>
  HWY_INLINE V commonest(const V* sorted, V counts) const {
    const D d;
    const V one = hn::Set(d, 1);
    V best = sorted[0];
    V longest = hn::Zero(d);
    V repeats = hn::Zero(d);
    V index = one;
#pragma GCC unroll 8
    for (int i = 1; i < (kTaps > 0 ? kTaps : taps_); ++i, index = hn::Add(index, one)) {
      const auto continues = hn::And(hn::Eq(sorted[i], sorted[i - 1]), hn::Lt(index, counts));
      repeats = hn::IfThenElseZero(continues, hn::Add(repeats, one));
      const auto is_longer = hn::Gt(repeats, longest);
      best = hn::IfThenElse(is_longer, sorted[i], best);
      longest = hn::Sub(longest, hn::VecFromMask(d, is_longer));
    }
    return best;
  }

  // A rank grows by one with each valid key, or for a median with every other.
  template <int kTaps>
  HWY_INLINE Picked ranked(const V* sorted, V counts) const {
    const D d;
    const bool is_median = desc_.statistic == Statistic::median;
    const V step = hn::Set(d, is_median ? 2 : 1);
    // In each lane, the keys from this one on are beyond the rank.
    V spare = hn::Add(counts, hn::Set(d, static_cast<T>(is_median ? 0 : whole_.low + 1 - taps_)));
    if (!is_median && desc_.rank >= 0) spare = hn::Set(d, static_cast<T>(whole_.low + 1));
    Picked picked{sorted[0], sorted[0]};
#pragma GCC unroll 8
    for (int i = 1; i < (kTaps > 0 ? kTaps : taps_); ++i) {
      if (i > whole_.high) break;
      spare = hn::Sub(spare, step);
      picked.low = hn::IfThenElse(hn::Gt(spare, hn::Zero(d)), sorted[i], picked.low);
      picked.high = hn::IfThenElse(hn::Lt(spare, hn::Zero(d)), picked.high, sorted[i]);
    }
    return picked;
  }

  template <int kTaps>
  HWY_INLINE Picked pick_sorted(const V* sorted, V counts) const {
    if (desc_.statistic != Statistic::mode) return ranked<kTaps>(sorted, counts);
    const V best = commonest<kTaps>(sorted, counts);
    return {best, best};
  }

  // The last vector of `v` holds the counts, and the first two get the results.
  HWY_NOINLINE void pick_in_memory(V* v) const {
    for (const Comparator comparator : network_) exchange(v, comparator);
    const Picked picked = pick_sorted<0>(v, v[kMaxSortedTaps]);
    v[0] = picked.low;
    v[1] = picked.high;
  }

  template <int kStride, int kTaps>
  HWY_NOINLINE void run_rows() const {
    const D d;
    const int64_t last = outputs_.lanes().count - kWidth;
    const V all = hn::Set(d, static_cast<T>(taps_));
    Cursor rows(outputs_, 1);
    do {
      const Offsets row = rows.at();
      for (int64_t lane = 0;; lane = std::min(lane + kWidth, last)) {
        const T* from = keys_ + row.source + lane * kStride;
        const V counts = counts_ == nullptr ? all : load_counts(counts_ + row.index + lane);
        V v[kTaps > 0 ? kTaps : kMaxSortedTaps + 1];
        Picked picked{};
        if constexpr (kTaps > 0) {
          for (int i = 0; i < kTaps; i += kStride) load_phases<kStride>(from + offsets_[i], v + i);
#pragma GCC unroll 32
          for (size_t i = 0; i < kNetwork<kTaps>.size(); ++i) exchange(v, kNetwork<kTaps>[i]);
          picked = pick_sorted<kTaps>(v, counts);
        } else {
#pragma GCC unroll 1
          for (int i = 0; i < taps_; i += kStride) load_phases<kStride>(from + offsets_[i], v + i);
          v[kMaxSortedTaps] = counts;
          pick_in_memory(v);
          picked = {v[0], v[1]};
        }
        hn::StoreU(flipped(picked.low), d, low_ + row.target + lane);
        if (high_ != nullptr) hn::StoreU(flipped(picked.high), d, high_ + row.target + lane);
        if (lane == last) break;
      }
    } while (rows.next());
  }

  // Fills the lanes key by key, with windows from any rows.
  HWY_NOINLINE void run_gathered() const {
    const D d;
    T planes[kMaxSortedTaps + 1][kWidth] = {};
    V v[kMaxSortedTaps + 1];
    int64_t targets[kWidth];
    Cursor cursor(outputs_);
    for (bool has_more = true; has_more;) {
      int64_t lanes = 0;
      for (; has_more && lanes < kWidth; ++lanes, has_more = cursor.next()) {
        const Offsets& at = cursor.at();
        const T* from = keys_ + at.source;
        const int64_t* offsets = offsets_;
        for (int i = 0, taps = taps_; i < taps; ++i) planes[i][lanes] = from[offsets[i]];
        planes[kMaxSortedTaps][lanes] =
            static_cast<T>(counts_ == nullptr ? taps_ : counts_[at.index]);
        targets[lanes] = at.target;
      }
      for (int i = 0; i < taps_; ++i) v[i] = flipped(hn::LoadU(d, planes[i]));
      v[kMaxSortedTaps] = hn::LoadU(d, planes[kMaxSortedTaps]);
      pick_in_memory(v);
      for (int i = 0; i < 2; ++i) hn::StoreU(flipped(v[i]), d, planes[i]);
      for (int64_t lane = 0; lane < lanes; ++lane) {
        low_[targets[lane]] = planes[0][lane];
        if (high_ != nullptr) high_[targets[lane]] = planes[1][lane];
      }
    }
  }

  std::span<const Comparator> network_;
  const int64_t* offsets_;
  int taps_;
  const T* keys_;
  const uint32_t* counts_;
  T* low_;
  T* high_;
  const FilterDesc& desc_;
  // Those of a window with no skipped key.
  Ranks whole_;
  // Along the innermost axis, or 1 if windows slide.
  int64_t block_width_;
  Nest outputs_;
};

}  // namespace

void sort_lanes(const BlockCall& call, std::span<const Comparator> network) {
  for_key_type(size_of(call.problem.desc.dtype),
               [&]<class Key>(Key) { LaneSorter<hwy::MakeSigned<Key>>(call, network).run(); });
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(sort_lanes);

void sort_across_lanes(const BlockCall& call, std::span<const Comparator> network) {
  HWY_DYNAMIC_DISPATCH(sort_lanes)(call, network);
}

}  // namespace poolkit::cpu
#endif
