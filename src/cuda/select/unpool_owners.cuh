// Tables of the point that owns each element of a plane, which is the last to name it. A table
// starts as zeros. What it answers after the claims does not depend on their order.
#pragma once

#include <algorithm>

#include "cuda/device/numbers.cuh"

namespace poolkit::cuda {

/// A slot for each element. Planes may be interleaved, as they are in the unpooled tensor.
struct DenseOwners {
  using Index = int32_t;
  /// The owner, plus one.
  using Slot = int32_t;
  static constexpr bool kInterleaves = true;

  static int64_t plane_slots(int64_t /*points*/, int64_t elements) { return elements; }

  __device__ void claim(Index plane, Index element, Index point) const {
    atomicMax(slots + (plane + element * stride), point + 1);
  }

  /// -1 for none.
  __device__ Index owner(Index plane, Index element) const {
    return load_input<Slot>(slots + (plane + element * stride)) - 1;
  }

  Slot* slots;
  Index count;
  Index stride;
};

/// Slots for only the elements that are named, by open addressing. A plane's are never all taken,
/// so every search ends.
struct HashedOwners {
  using Index = int64_t;
  /// Both plus one, in the type that CUDA's atomics take.
  struct Slot {
    unsigned long long element;
    unsigned long long owner;
  };
  static constexpr bool kInterleaves = false;

  static int64_t plane_slots(int64_t points, int64_t elements) {
    return 2 * std::min(points, elements) + 1;
  }

  __device__ void claim(Index plane, Index element, Index point) const {
    const unsigned long long key = element + 1;
    for (Index i = home(key);; i = next(i)) {
      Slot& slot = slots[plane + i * stride];
      const unsigned long long found = atomicCAS(&slot.element, 0ULL, key);
      if (found != 0 && found != key) continue;
      atomicMax(&slot.owner, static_cast<unsigned long long>(point) + 1);
      return;
    }
  }

  __device__ Index owner(Index plane, Index element) const {
    const unsigned long long key = element + 1;
    for (Index i = home(key);; i = next(i)) {
      const auto slot = load_input<Slot>(slots + (plane + i * stride));
      if (slot.element == 0 || slot.element == key) return static_cast<Index>(slot.owner) - 1;
    }
  }

  // Multiplying alone would send the keys of some strides to a few neighbouring slots.
  __device__ Index home(unsigned long long key) const {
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
