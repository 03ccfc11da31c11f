// The permute engine's micro-kernels. They keep the contract in nest.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/base/nest.h"

namespace poolkit::cpu {

/// Moves bits untouched. Strides and offsets are in bytes, and nothing needs alignment.
struct MoveCall {
  const std::byte* source;
  std::byte* target;
  const Nest& nest;
  int64_t element_bytes;
  /// Offsets of the elements that lie side by side in the target.
  std::span<const int64_t> source_offsets{};
  /// Offsets of the elements that lie side by side in the source.
  std::span<const int64_t> target_offsets{};
};

/// For each point of the nest, one element of any size, or a group of them if there are offsets of
/// one kind.
void move_runs(const MoveCall& call);
/// A group of 2 to 4 `source_offsets` for each point, where the lanes are dense on both sides.
/// Elements of 1, 2, 4 or 8 bytes, here and below.
void interleave(const MoveCall& call);
/// Its inverse, with `target_offsets`.
void deinterleave(const MoveCall& call);
/// For each point, a matrix with both kinds of offsets, each at least `kTransposeBytes` long.
void transpose(const MoveCall& call);

inline constexpr int kTransposeBytes = 16;

}  // namespace poolkit::cpu
