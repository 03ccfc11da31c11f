// Copies runs of bytes, and dispatches the permute micro-kernels.

#include <cstring>

#include "cpu/permute/simd/move.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/permute/simd/move.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/permute/simd/loops-inl.h"
#include "cpu/permute/simd/shuffle-inl.h"
#include "cpu/permute/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kMaxPiece = 64;

template <int64_t kBytes>
HWY_INLINE void move_piece(const std::byte* from, std::byte* to) {
  using D = Bytes<kBytes>;
  if constexpr (kBytes > 16 && kLanes<D> >= 16) {
    for (int64_t i = 0; i < kBytes; i += kLanes<D>) store_raw(D(), load_raw(D(), from + i), to + i);
  } else {
    std::memcpy(to, from, kBytes);
  }
}

// Moves elements of `kPiece` bytes, or longer ones in pieces of that size. The last piece may
// overlap the one before it.
template <int64_t kPiece, bool kIsLonger>
void copy_rows(const MoveCall& call) {
  const int64_t bytes = call.element_bytes;
  const int64_t last = bytes - kPiece;
  const Loop lanes = call.nest.lanes();
  const Offsets ahead = call.ahead;
  const bool prefetches = kPiece >= 16 && ahead.target != 0;
  // One move of twice the size will do if the next element overwrites what it spills.
  const bool spills =
      kIsLonger && kPiece <= 16 && lanes.stride.target == bytes && lanes.stride.source >= bytes;
  const int64_t spilling = spills ? lanes.count - 1 : 0;

  for_each_row(call, [=](const std::byte* source, std::byte* target) HWY_ATTR {
    int64_t lane = 0;
#pragma GCC unroll 2
    for (; lane < spilling; ++lane) {
      const std::byte* from = source + lane * lanes.stride.source;
      if (prefetches) prefetch(from, target + lane * bytes, ahead);
      move_piece<2 * kPiece>(from, target + lane * bytes);
    }
    for (; lane < lanes.count; ++lane) {
      const std::byte* from = source + lane * lanes.stride.source;
      std::byte* to = target + lane * lanes.stride.target;
      if (prefetches) prefetch(from, to, ahead);
      move_piece<kPiece>(from, to);
      if constexpr (kIsLonger && kPiece == kMaxPiece) {

#pragma GCC unroll 2
        for (int64_t at = kPiece; at < last; at += kPiece) {
          if (prefetches) prefetch(from + at, to + at, ahead);
          move_piece<kPiece>(from + at, to + at);
        }
        if (prefetches) prefetch(from + last, to + last, ahead);
      }
      if constexpr (kIsLonger) move_piece<kPiece>(from + last, to + last);
    }
  });
}

template <int64_t kPiece = kMaxPiece>
MoveKernel copy_kernel([[maybe_unused]] int64_t bytes) {
  if constexpr (kPiece > 1) {
    if (bytes < kPiece) return copy_kernel<kPiece / 2>(bytes);
    if (bytes > kPiece) return copy_rows<kPiece, true>;
  }
  return copy_rows<kPiece, false>;
}

template <bool kInterleaves>
void move_planes(const MoveCall& call) {
  const int64_t size = call.element_bytes;
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  const auto [lanes, stride] = call.nest.lanes();
  const int64_t planar_stride = kInterleaves ? stride.source : stride.target;
  const int64_t packed_stride = kInterleaves ? stride.target : stride.source;
  // The last tile along the lanes may be too thin, or so thin that its nest has no such loop.
  if (planar_stride == size &&
      transposes_in_registers(size, std::ssize(call.planes), lanes, packed_stride))
    return transpose_kernel<kInterleaves>(call)(call);
#endif
  int64_t packed = 0;
  for (const int64_t plane : call.planes) {
    copy_kernel(size)({call.source + (kInterleaves ? plane : packed),
                       call.target + (kInterleaves ? packed : plane), call.nest, size});
    packed += size;
  }
}

}  // namespace

void run_runs(const MoveCall& call) { copy_kernel(call.element_bytes)(call); }
void run_interleave(const MoveCall& call) { move_planes<true>(call); }
void run_deinterleave(const MoveCall& call) { move_planes<false>(call); }
void run_shuffle(const MoveCall& call) { shuffle_points(call); }

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(run_runs);
HWY_EXPORT(run_interleave);
HWY_EXPORT(run_deinterleave);
HWY_EXPORT(run_shuffle);

void move_runs(const MoveCall& call) { HWY_DYNAMIC_DISPATCH(run_runs)(call); }
void interleave(const MoveCall& call) { HWY_DYNAMIC_DISPATCH(run_interleave)(call); }
void deinterleave(const MoveCall& call) { HWY_DYNAMIC_DISPATCH(run_deinterleave)(call); }
void shuffle_bytes(const MoveCall& call) { HWY_DYNAMIC_DISPATCH(run_shuffle)(call); }

}  // namespace poolkit::cpu
#endif
