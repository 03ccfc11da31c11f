#include "cpu/window/kernels/ladder.h"

#include <limits>

namespace poolkit::cpu {

Ladder Ladder::choose(Reducer reducer, int64_t window, int64_t thinning) {
  constexpr int64_t kMaxRadix = 8;
  // Keeps the error of an f32 sum small even when several axes each add this many terms.
  constexpr int64_t kMaxBlocks = 24;
  // What a level costs beyond its taps, counted in taps.
  constexpr int64_t kLevelOverhead = 2;

  Ladder best{.rungs = window};
  int64_t lowest = window <= kMaxBlocks ? window : std::numeric_limits<int64_t>::max();
  for (int64_t radix = 3; radix <= kMaxRadix && 2 * radix <= window; ++radix) {
    Ladder ladder{.levels = 1, .radix = radix};
    for (int64_t blocks = window / radix; blocks >= 1; blocks /= radix, ++ladder.levels) {
      if (blocks > kMaxBlocks || blocks + (radix - 1) * ladder.levels > kMaxTaps) continue;
      ladder.rungs = 0;
      ladder.for_each_rung(reducer, window, [&](int, int64_t) { ++ladder.rungs; });
      const int64_t cost = ladder.levels * (radix + kLevelOverhead) * thinning + ladder.rungs;
      if (cost < lowest) {
        lowest = cost;
        best = ladder;
      }
    }
  }
  return best;
}

}  // namespace poolkit::cpu
