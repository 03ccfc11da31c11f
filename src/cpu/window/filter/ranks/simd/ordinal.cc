#include "cpu/window/filter/ranks/simd/ordinal.h"

#include <array>
#include <bit>
#include <cstring>

#include "cpu/base/stop.h"
#include "cpu/window/filter/key_types.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/filter/ranks/simd/ordinal.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// The position of the set bit that has `rank` others below it.
HWY_INLINE int select_bit(uint64_t bits, int64_t rank) {
#if POOLKIT_X86_AVX
  return std::countr_zero(_pdep_u64(uint64_t{1} << rank, bits));
#else
  int position = 0;
  for (int width = 32; width > 0; width /= 2) {
    const int below = std::popcount(bits & ((uint64_t{1} << (position + width)) - 1));
    position += below <= rank ? width : 0;
  }
  return position;
#endif
}

// The ordinals in a window. Each has a byte, so that a change is a plain store that waits for no
// other. A search starts from the pivot, where the last one ended, below which the members are
// always counted.
class OrdinalSet {
 public:
  // Groups cost a second store for each change. They pay where a search could take much longer
  // than all changes of a step.
  OrdinalSet(std::byte* memory, int64_t size, int64_t chords)
      : members_(reinterpret_cast<uint8_t*>(memory)) {
    const int64_t groups = size / kOrdinalGroup + 1;
    std::memset(memory, 0, sweep_scratch_bytes(size));
    if (size > 4 * kOrdinalGroup * chords)
      groups_ = reinterpret_cast<uint32_t*>(memory + groups * kOrdinalGroup);
  }

  // Only before the first search.
  void insert(uint32_t ordinal) {
    members_[ordinal] = kMember;
    if (groups_) ++groups_[ordinal / kOrdinalGroup];
  }

  template <bool kForward>
  HWY_INLINE void step(const uint32_t* ordinals, std::span<const ChordEnds> chords) {
    constexpr auto kLost = kForward ? &ChordEnds::first : &ChordEnds::end;
    constexpr auto kGained = kForward ? &ChordEnds::end : &ChordEnds::first;
    int64_t gained_below = 0;
    for (const ChordEnds chord : chords) {
      const uint32_t lost = ordinals[chord.*kLost];
      const uint32_t gained = ordinals[chord.*kGained];
      members_[lost] = 0;
      members_[gained] = kMember;
      below_ -= lost < pivot_;
      gained_below += gained < pivot_;
    }
    below_ += gained_below;
    if (!groups_) return;
    for (const ChordEnds chord : chords) {
      --groups_[ordinals[chord.*kLost] / kOrdinalGroup];
      ++groups_[ordinals[chord.*kGained] / kOrdinalGroup];
    }
  }

  // The member that has `rank` others below it.
  HWY_INLINE uint32_t find(int64_t rank) {
    while (below_ > rank) {
      if (at_group() && below_ - groups_[pivot_ / kOrdinalGroup - 1] > rank) {
        pivot_ -= kOrdinalGroup;
        below_ -= groups_[pivot_ / kOrdinalGroup];
      } else {
        pivot_ -= kWord;
        below_ -= std::popcount(word());
      }
    }
    for (;;) {
      const uint64_t bits = word();
      if (below_ + std::popcount(bits) > rank) return pivot_ + select_bit(bits, rank - below_);
      if (at_group() && below_ + groups_[pivot_ / kOrdinalGroup] <= rank) {
        below_ += groups_[pivot_ / kOrdinalGroup];
        pivot_ += kOrdinalGroup;
      } else {
        below_ += std::popcount(bits);
        pivot_ += kWord;
      }
    }
  }

 private:
  static constexpr uint8_t kMember = 0xFF;
  static constexpr uint32_t kWord = 64;

  bool at_group() const { return groups_ && pivot_ % kOrdinalGroup == 0; }

  // A bit for each of the ordinals from the pivot on.
  HWY_INLINE uint64_t word() const {
    const Full<uint8_t> d;
    uint64_t bits = 0;
    for (size_t i = 0; i < kWord; i += hn::Lanes(d)) {
      uint64_t part = 0;
      hn::StoreMaskBits(d, hn::MaskFromVec(hn::Load(d, members_ + pivot_ + i)),
                        reinterpret_cast<uint8_t*>(&part));
      bits |= part << i;
    }
    return bits;
  }

  uint8_t* members_;
  uint32_t* groups_ = nullptr;
  uint32_t pivot_ = 0;
  int64_t below_ = 0;
};

// The window snakes through the block, so that each output is one step from the last.
template <class Key>
bool sweep_keys(const OrdinalSweep& sweep, const TileSlice& slice) {
  const SweepAxis line = sweep.axes[0];
  const FilterDesc desc = sweep.desc;
  const Ranks whole = ranks_among(desc, sweep.taps);
  const auto* keys = reinterpret_cast<const Key*>(sweep.keys);
  const SortItem* sorted = sweep.sorted.data();
  const uint32_t* counts = slice.counts;
  auto* low = reinterpret_cast<Key*>(slice.low);
  auto* high = reinterpret_cast<Key*>(slice.high);

  const uint32_t* ordinals = sweep.ordinals;
  OrdinalSet window(sweep.scratch, std::ssize(sweep.sorted), std::ssize(line.chords));
  for (const ChordEnds chord : line.chords)
    for (int64_t tap = chord.first; tap < chord.end; tap += line.ordinal_stride)
      window.insert(ordinals[tap]);

  int64_t count = 0;
  int64_t result = 0;
  const auto step = [&](const SweepAxis& axis, bool forward) HWY_ATTR {
    if (forward) {
      window.step<true>(ordinals, axis.chords);
      ordinals += axis.ordinal_stride;
      count += axis.count_stride;
      result += axis.result_stride;
    } else {
      ordinals -= axis.ordinal_stride;
      count -= axis.count_stride;
      result -= axis.result_stride;
      window.step<false>(ordinals, axis.chords);
    }
  };

  StopPoller poller;
  std::array<int64_t, kMaxRank> steps{};
  std::array<bool, kMaxRank> backward{};
  for (;;) {
    const Ranks ranks = counts ? ranks_among(desc, counts[count]) : whole;
    low[result] = keys[index_of(sorted[window.find(ranks.low)])];
    if (high) high[result] = keys[index_of(sorted[window.find(ranks.high)])];

    int axis = 0;
    while (++steps[axis] == sweep.axes[axis].outputs) {
      steps[axis] = 0;
      backward[axis] = !backward[axis];
      if (++axis == sweep.axes.size()) return true;
    }
    step(sweep.axes[axis], !backward[axis]);
    if (poller.stops_after(8 + std::ssize(line.chords))) return false;
  }
}

}  // namespace

bool sweep_block(const OrdinalSweep& sweep, const TileSlice& slice) {
  return for_key_type(size_of(sweep.desc.dtype),
                      [&]<class Key>(Key) HWY_ATTR { return sweep_keys<Key>(sweep, slice); });
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(sweep_block);

bool sweep_ordinals(const OrdinalSweep& sweep, const TileSlice& slice) {
  return HWY_DYNAMIC_DISPATCH(sweep_block)(sweep, slice);
}

}  // namespace poolkit::cpu
#endif
