// What the kernels that move bits share: the widest word that a copy allows, and a thread's points.
#pragma once

#include <bit>
#include <cstdint>

#include "core/strided_data.h"
#include "cuda/launch.cuh"
#include "cuda/nest.cuh"
#include "cuda/numbers.cuh"

namespace poolkit::cuda {

inline uint64_t address_bits(const void* address) { return reinterpret_cast<uintptr_t>(address); }

/// The largest power of two, up to `kPackBytes`, that divides all the numbers joined in `bits`.
inline int widest_word(uint64_t bits) { return 1 << std::countr_zero(bits | kPackBytes); }

/// The widest part of an element that `read_bits` and `write_bits` can move between two tensors.
inline int bits_word(const StridedData& a, const StridedData& b) {
  return widest_word(address_bits(a.data) | address_bits(b.data) | size_of(a.dtype) |
                     sizeof(uint64_t));
}

template <int kTensors>
struct WordLoops {
  /// Merged, and in the target's memory order. The source's and the target's steps are in words.
  Loops<kTensors> loops;
  int word_bytes;
};

/// A copy of elements as one of words, which may be parts of an element or span several. Tensor 0
/// is the source and tensor 1 the target, both with steps in bytes. A word also divides the numbers
/// joined in `bits`, which must include both addresses.
template <int kTensors>
WordLoops<kTensors> in_words(Loops<kTensors> loops, int64_t element_bytes, uint64_t bits) {
  const Loop<kTensors> bytes{element_bytes, {1, 1}};
  loops.push_back(bytes);
  loops = in_order_of(1, loops);
  if (loops.empty() || loops.back().step != bytes.step) return {loops, 1};

  const int outer = loops.size() - 1;
  bits |= loops.back().count;
  for (int i = 0; i < outer; ++i) bits |= loops[i].step[0] | loops[i].step[1];
  const int word_bytes = widest_word(bits);
  loops.back().count /= word_bytes;
  for (int i = 0; i < outer; ++i) {
    for (const int tensor : {0, 1}) loops[i].step[tensor] /= word_bytes;
  }
  return {merged(loops), word_bytes};
}

/// Calls `visit(Tag<Word<bytes>>())`.
template <class Visit>
Status for_word_type(int bytes, const Visit& visit) {
  switch (bytes) {
    case 1: return visit(Tag<Word<1>>());
    case 2: return visit(Tag<Word<2>>());
    case 4: return visit(Tag<Word<4>>());
    case 8: return visit(Tag<Word<8>>());
    default: return visit(Tag<Word<16>>());
  }
}

/// Whether an index is in [0, extent).
__device__ inline bool is_within(int64_t index, int64_t extent) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(extent);
}

// For a kernel with `points`, of which each thread does `kPerThread`. That is a power of two, as
// `kThreads` is, so the numbers of a last block fit any type that `points` does.

/// The thread's point in one round, which is beyond the last for some threads of the last block.
template <class Kernel>
__device__ auto point_in_round(const Kernel& kernel, int64_t block, int round) {
  const auto first = static_cast<decltype(kernel.points)>(block) * Kernel::kPerThread;
  return (first + round) * Kernel::kThreads + thread_index();
}

/// Where the kernel's `nest` has the thread's points. The last point stands in for any beyond it.
/// Loads then need no branch, so that those of all rounds are in flight together.
template <class Kernel>
__device__ auto offsets_of_points(const Kernel& kernel, int64_t block) {
  std::array<decltype(kernel.points), Kernel::kPerThread> points;
  POOLKIT_UNROLL
  for (int i = 0; i < Kernel::kPerThread; ++i) {
    points[i] = std::min(point_in_round(kernel, block, i), kernel.points - 1);
  }
  // nvcc unrolls the nest's loop, against its pragma, if the array has one point.
  if constexpr (Kernel::kPerThread == 1) {
    return decltype(kernel.nest.at(points)){kernel.nest.at(points[0])};
  } else {
    return kernel.nest.at(points);
  }
}

template <class Kernel>
__device__ bool has_point(const Kernel& kernel, int64_t block, int round) {
  return point_in_round(kernel, block, round) < kernel.points;
}

template <class Kernel>
Status launch_points(const Context& context, const Kernel& kernel, size_t shared_bytes = 0) {
  return launch(context, kernel,
                ceil_divide<int64_t>(kernel.points, Kernel::kThreads * Kernel::kPerThread),
                shared_bytes);
}

}  // namespace poolkit::cuda
