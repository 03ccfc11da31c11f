// Copies, interleaves and transposes elements as raw bits.

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "cpu/base/prefetch.h"
#include "cpu/permute/simd/move.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/permute/simd/move.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// Calls `move(from, to)` at every point outside the innermost `kSkipped` loops, 0 or 1.
template <int kSkipped, class Move>
HWY_INLINE void for_each_move(const MoveCall& call, const Move& move) {
  const Loop loop = kSkipped == 0 ? call.nest.lanes() : call.nest.rows();
  Cursor outer(call.nest, kSkipped + 1);
  do {
    const std::byte* from = call.source + outer.at().source;
    std::byte* to = call.target + outer.at().target;
    for (int64_t i = 0; i < loop.count; ++i) {
      move(from + i * loop.stride.source, to + i * loop.stride.target);
    }
  } while (outer.next());
}

template <int64_t kBytes>
HWY_INLINE void move_piece(const std::byte* from, std::byte* to) {
  using D = hn::CappedTag<uint8_t, kBytes>;
  if constexpr (kBytes > 16 && kLanes<D> >= 16) {
    for (int64_t i = 0; i < kBytes; i += kLanes<D>) store_raw(D(), load_raw(D(), from + i), to + i);
  } else {
    std::memcpy(to, from, kBytes);
  }
}

// Several groups are moved together, which then share the load of each offset.
template <bool kGathers, class Move>
HWY_INLINE void move_groups(const MoveCall& call, int64_t bytes, PrefetchHandle& prefetcher,
                            const Move& move) {
  const std::span<const int64_t> offsets = kGathers ? call.source_offsets : call.target_offsets;
  const Loop lanes = call.nest.lanes();
  for_each_move<1>(call, [=, &prefetcher](const std::byte* from, std::byte* to) HWY_ATTR {
    int64_t lane = 0;
    const auto move_by = [&](auto together) HWY_ATTR {
      for (; lane + together <= lanes.count; lane += together) {
        prefetcher.advance(2 * together * std::ssize(offsets));
        int64_t dense = 0;
#pragma GCC unroll 1
        for (const int64_t offset : offsets) {
          const std::byte* source = from + lane * lanes.stride.source + (kGathers ? offset : dense);
          std::byte* target = to + lane * lanes.stride.target + (kGathers ? dense : offset);
          for (int i = 0; i < together; ++i)
            move(source + i * lanes.stride.source, target + i * lanes.stride.target);
          dense += bytes;
        }
      }
    };
    if (bytes < 32) move_by(std::integral_constant<int, 4>());
    move_by(std::integral_constant<int, 1>());
  });
}

template <class Move>
HWY_INLINE void move_elements(const MoveCall& call, int64_t bytes, PrefetchHandle& prefetcher,
                              const Move& move) {
  if (!call.source_offsets.empty()) return move_groups<true>(call, bytes, prefetcher, move);
  if (!call.target_offsets.empty()) return move_groups<false>(call, bytes, prefetcher, move);
  for_each_move<0>(call, [=, &prefetcher](const std::byte* from, std::byte* to) HWY_ATTR {
    prefetcher.advance(2);
    move(from, to);
  });
}

// Moves elements of at least `kPiece` bytes in pieces of that size. The last piece may overlap the
// one before it.
template <int64_t kPiece>
HWY_NOINLINE void move_runs_by(const MoveCall& call) {
  const int64_t last = call.element_bytes - kPiece;
  if constexpr (kPiece > 1) {
    if (last < 0) return move_runs_by<kPiece / 2>(call);
  }
  PrefetchHandle prefetcher;
  if (last == 0) {
    return move_elements(call, kPiece, prefetcher,
                         [](const std::byte* from, std::byte* to)
                             HWY_ATTR { move_piece<kPiece>(from, to); });
  }
  move_elements(call, call.element_bytes, prefetcher,
                [&, last](const std::byte* from, std::byte* to) HWY_ATTR {
                  move_piece<kPiece>(from, to);
                  if constexpr (kPiece == 64) {
                    for (int64_t i = kPiece; i < last; i += kPiece) {
                      prefetcher.advance(2);
                      move_piece<kPiece>(from + i, to + i);
                    }
                  }
                  move_piece<kPiece>(from + last, to + last);
                });
}

// Zips `kWays` planar rows into one row of groups, or unzips it.
template <class D, int kWays, bool kZips>
HWY_NOINLINE void zip_rows(const MoveCall& call) {
  using T = hn::TFromD<D>;
  constexpr int64_t kBytes = kLanes<D> * sizeof(T);
  const int64_t last = call.nest.lanes().count * static_cast<int64_t>(sizeof(T)) - kBytes;
  if constexpr (kLanes<D> > 1) {
    using Narrower = std::conditional_t<(kBytes > 16), hn::CappedTag<T, kLanes<D> / 2>, Single<T>>;
    if (last < 0) return zip_rows<Narrower, kWays, kZips>(call);
  }
  std::array<int64_t, kWays> planes{};
  std::copy_n((kZips ? call.source_offsets : call.target_offsets).begin(), kWays, planes.begin());

  PrefetchHandle prefetcher;
  for_each_move<1>(call, [=, &prefetcher](const std::byte* from, std::byte* to) HWY_ATTR {
    const D d;
    for (int64_t at = 0;; at = std::min(at + kBytes, last)) {
      prefetcher.advance(2 * kWays);
      hn::Vec<D> v[kWays];
      if constexpr (kLanes<D> == 1) {
        for (int i = 0; i < kWays; ++i) {
          const int64_t planar = planes[i] + at;
          const int64_t zipped = at * kWays + i * kBytes;
          move_piece<kBytes>(from + (kZips ? planar : zipped), to + (kZips ? zipped : planar));
        }
      } else if constexpr (kZips) {
        T* zipped = reinterpret_cast<T*>(to + at * kWays);
        for (int i = 0; i < kWays; ++i) v[i] = load_raw(d, from + planes[i] + at);
        if constexpr (kWays == 2) hn::StoreInterleaved2(v[0], v[1], d, zipped);
        if constexpr (kWays == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, zipped);
        if constexpr (kWays == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, zipped);
      } else {
        const T* zipped = reinterpret_cast<const T*>(from + at * kWays);
        if constexpr (kWays == 2) hn::LoadInterleaved2(d, zipped, v[0], v[1]);
        if constexpr (kWays == 3) hn::LoadInterleaved3(d, zipped, v[0], v[1], v[2]);
        if constexpr (kWays == 4) hn::LoadInterleaved4(d, zipped, v[0], v[1], v[2], v[3]);
        for (int i = 0; i < kWays; ++i) store_raw(d, v[i], to + planes[i] + at);
      }
      if (at == last) break;
    }
  });
}

template <class T, bool kZips>
struct Zip {
  using D = std::conditional_t<kIsPortable, Single<T>, Full<T>>;

  static void run(const MoveCall& call) {
    const size_t ways = (kZips ? call.source_offsets : call.target_offsets).size();
    if (ways == 2) return zip_rows<D, 2, kZips>(call);
    if (ways == 3) return zip_rows<D, 3, kZips>(call);
    zip_rows<D, 4, kZips>(call);
  }
};

template <class T>
using Interleave = Zip<T, true>;
template <class T>
using Deinterleave = Zip<T, false>;

template <class T>
struct Transpose {
  using D = hn::CappedTag<T, kTransposeBytes / sizeof(T)>;
  static constexpr int64_t kSide = kLanes<D>;

  static HWY_NOINLINE void run(const MoveCall& call) {
    const int64_t* sources = call.source_offsets.data();
    const int64_t* targets = call.target_offsets.data();
    const int64_t last_source = std::ssize(call.source_offsets) - kSide;
    const int64_t last_target = std::ssize(call.target_offsets) - kSide;
    PrefetchHandle prefetcher;
    for_each_move<0>(call, [=, &prefetcher](const std::byte* from, std::byte* to) HWY_ATTR {
      for (int64_t t = 0;; t = std::min(t + kSide, last_target)) {
        for (int64_t s = 0;; s = std::min(s + kSide, last_source)) {
          prefetcher.advance(2 * kSide);
          hn::Vec<D> rows[kSide];
          for (int64_t i = 0; i < kSide; ++i) {
            rows[i] = load_raw(D(), from + sources[s + i] + t * sizeof(T));
          }
          transpose_square(D(), rows);
          for (int64_t i = 0; i < kSide; ++i) {
            store_raw(D(), rows[i], to + targets[t + i] + s * sizeof(T));
          }
          if (s == last_source) break;
        }
        if (t == last_target) break;
      }
    });
  }
};

template <template <class> class Kernel>
HWY_INLINE void for_width(const MoveCall& call) {
  switch (call.element_bytes) {
    case 1: return Kernel<uint8_t>::run(call);
    case 2: return Kernel<uint16_t>::run(call);
    case 4: return Kernel<uint32_t>::run(call);
    default: return Kernel<uint64_t>::run(call);
  }
}

}  // namespace

void run_runs(const MoveCall& call) { move_runs_by<64>(call); }
void run_interleave(const MoveCall& call) { for_width<Interleave>(call); }
void run_deinterleave(const MoveCall& call) { for_width<Deinterleave>(call); }
void run_transpose(const MoveCall& call) { for_width<Transpose>(call); }

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(run_runs);
HWY_EXPORT(run_interleave);
HWY_EXPORT(run_deinterleave);
HWY_EXPORT(run_transpose);

void move_runs(const MoveCall& call) { HWY_DYNAMIC_DISPATCH(run_runs)(call); }
void interleave(const MoveCall& call) { HWY_DYNAMIC_DISPATCH(run_interleave)(call); }
void deinterleave(const MoveCall& call) { HWY_DYNAMIC_DISPATCH(run_deinterleave)(call); }
void transpose(const MoveCall& call) { HWY_DYNAMIC_DISPATCH(run_transpose)(call); }

}  // namespace poolkit::cpu
#endif
