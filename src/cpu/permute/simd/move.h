// The permute engine's micro-kernels. They move bits untouched, and keep the contract in nest.h.
// Strides and offsets are in bytes, and nothing needs alignment.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/small_vector.h"
#include "cpu/base/nest.h"

namespace poolkit::cpu {

/// Every SIMD target shuffles bytes within blocks of this size.
inline constexpr int kSimdBlock = 16;

/// Picks the bytes of a dense run of the target from anywhere in the source. The run is written in
/// pieces, and each piece is the OR of a few shuffled blocks.
struct ShuffleTable {
  static constexpr int kPieceBytes = 32;
  static constexpr int kMaxPieces = 6;
  static constexpr int kMaxBytes = kMaxPieces * kPieceBytes;
  static constexpr int kMaxLookups = 128;
  static constexpr uint8_t kZero = 0x80;

  struct Lookup {
    /// For each byte of the piece, its index in the block, or `kZero`.
    std::array<uint8_t, kPieceBytes> indices;
    int64_t source;
  };
  struct Piece {
    int64_t target;
    /// How many lookups it takes. They follow those of the piece before it.
    int64_t lookups;
  };

  SmallVector<Piece, kMaxPieces> pieces;
  SmallVector<Lookup, kMaxLookups> lookups;
};

struct MoveCall {
  const std::byte* source;
  std::byte* target;
  const Nest& nest;
  int64_t element_bytes;
  std::span<const int64_t> planes{};
  const ShuffleTable* table = nullptr;
  /// How far ahead of its loads and stores a kernel prefetches. Zero turns that off.
  Offsets ahead{};
};

/// Moves one element of any size at each point of the nest.
void move_runs(const MoveCall& call);
/// At each point, takes an element from each of the source's `planes`, which are 2 or more offsets,
/// and packs them side by side in the target.
void interleave(const MoveCall& call);
/// The inverse of `interleave`: the source is packed, and the `planes` are the target's.
void deinterleave(const MoveCall& call);
/// Writes the run of `table` at each point.
void shuffle_bytes(const MoveCall& call);

/// Up to this many planes, packed without gaps, have a loop of their own. That covers blocks of 8,
/// and the 3 x 3 positions of a block.
inline constexpr int kMaxUnrolledPlanes = 9;

/// Whether `interleave` and `deinterleave` run on vectors, given `lanes` elements in a row in each
/// plane, and groups that start `packed_stride` apart.
constexpr bool transposes_in_registers(int64_t element_bytes, int64_t planes, int64_t lanes,
                                       int64_t packed_stride) {
  if (kSimdBlock % element_bytes != 0 || lanes < 2) return false;
  // Shorter rows are left to `shuffle_bytes`, except where it would look up each byte alone.
  if (element_bytes == 1 && planes >= kSimdBlock) return lanes >= kSimdBlock / 2;
  const int64_t group_bytes = planes * element_bytes;
  const bool is_unrolled = planes <= kMaxUnrolledPlanes && packed_stride == group_bytes;
  return lanes * element_bytes >= kSimdBlock && (is_unrolled || group_bytes >= kSimdBlock);
}

}  // namespace poolkit::cpu
