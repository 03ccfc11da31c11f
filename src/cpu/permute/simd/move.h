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

/// At each point of the nest, moves one element of any size, or a group of them if there are
/// offsets of one kind.
void move_runs(const MoveCall& call);
/// At each point, moves a group of 2 to 4 `source_offsets`. The lanes are dense on both sides. Here
/// and below, an element has 1, 2, 4 or 8 bytes.
void interleave(const MoveCall& call);
/// The inverse of `interleave`, with `target_offsets`.
void deinterleave(const MoveCall& call);
/// At each point, transposes a matrix that has both kinds of offsets. Each side is at least
/// `kTransposeBytes` long.
void transpose(const MoveCall& call);

inline constexpr int kTransposeBytes = 16;

}  // namespace poolkit::cpu
