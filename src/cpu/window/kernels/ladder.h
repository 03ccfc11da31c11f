// A wide window climbs a ladder: level 1 holds the reductions of every `radix` adjacent taps,
// level 2 those of every `radix` of these, and so on. The window is then a few rungs. Nothing is
// subtracted, so a NaN or a huge value touches only the windows that hold it.
#pragma once

#include <cstdint>

#include "cpu/window/simd/micro.h"

namespace poolkit::cpu {

/// The widest window that is sure to get a ladder.
inline constexpr int64_t kWidestLadder = int64_t{1} << 38;

struct Ladder {
  /// The cheapest for a window; it serves narrower ones too. `thinning` is how many elements a
  /// level computes for each output.
  static Ladder choose(Reducer reducer, int64_t window, int64_t thinning);

  /// The taps that one element of the highest level covers.
  int64_t top_width() const {
    int64_t width = 1;
    for (int level = 0; level < levels; ++level) width *= radix;
    return width;
  }

  /// Calls `visit(level, first_tap)` for the rungs that make up a window, from left to right. An
  /// extreme may count a tap twice, so its last rung overlaps; a sum goes down the levels instead.
  template <class Visit>
  void for_each_rung(Reducer reducer, int64_t window, const Visit& visit) const {
    int64_t width = top_width();
    int64_t tap = 0;
    for (int level = levels; tap < window; --level, width /= radix) {
      for (; tap + width <= window; tap += width) visit(level, tap);
      if (reducer != Reducer::sum && tap < window) return visit(level, window - width);
    }
  }

  /// Instead of any levels, the axis is done by `scan`.
  bool scans = false;
  int levels = 0;
  int64_t radix = 1;
  /// The taps of the final pass, for the window that it was chosen for.
  int64_t rungs = 0;
};

}  // namespace poolkit::cpu
