// Covers a loop nest with groups of vectors.

#if defined(POOLKIT_CPU_SWEEP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLKIT_CPU_SWEEP_INL_H
#undef POOLKIT_CPU_SWEEP_INL_H
#else
#define POOLKIT_CPU_SWEEP_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "core/arithmetic.h"
#include "cpu/base/nest.h"
#include "cpu/base/prefetch.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {

/// A group is `kGroup` vectors of `kWidth` lanes that share one walk over the taps. They stand
/// side by side in a long row, or above one another in short rows, whichever wastes less. The
/// last group along either loop moves back to overlap the one before.
template <int64_t kWidth, int64_t kGroup>
class Sweep {
 public:
  explicit Sweep(const Nest& nest) : nest_(nest), rows_(nest.rows()), lanes_(nest.lanes()) {
    const bool fits_along = lanes_.count >= kGroup * kWidth;
    const bool fits_down = rows_.count >= kGroup;
    // Going along reads memory in order, which is worth some waste.
    const int64_t along = ceil_divide(lanes_.count, kGroup * kWidth) * rows_.count;
    const int64_t down = ceil_divide(lanes_.count, kWidth) * ceil_divide(rows_.count, kGroup);
    if (fits_along && (!fits_down || 3 * along <= 4 * down)) {
      apart_ = lanes_.stride * kWidth;
      lanes_per_group_ = kGroup * kWidth;
    } else if (fits_down) {
      apart_ = rows_.stride;
      rows_per_group_ = kGroup;
    } else if (kGroup > 2 && lanes_.count >= 2 * kWidth) {
      // Too few rows and too short for a whole group: its vectors overlap.
      const int64_t spacing = (lanes_.count - kWidth) / std::max<int64_t>(kGroup - 1, 1);
      apart_ = lanes_.stride * spacing;
      lanes_per_group_ = kWidth + spacing * (kGroup - 1);
    }
  }

  /// From one vector of a group to the next.
  const Offsets& apart() const { return apart_; }
  const Offsets& lane_stride() const { return lanes_.stride; }
  /// How many lanes of each vector count.
  int64_t width() const { return std::min(kWidth, lanes_.count); }

  /// The last source offset from which a group can load `loaded` elements `furthest` further on.
  int64_t last_safe_source(const TypedPointer& source, int64_t element_bytes, int64_t furthest,
                           int64_t loaded) const {
    return (source.end - source.data) / element_bytes - furthest - loaded -
           std::max<int64_t>(apart_.source * (kGroup - 1), 0);
  }

  /// The elements of one group.
  Nest group() const {
    Nest nest;
    nest.add(kGroup, apart_);
    nest.add(width(), lanes_.stride);
    return nest;
  }

  /// Calls `body(offsets, whole)` at the start of each group, in order. `whole` says that it may
  /// store whole vectors in the target.
  template <class Body>
  HWY_INLINE void run(const Body& body) const {
    const int64_t last_row = rows_.count - rows_per_group_;
    const int64_t last_lane = std::max<int64_t>(lanes_.count - lanes_per_group_, 0);
    const int64_t whole_rows = rows_with_whole_stores();
    Cursor planes(nest_, 2);
    do {
      for (int64_t row = 0;; row = std::min(row + rows_per_group_, last_row)) {
        const Offsets start = planes.at() + rows_.stride * row;
        for (int64_t lane = 0;; lane = std::min(lane + lanes_per_group_, last_lane)) {
          body(start + lanes_.stride * lane, kWidth == 1 || row < whole_rows);
          if (lane == last_lane) break;
        }
        if (row == last_row) break;
      }
    } while (planes.next());
  }

  /// The same, pacing the prefetcher by the loads and stores of each vector.
  template <class Body>
  HWY_INLINE void run(int64_t work, const Body& body) const {
    PrefetchHandle prefetcher;
    run([&](const Offsets& at, bool whole) HWY_ATTR __attribute__((always_inline)) {
      prefetcher.advance(kGroup * work);
      body(at, whole);
    });
  }

 private:
  // Groups that start before this row may store whole vectors.
  // Short rows that follow one another in the target qualify too, since what spills over one is
  // overwritten by the next.
  int64_t rows_with_whole_stores() const {
    if (kWidth == 1 || (lanes_.count >= kWidth && lanes_.stride.target == 1)) return rows_.count;
    if (lanes_.stride.target != 1 || rows_.stride.target != lanes_.count) return 0;
    return rows_.count - rows_per_group_ - (kWidth - 1) / lanes_.count + 1;
  }

  const Nest& nest_;
  Loop rows_;
  Loop lanes_;
  Offsets apart_;
  int64_t rows_per_group_ = 1;
  int64_t lanes_per_group_ = kWidth;
};

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
