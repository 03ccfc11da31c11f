// Finds a rank or the mode of one large window at a time, by counting its keys with vectors.

#include <algorithm>
#include <bit>

#include "cpu/window/filter/key_numbers.h"
#include "cpu/window/filter/simd/blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/filter/simd/large_blocks.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/filter/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// A window's keys, filled up to whole vectors with the highest key.
template <class Key>
class GatheredWindow {
 public:
  using D = Full<Key>;
  static constexpr int64_t kWidth = kLanes<D>;
  static constexpr Key kHighest = hwy::LimitsMax<Key>();

  GatheredWindow(std::byte* memory, int64_t taps)
      : keys_(reinterpret_cast<Key*>(memory)), taps_(taps) {}

  HWY_INLINE void gather(const Key* corner, std::span<const int64_t> offsets, int64_t run) {
    const D d;
    Key* to = keys_;
    for (const int64_t offset : offsets) {
      const Key* from = corner + offset;
      hn::StoreU(hn::LoadU(d, from), d, to);
#pragma GCC unroll 1
      for (int64_t i = kWidth; i < run; i += kWidth) hn::StoreU(hn::LoadU(d, from + i), d, to + i);
      to += run;
    }
    hn::StoreU(hn::Set(d, kHighest), d, to);
  }

  // Settles the bits that differ among the keys, from the top one down.
  Key of_rank(int64_t rank) const {
    const D d;
    Key in_all = kHighest;
    Key in_any = 0;
    for (int64_t i = 0; i < taps_; ++i) {
      in_all &= keys_[i];
      in_any |= keys_[i];
    }
    Key key = in_all;
    for (Key open = in_all ^ in_any; open != 0;) {
      const Key bit = std::bit_floor(open);
      open ^= bit;
      const auto bound = hn::Set(d, key | bit);
      int64_t below = 0;
#pragma GCC unroll 4
      for (int64_t i = 0; i < taps_; i += kWidth) {
        below += bytes_in(hn::Lt(hn::Load(d, keys_ + i), bound));
      }
      key |= below <= rank * kKeyBytes ? bit : 0;
    }
    return key;
  }

  // The key of `rank`, given that of the rank before.
  Key after(Key previous, int64_t rank) const {
    // The keys up to the previous one wrap around to the top.
    Key gap = kHighest;
    uint32_t not_above = 0;
    for (int64_t i = 0; i < taps_; ++i) {
      gap = std::min(gap, static_cast<Key>(keys_[i] - previous - 1));
      not_above += keys_[i] <= previous ? 1 : 0;
    }
    return not_above > rank ? previous : static_cast<Key>(previous + 1 + gap);
  }

  // Counts one key after another and strikes it out, until those left are too few to win. Labels
  // take a pass or two. What is left after many passes is counted in a hash table.
  Key mode(int64_t valid, std::byte* table) {
    const D d;
    const auto struck = hn::Set(d, kHighest);
    Key best = kHighest;
    int64_t most = 0;
    const auto consider = [&](Key key, int64_t count) {
      if (count > most || (count == most && key < best)) {
        best = key;
        most = count;
      }
    };
    int64_t left = valid;
    int64_t first = 0;
    for (int64_t pass = 0; left >= most; ++pass) {
      while (first < taps_ && hn::AllTrue(d, hn::Eq(hn::Load(d, keys_ + first), struck))) {
        first += kWidth;
      }
      if (first >= taps_) break;
      if (pass == 4 * kWidth) {
        KeyNumbers numbers(taps_ - first, table);
        for (int64_t i = first; i < taps_; ++i) {
          if (keys_[i] == kHighest) continue;
          ++numbers.counts[numbers.number_of(keys_[i])];
          --left;
        }
        const uint32_t number = numbers.commonest();
        consider(static_cast<Key>(numbers.keys[number]), numbers.counts[number]);
        break;
      }
      const Key key =
          keys_[first + hn::FindFirstTrue(d, hn::Ne(hn::Load(d, keys_ + first), struck))];
      const int64_t count = strike_out(key, first);
      consider(key, count);
      left -= count;
    }
    // Unless the loop ended early, what is left are valid elements with the highest key.
    return left > most ? kHighest : best;
  }

 private:
  static constexpr int64_t kKeyBytes = sizeof(Key);

  // Counting bytes is one instruction for lanes of any width.
  HWY_INLINE static int64_t bytes_in(hn::Mask<D> mask) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4
    const Full<uint8_t> d8;
    return hn::CountTrue(d8, hn::MaskFromVec(hn::BitCast(d8, hn::VecFromMask(D(), mask))));
#else
    return hn::CountTrue(D(), mask) * kKeyBytes;
#endif
  }

  HWY_INLINE int64_t strike_out(Key key, int64_t first) {
    const D d;
    const auto wanted = hn::Set(d, key);
    Key* const end = keys_ + taps_;
    int64_t bytes = 0;
#pragma GCC unroll 4
    for (Key* at = keys_ + first; at < end; at += kWidth) {
      const auto v = hn::Load(d, at);
      const auto is_wanted = hn::Eq(v, wanted);
      bytes += bytes_in(is_wanted);
      hn::Store(hn::Or(v, hn::VecFromMask(d, is_wanted)), d, at);
    }
    return bytes / kKeyBytes;
  }

  Key* keys_;
  int64_t taps_;
};

template <class Key>
void search_as(const BlockCall& call, std::byte* memory, std::byte* table) {
  const FilterProblem& problem = call.problem;
  const KeyTile& tile = call.tile;
  GatheredWindow<Key> window(memory, problem.taps);
  const Nest outputs = output_nest(problem, tile);
  Cursor cursor(outputs);
  do {
    const Offsets at = cursor.at();
    window.gather(reinterpret_cast<const Key*>(tile.keys) + at.source, call.offsets, call.run);
    const int64_t valid = tile.counts == nullptr ? problem.taps : tile.counts[at.index];
    Key& low = reinterpret_cast<Key*>(tile.low)[at.target];
    if (problem.desc.statistic == Statistic::mode) {
      low = window.mode(valid, table);
      continue;
    }
    const Ranks ranks = ranks_among(problem.desc, valid);
    low = window.of_rank(ranks.low);
    if (tile.high != nullptr) {
      reinterpret_cast<Key*>(tile.high)[at.target] = window.after(low, ranks.high);
    }
  } while (cursor.next());
}

}  // namespace

void search_windows(const BlockCall& call, std::byte* keys, std::byte* numbers) {
  for_key_type(size_of(call.problem.desc.dtype),
               [&]<class Key>(Key) { search_as<Key>(call, keys, numbers); });
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(search_windows);

void search_each_window(const BlockCall& call, std::byte* keys, std::byte* numbers) {
  HWY_DYNAMIC_DISPATCH(search_windows)(call, keys, numbers);
}

}  // namespace poolkit::cpu
#endif
