// Reducing a block straight from its source. The direct kernel is little more than this, and the
// other kernels build on it.
#pragma once

#include "cpu/window/kernels/blocks.h"
#include "cpu/window/kernels/kernels.h"

namespace poolkit::cpu {

/// A block's real taps in the problem's tap order, a group at a time.
class TapGroups {
 public:
  /// With `spans`, the innermost axis is left out: each tap stands for all its elements along it.
  TapGroups(const WindowProblem& problem, const Block& block, const Index& source_stride,
            bool spans);
  TapGroups(const TapGroups&) = delete;
  TapGroups& operator=(const TapGroups&) = delete;
  ~TapGroups() = default;

  bool done() const { return done_; }
  /// Up to `most` more taps. Their positions count from `first_position()`.
  const Taps& next(int most = kMaxTaps);
  /// That of the latest group's first tap, counted from the block's first.
  int64_t first_position() const { return first_position_; }

 private:
  Nest nest_;
  Cursor cursor_;
  Taps taps_;
  int64_t first_position_ = 0;
  bool done_ = false;
};

/// Reduces the next group of a block's taps into `target`, and for argmax positions into
/// `positions`. The origins of both are at the block's first output.
void reduce_group(const Tile& tile, const Block& block, TapGroups& groups, int most, bool spans,
                  const StridedView& target, const StridedView& positions, double divisor);

/// Writes the result of a block that has no in-bounds element.
void fill_empty_block(const Tile& tile, const Block& block);

/// Reduces a block whose taps fit in one group into the tile's target.
void reduce_block(const Tile& tile, const Block& block, bool spans);

/// Whether the positions of any one window's elements lie within 31 bits of each other.
bool positions_are_near(const WindowProblem& problem, const Axes& axes);

/// A tile for kernels that read straight from the input.
Index direct_tile(const WindowProblem& problem);

}  // namespace poolkit::cpu
