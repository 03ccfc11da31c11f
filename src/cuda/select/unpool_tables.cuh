// Tables of each element's last writer, which is the last point of the plane whose index names that
// element. A table starts as zeros, and its lookups do not depend on the order of the insertions.
#pragma once

#include <algorithm>

#include "cuda/device/numbers.cuh"

namespace poolkit::cuda {

/// A slot for each element. Planes may be interleaved, as they are in the unpooled tensor.
struct DenseTable {
  using Index = int32_t;
  /// The last writer plus one, so that 0 means none.
  using Slot = int32_t;
  static constexpr bool kInterleaves = true;

  static int64_t plane_slots(int64_t /*points*/, int64_t elements) { return elements; }

  __device__ void insert(Index plane, Index element, Index point) const {
    atomicMax(slots + (plane + element * stride), point + 1);
  }

  /// Returns -1 if no point names the element.
  __device__ Index last_writer(Index plane, Index element) const {
    return load_input<Slot>(slots + (plane + element * stride)) - 1;
  }

  Slot* slots;
  Index count;
  Index stride;
};

/// An open-addressing hash table of only the elements that are named. A plane's slots are never all
/// taken, so every probe sequence ends.
struct HashTable {
  using Index = int64_t;
  /// Both are stored plus one, in the type that CUDA's atomics take.
  struct Slot {
    unsigned long long element;
    unsigned long long last_writer;
  };
  static constexpr bool kInterleaves = false;

  static int64_t plane_slots(int64_t points, int64_t elements) {
    return 2 * std::min(points, elements) + 1;
  }

  __device__ void insert(Index plane, Index element, Index point) const {
    const unsigned long long key = element + 1;
    for (Index i = first_slot(key);; i = next(i)) {
      Slot& slot = slots[plane + i * stride];
      const unsigned long long found = atomicCAS(&slot.element, 0ULL, key);
      if (found != 0 && found != key) continue;
      atomicMax(&slot.last_writer, static_cast<unsigned long long>(point) + 1);
      return;
    }
  }

  __device__ Index last_writer(Index plane, Index element) const {
    const unsigned long long key = element + 1;
    for (Index i = first_slot(key);; i = next(i)) {
      const auto slot = load_input<Slot>(slots + (plane + i * stride));
      if (slot.element == 0 || slot.element == key) return static_cast<Index>(slot.last_writer) - 1;
    }
  }

  // Multiplying alone would send the keys of some strides to a few neighbouring slots.
  __device__ Index first_slot(unsigned long long key) const {
    constexpr unsigned long long kGoldenRatio = 0x9E3779B97F4A7C15;
    key *= kGoldenRatio;
    return static_cast<Index>(__umul64hi((key ^ key >> 32) * kGoldenRatio, count));
  }

  __device__ Index next(Index i) const { return i + 1 == count ? 0 : i + 1; }

  Slot* slots;
  Index count;
  Index stride;
};

}  // namespace poolkit::cuda
