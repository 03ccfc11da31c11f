// Selection networks for a group of overlapping windows, which share all the work that they can.
//
// The group is halved again and again. At each step, the inputs that belong to the same windows of
// what is left form one sorted list, so a step only merges lists. Each list is cut down to the
// values that can still have a wanted rank. This is the hierarchical tiling of Sugy (arXiv
// 2507.19926), after Adams (2021), freed from any shape of window.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cpu/base/words.h"
#include "cpu/window/filter/selection.h"

namespace poolkit::cpu {

inline constexpr int kMaxGroupWindows = 128;
/// Bit i stands for window i of a group.
using WindowSet = Word16;

struct NetworkInput {
  /// Those that hold it.
  WindowSet windows;
  uint32_t address;
};

/// Reads the values at `a` and `b`, and then writes their minimum and their maximum.
struct CompareExchange {
  /// In place of the address of a result that nothing reads.
  static constexpr uint32_t kUnused = UINT32_MAX;

  uint32_t a;
  uint32_t b;
  uint32_t min;
  uint32_t max;
};

struct Network {
  std::vector<CompareExchange> comparators;
  /// For each window, the number of comparators after which its results must be read.
  std::vector<uint32_t> ends;
  /// For each window, the addresses of the wanted ranks in ascending order.
  std::vector<uint32_t> results;
  /// The inputs are never written. Other values lie in slots, whose addresses rise from 0 to this.
  uint32_t slots_end = 0;
};

/// The network that finds all ranks from `wanted.low` to `wanted.high` in each of `windows`, a
/// power of two. The group is first split by the highest bit of the windows' numbers. Every window
/// holds equally many inputs, and neighbours in space should be neighbours in `inputs`.
Network build_network(std::span<const NetworkInput> inputs, int windows, const Ranks& wanted,
                      uint32_t slot_bytes);

}  // namespace poolkit::cpu
