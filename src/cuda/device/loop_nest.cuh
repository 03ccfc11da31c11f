// Loop nests over several strided tensors at once. The host builds and merges the loops, and a
// kernel turns a linear index into an offset in each tensor. A point is one iteration of the nest.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/small_vector.h"
#include "cuda/device/divider.cuh"
#include "cuda/device/intrinsics.cuh"
#include "poolkit/tensor.h"

namespace poolkit::cuda {

/// One loop for each axis of a tensor, and one for the words of an element.
inline constexpr int kMaxLoops = kMaxRank + 1;

template <int kTensors>
struct Loop {
  int64_t count;
  std::array<int64_t, kTensors> stride;
};

/// Ordered from the outermost loop to the innermost.
template <int kTensors>
using Loops = SmallVector<Loop<kTensors>, kMaxLoops>;

template <int kTensors>
int64_t point_count(const Loops<kTensors>& loops) {
  int64_t count = 1;
  for (const Loop<kTensors>& loop : loops) count *= loop.count;
  return count;
}

/// An upper bound on the number of points and on the magnitude of every offset.
template <int kTensors>
int64_t largest_index(const Loops<kTensors>& loops) {
  int64_t largest = point_count(loops);
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    int64_t max_offset = 0;
    for (const Loop<kTensors>& loop : loops)
      max_offset += (loop.count - 1) * std::abs(loop.stride[tensor]);
    largest = std::max(largest, max_offset);
  }
  return largest;
}

/// Drops loops of one iteration and merges neighbouring loops that are contiguous in every tensor.
/// The points and their order stay the same.
template <int kTensors>
Loops<kTensors> merged(const Loops<kTensors>& loops) {
  Loops<kTensors> result;
  for (const Loop<kTensors>& loop : loops) {
    if (loop.count == 1) continue;
    bool joins = !result.empty();
    for (int tensor = 0; joins && tensor < kTensors; ++tensor) {
      joins = result.back().stride[tensor] == Wide{loop.stride[tensor]} * loop.count;
    }
    if (joins) {
      result.back() = {result.back().count * loop.count, loop.stride};
    } else {
      result.push_back(loop);
    }
  }
  return result;
}

/// Sorts the loops into the memory order of one tensor, and merges them.
template <int kTensors>
Loops<kTensors> in_order_of(int tensor, Loops<kTensors> loops) {
  loops.sort([tensor](const Loop<kTensors>& a, const Loop<kTensors>& b) {
    return std::abs(a.stride[tensor]) > std::abs(b.stride[tensor]);
  });
  return merged(loops);
}

/// Loops as a kernel's argument. `Index` must hold their `largest_index`.
template <class Index, int kTensors>
class LoopNest {
 public:
  using Offsets = std::array<Index, kTensors>;

  LoopNest() = default;
  explicit LoopNest(const Loops<kTensors>& loops) : depth_(std::max(loops.size(), 1)) {
    for (int i = 0; i < loops.size(); ++i) {
      counts_[i] = Divider<Index>(std::max<int64_t>(loops[i].count, 1));
      for (int tensor = 0; tensor < kTensors; ++tensor) {
        strides_[i][tensor] = static_cast<Index>(loops[i].stride[tensor]);
      }
    }
  }

  /// The offset in each tensor of the point with this row-major index, which must be in range.
  __device__ Offsets at(Index number) const {
    Offsets offsets{};
    // Few nests are deep, and unrolling this triples the size of a small kernel.
    POOLKIT_NO_UNROLL
    for (int i = depth_ - 1; i > 0; --i) add(offsets, i, counts_[i].take_remainder(number));
    add(offsets, 0, number);
    return offsets;
  }

  /// The same for several points, which share the cost of the loop.
  template <size_t kPoints>
  __device__ std::array<Offsets, kPoints> at(std::array<Index, kPoints> numbers) const {
    std::array<Offsets, kPoints> offsets{};
    POOLKIT_NO_UNROLL
    for (int i = depth_ - 1; i > 0; --i) {
      POOLKIT_UNROLL
      for (size_t j = 0; j < kPoints; ++j)
        add(offsets[j], i, counts_[i].take_remainder(numbers[j]));
    }
    POOLKIT_UNROLL
    for (size_t j = 0; j < kPoints; ++j) add(offsets[j], 0, numbers[j]);
    return offsets;
  }

 private:
  __device__ void add(Offsets& offsets, int loop, Index digit) const {
    for (int tensor = 0; tensor < kTensors; ++tensor)
      offsets[tensor] += digit * strides_[loop][tensor];
  }

  int depth_ = 1;
  std::array<Divider<Index>, kMaxLoops> counts_{};
  std::array<Offsets, kMaxLoops> strides_{};
};

}  // namespace poolkit::cuda
