// Interleaves planes, or deinterleaves them, by transposing squares of 16-byte blocks in registers.
//
// Each plane gives or takes one vector at a time. The packed side moves block by block, so no byte
// crosses from one block of a vector to another, which is slow on x86.

#if defined(POOLKIT_CPU_PERMUTE_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLKIT_CPU_PERMUTE_TRANSPOSE_INL_H
#undef POOLKIT_CPU_PERMUTE_TRANSPOSE_INL_H
#else
#define POOLKIT_CPU_PERMUTE_TRANSPOSE_INL_H
#endif

#include <algorithm>
#include <array>
#include <bit>

#include "cpu/base/words.h"
#include "cpu/permute/simd/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128

/// Moves `kBytes`, which is 8, 16 or 32, of each of `kPlanes` planes, with elements of `kSize`.
///
/// The planes are padded to a power of two, `kSide`, and each block is seen as `kSide` units. After
/// the transpose a block holds one unit of every plane, and a byte shuffle turns that into whole
/// groups. The padding leaves `kSpare` bytes at the block's end, which the next block overwrites.
template <int kBytes, int kSize, int kPlanes, bool kInterleaves>
class Square {
 public:
  /// `group_stride` is the distance between groups on the packed side.
  static HWY_INLINE void interleave(const std::byte* from, const int64_t* planes, std::byte* to,
                                    int64_t group_stride) {
    Vector v[kSide];
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) v[i] = load_row(from + planes[std::min(i, kPlanes - 1)]);
    transpose(v);
    reorder(v);
#pragma GCC unroll 32
    for (int i = 0; i < kBlocks; ++i) {
      std::byte* at = to + i * kGroupsPerBlock * group_stride;
      const auto block = block_of(v[i % kSide], i / kSide);
      if (kSpare == 0 || i + 1 < kBlocks) {
        store_raw(Block(), block, at);
      } else {
        store_raw(HalfBlock(), hn::LowerHalf(HalfBlock(), block), at);
        store_raw(HalfBlock(), hn::UpperHalf(HalfBlock(), block), at + kSimdBlock / 2 - kSpare);
      }
    }
  }

  /// Leaves out the first `skipped` planes.
  static HWY_INLINE void deinterleave(const std::byte* from, int64_t group_stride, std::byte* to,
                                      const int64_t* planes, int skipped) {
    const auto load_block = [=](int i) HWY_ATTR {
      const int back = i + 1 < kBlocks ? 0 : kSpare;
      return load_raw(Block(), from + i * kGroupsPerBlock * group_stride - back);
    };
    Vector v[kSide];
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) {
      if constexpr (kBytes > kSimdBlock) {
        v[i] = hn::Combine(D(), load_block(i + kSide), load_block(i));
      } else {
        v[i] = load_block(i % kBlocks);
      }
    }
    reorder(v);
    transpose(v);
#pragma GCC unroll 16
    for (int i = 0; i < kPlanes; ++i) {
      if (i >= skipped) store_row(v[i], to + planes[i]);
    }
  }

 private:
  using D = Bytes<std::max(kBytes, kSimdBlock)>;
  using Vector = hn::Vec<D>;
  using Block = Bytes<kSimdBlock>;
  using HalfBlock = hn::Half<Block>;

  static constexpr int kSide = static_cast<int>(std::bit_ceil(unsigned{kPlanes}));
  static constexpr int kUnit = kSimdBlock / kSide;
  static constexpr int64_t kGroupsPerBlock = kUnit / kSize;
  static constexpr int kBlocks = kBytes / kUnit;
  static constexpr int kSpare = kSimdBlock - kPlanes * kUnit;

  // Nothing follows the last block, so it must not touch its spare bytes. It is loaded that much
  // earlier, or stored as two halves that overlap by that much.
  static constexpr auto shuffle_indices(bool has_last_block) {
    std::array<int, kSimdBlock> order{};
    for (int packed = 0; packed < kPlanes * kUnit; ++packed) {
      const int element = packed / kSize;
      const int planar = element % kPlanes * kUnit + element / kPlanes * kSize + packed % kSize;
      order[kInterleaves ? packed : planar] = kInterleaves ? planar : packed;
    }
    std::array<uint8_t, sizeof(Vector)> indices{};
    for (int i = 0; i < kLanes<D>; ++i) {
      const int at = i % kSimdBlock;
      const int shift = has_last_block && i >= kLanes<D> - kSimdBlock ? kSpare : 0;
      indices[i] = static_cast<uint8_t>(kInterleaves ? order[at < kSimdBlock / 2 ? at : at - shift]
                                                     : order[at] + shift);
    }
    return indices;
  }

  static HWY_INLINE void reorder(Vector (&v)[kSide]) {
    static constexpr std::array kIndices{shuffle_indices(false), shuffle_indices(true)};
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) {
      const bool is_last = i + 1 == kSide;
      if (kGroupsPerBlock > 1 || (is_last && kSpare > 0))
        v[i] = hn::TableLookupBytes(v[i], hn::LoadU(D(), kIndices[is_last].data()));
    }
  }

  template <int kZipped = 1>
  static HWY_INLINE void transpose([[maybe_unused]] Vector (&v)[kSide]) {
    if constexpr (kZipped < kSide) {
      const hn::Repartition<hwy::UnsignedFromSize<kUnit>, D> units;
      Vector zipped[kSide];
#pragma GCC unroll 8
      for (int i = 0; i < kSide; i += 2) {
        const auto first = hn::BitCast(units, v[i / 2]);
        const auto second = hn::BitCast(units, v[(i + kSide) / 2]);
        zipped[i] = hn::BitCast(D(), hn::InterleaveLower(units, first, second));
        zipped[i + 1] = hn::BitCast(D(), hn::InterleaveUpper(units, first, second));
      }
      transpose<2 * kZipped>(zipped);
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) v[i] = zipped[i];
    }
  }

  static HWY_INLINE Vector load_row(const std::byte* from) {
    if constexpr (kBytes < kSimdBlock) {
      using Word = hwy::UnsignedFromSize<kBytes>;
      return hn::BitCast(D(), hn::Set(hn::Repartition<Word, D>(), load_word<Word>(from)));
    } else {
      return load_raw(D(), from);
    }
  }

  static HWY_INLINE void store_row(Vector v, std::byte* to) {
    if constexpr (kBytes < kSimdBlock) {
      const hn::Repartition<hwy::UnsignedFromSize<kBytes>, D> words;
      store_word(hn::GetLane(hn::BitCast(words, v)), to);
    } else {
      store_raw(D(), v, to);
    }
  }

  static HWY_INLINE hn::Vec<Block> block_of(Vector v, [[maybe_unused]] int number) {
    if constexpr (kBytes > kSimdBlock) {
      return number == 0 ? hn::LowerHalf(Block(), v) : hn::UpperHalf(Block(), v);
    } else {
      return v;
    }
  }
};

/// Takes `kBytes` of each plane at a time. `kPlanes` is their number if they are packed without
/// gaps, or 0 for any number that fills a block. The last square along either axis may overlap the
/// one before it.
template <int kBytes, int kSize, int kPlanes, bool kInterleaves>
void transpose_rows(const MoveCall& call) {
  constexpr int kAtOnce = std::min(kSimdBlock / kSize, kPlanes > 0 ? kPlanes : kSimdBlock);
  constexpr int64_t kStep = kBytes / kSize;
  constexpr auto kPlanar = kInterleaves ? &Offsets::source : &Offsets::target;
  constexpr auto kPacked = kInterleaves ? &Offsets::target : &Offsets::source;
  using S = Square<kBytes, kSize, kAtOnce, kInterleaves>;

  const int64_t last_lane = call.nest.lanes().count - kStep;
  const int64_t count = kPlanes > 0 ? kPlanes : std::ssize(call.planes);
  const int64_t group_stride = kPlanes > 0 ? count * kSize : call.nest.lanes().stride.*kPacked;
  const int64_t planar_ahead = call.ahead.*kPlanar;
  const int64_t packed_ahead = call.ahead.*kPacked;
  // A store of bytes could change the call's offsets, for all that the compiler knows.
  std::array<int64_t, std::max(kPlanes, 1)> in_registers;
  std::copy_n(call.planes.data(), kPlanes, in_registers.data());
  const int64_t* planes = kPlanes > 0 ? in_registers.data() : call.planes.data();

  for_each_row(call, [&](const std::byte* source, std::byte* target) HWY_ATTR {
    for (int64_t lane = 0;; lane = std::min(lane + kStep, last_lane)) {
      const std::byte* from = source + lane * (kInterleaves ? kSize : group_stride);
      std::byte* to = target + lane * (kInterleaves ? group_stride : kSize);
      if (packed_ahead != 0) {
        for (int64_t i = 0; i < count; ++i)
          prefetch((kInterleaves ? from : to) + planes[i], planar_ahead);
        // Gaps between the groups are some other call's memory.
        const int64_t bytes = group_stride == count * kSize ? count * kBytes : 0;
        for (int64_t at = 0; at < bytes; at += kCacheLine)
          prefetch(kInterleaves ? to : from, packed_ahead + at);
      }
      const auto move = [&](int64_t first, [[maybe_unused]] int skipped) HWY_ATTR {
        if constexpr (kInterleaves) {
          S::interleave(from, planes + first, to + first * kSize, group_stride);
        } else {
          S::deinterleave(from + first * kSize, group_stride, to, planes + first, skipped);
        }
      };
      if constexpr (kPlanes > 0) {
#pragma GCC unroll 9
        for (int done = 0; done < kPlanes; done += kAtOnce) {
          const int first = std::min(done, kPlanes - kAtOnce);
          move(first, done - first);
        }
      } else {
        for (int64_t done = 0; done < count; done += kAtOnce)
          move(std::min(done, count - kAtOnce), 0);
      }
      if (lane == last_lane) break;
    }
  });
}

template <int kBytes, int kSize, bool kInterleaves, int kPlanes = kMaxUnrolledPlanes>
MoveKernel transposer_of([[maybe_unused]] int64_t planes) {
  if constexpr (kPlanes < 2) {
    return transpose_rows<kBytes, kSize, 0, kInterleaves>;
  } else {
    return planes == kPlanes ? transpose_rows<kBytes, kSize, kPlanes, kInterleaves>
                             : transposer_of<kBytes, kSize, kInterleaves, kPlanes - 1>(planes);
  }
}

template <bool kInterleaves, int kSize = kSimdBlock>
MoveKernel transpose_kernel(const MoveCall& call) {
  if constexpr (kSize > 1) {
    if (call.element_bytes < kSize) return transpose_kernel<kInterleaves, kSize / 2>(call);
  }
  const auto [lanes, stride] = call.nest.lanes();
  const int64_t planes = std::ssize(call.planes);
  const int64_t packed_stride = kInterleaves ? stride.target : stride.source;
  const int64_t unrolled = packed_stride == planes * kSize ? planes : 0;
  // Wider vectors would gain nothing: these keep up with L2, and suit short rows better.
  constexpr int kWidest = kLanes<Bytes<2 * kSimdBlock> >;
  if constexpr (kSize == 1) {
    if (lanes < kSimdBlock) return transpose_rows<kSimdBlock / 2, kSize, 0, kInterleaves>;
  }
  if constexpr (kSize < kSimdBlock) {
    // Rows of two or three elements are too rare to be worth the time to compile.
    constexpr int kUnrolled = kSize < 8 ? kMaxUnrolledPlanes : 0;
    if (lanes * kSize < kWidest)
      return transposer_of<kSimdBlock, kSize, kInterleaves, kUnrolled>(unrolled);
  }
  return transposer_of<kWidest, kSize, kInterleaves>(unrolled);
}

#endif

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
