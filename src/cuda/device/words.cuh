// For kernels that only copy bits: finds the widest word that a copy's addresses and strides allow.
#pragma once

#include <bit>
#include <cstdint>

#include "core/shape.h"
#include "cuda/device/loop_nest.cuh"
#include "cuda/device/numbers.cuh"
#include "poolkit/status.h"

namespace poolkit::cuda {

inline uint64_t address_bits(const void* address) { return reinterpret_cast<uintptr_t>(address); }

/// The largest power of two, up to `kPackBytes`, that divides all the numbers ORed into `bits`.
inline int widest_word(uint64_t bits) { return 1 << std::countr_zero(bits | kPackBytes); }

/// The widest part of an element that `read_bits` and `write_bits` can move between two tensors.
inline int common_word_bytes(const StridedData& a, const StridedData& b) {
  return widest_word(address_bits(a.data) | address_bits(b.data) | size_of(a.dtype) |
                     sizeof(uint64_t));
}

template <int kTensors>
struct WordLoops {
  /// Merged, and in the target's memory order. The source's and the target's strides are in words.
  Loops<kTensors> loops;
  int word_bytes;
};

/// Restates a copy of elements as a copy of words, which may be part of an element or span several.
/// Tensor 0 is the source and tensor 1 the target, both with strides in bytes. The word size also
/// divides the numbers ORed into `bits`, which must include both addresses.
template <int kTensors>
WordLoops<kTensors> in_words(Loops<kTensors> loops, int64_t element_bytes, uint64_t bits) {
  const Loop<kTensors> bytes{element_bytes, {1, 1}};
  loops.push_back(bytes);
  loops = in_order_of(1, loops);
  if (loops.empty() || loops.back().stride != bytes.stride) return {loops, 1};

  const int outer = loops.size() - 1;
  bits |= loops.back().count;
  for (int i = 0; i < outer; ++i) bits |= loops[i].stride[0] | loops[i].stride[1];
  const int word_bytes = widest_word(bits);
  loops.back().count /= word_bytes;
  for (int i = 0; i < outer; ++i) {
    for (const int tensor : {0, 1}) loops[i].stride[tensor] /= word_bytes;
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

}  // namespace poolkit::cuda
