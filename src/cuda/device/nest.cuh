// Loop nests over several strided tensors at once: built on the host, and numbered on the device.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/small_vector.h"
#include "cuda/device/divider.cuh"
#include "cuda/device/intrinsics.cuh"
#include "poolkit/tensor.h"

namespace poolkit::cuda {

/// One more than the axes of a tensor, for the parts of an element.
inline constexpr int kMaxLoops = kMaxRank + 1;

template <int kTensors>
struct Loop {
  int64_t count;
  std::array<int64_t, kTensors> stride;
};

/// From the outermost.
template <int kTensors>
using Loops = SmallVector<Loop<kTensors>, kMaxLoops>;

template <int kTensors>
int64_t point_count(const Loops<kTensors>& loops) {
  int64_t count = 1;
  for (const Loop<kTensors>& loop : loops) count *= loop.count;
  return count;
}

/// A bound on the number of points and on the size of every offset.
template <int kTensors>
int64_t largest_index(const Loops<kTensors>& loops) {
  int64_t largest = point_count(loops);
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    int64_t reach = 0;
    for (const Loop<kTensors>& loop : loops)
      reach += (loop.count - 1) * std::abs(loop.stride[tensor]);
    largest = std::max(largest, reach);
  }
  return largest;
}

/// The same points in the same order, without unit loops, and with neighbours that behave as one
/// merged.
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

/// Merged, after sorting them into the memory order of one tensor.
template <int kTensors>
Loops<kTensors> in_order_of(int tensor, Loops<kTensors> loops) {
  loops.sort([tensor](const Loop<kTensors>& a, const Loop<kTensors>& b) {
    return std::abs(a.stride[tensor]) > std::abs(b.stride[tensor]);
  });
  return merged(loops);
}

/// Loops as a kernel's argument. `Index` must hold their `largest_index`.
template <class Index, int kTensors>
class Nest {
 public:
  using Offsets = std::array<Index, kTensors>;

  Nest() = default;
  explicit Nest(const Loops<kTensors>& loops) : depth_(std::max(loops.size(), 1)) {
    for (int i = 0; i < loops.size(); ++i) {
      counts_[i] = Divider<Index>(std::max<int64_t>(loops[i].count, 1));
      for (int tensor = 0; tensor < kTensors; ++tensor) {
        strides_[i][tensor] = static_cast<Index>(loops[i].stride[tensor]);
      }
    }
  }

  /// Where each tensor has the point with this row-major number, which must exist.
  __device__ Offsets at(Index number) const {
    Offsets offsets{};
    // Few nests are deep, and unrolling this triples the size of a small kernel.
    POOLKIT_NO_UNROLL
    for (int i = depth_ - 1; i > 0; --i) add(offsets, i, counts_[i].take_digit(number));
    add(offsets, 0, number);
    return offsets;
  }

  /// For several points, which share the cost of going through the loops.
  template <size_t kPoints>
  __device__ std::array<Offsets, kPoints> at(std::array<Index, kPoints> numbers) const {
    std::array<Offsets, kPoints> offsets{};
    POOLKIT_NO_UNROLL
    for (int i = depth_ - 1; i > 0; --i) {
      POOLKIT_UNROLL
      for (size_t j = 0; j < kPoints; ++j) add(offsets[j], i, counts_[i].take_digit(numbers[j]));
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
