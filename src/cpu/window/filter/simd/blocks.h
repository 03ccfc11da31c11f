// The micro-kernels for medians, ranks and modes of windows that share no work.
#pragma once

#include <cstdint>
#include <span>

#include "cpu/base/nest.h"
#include "cpu/window/filter/selection.h"

namespace poolkit::cpu {

/// The most taps that a sorting network takes.
inline constexpr int kMaxSortedTaps = 64;

struct Comparator {
  uint8_t low;
  uint8_t high;
};

/// Calls `visit(comparator)` for each of Batcher's merge exchange, which sorts any number of keys.
template <class Visit>
constexpr void for_each_comparator(int keys, const Visit& visit) {
  for (int merged = 1; merged < keys; merged *= 2) {
    for (int distance = merged; distance >= 1; distance /= 2) {
      for (int first = distance % merged; first + distance < keys; first += 2 * distance) {
        for (int i = first; i < first + distance && i + distance < keys; ++i) {
          if (i / (2 * merged) != (i + distance) / (2 * merged)) continue;
          visit(Comparator{static_cast<uint8_t>(i), static_cast<uint8_t>(i + distance)});
        }
      }
    }
  }
}

struct BlockCall {
  const FilterProblem& problem;
  const KeyTile& tile;
  /// A window is the runs of so many keys from these offsets.
  std::span<const int64_t> offsets;
  int64_t run = 1;
};

/// A tile's outputs, with their offsets in its keys, results and counts.
inline Nest output_nest(const FilterProblem& problem, const KeyTile& tile) {
  const Index dense = dense_strides(problem.rank(), tile.outputs);
  Nest nest;
  for (int i = 0; i < problem.rank(); ++i) {
    nest.add(tile.outputs[i],
             {problem.axes[i].stride * tile.key_stride[i], tile.result_stride[i], dense[i]});
  }
  return nest;
}

/// Sorts a vector of windows at a time, one in each lane. Its runs are single keys.
void sort_across_lanes(const BlockCall& call, std::span<const Comparator> network);

/// Copies one window at a time into `keys`, and searches it with vectors. `keys` has room for two
/// cache lines more, and for a mode `numbers` has room for a window's `KeyNumbers`.
void search_each_window(const BlockCall& call, std::byte* keys, std::byte* numbers);

}  // namespace poolkit::cpu
