// Sliding a window along one axis of a padded box in scratch.
#pragma once

#include <optional>

#include "cpu/base/scratch.h"
#include "cpu/window/kernels/ladder.h"
#include "cpu/window/problem.h"

namespace poolkit::cpu {

/// Equal buffers of the work type, each followed by room for argmax positions' positions if need
/// be.
class Workspace {
 public:
  static size_t bytes(const WindowProblem& problem, int64_t elements, int levels);
  Workspace(const WindowProblem& problem, int64_t elements, std::byte* scratch);

  /// Passes go back and forth between buffers 0 and 1. Ladders use those from 2 on.
  TypedPointer buffer(int number) const;
  /// Whichever of the first two is not `view`'s.
  TypedPointer other(const StridedView& view) const;
  /// The positions that belong to an element of a buffer.
  TypedPointer positions_of(const TypedPointer& values) const;

 private:
  std::byte* scratch_;
  DType dtype_;
  size_t values_bytes_;
  size_t buffer_bytes_;
};

struct Slide {
  /// Dense, in the workspace, with its origin at the first output's first tap.
  StridedView source;
  StridedView target;
  /// Of the target.
  Index count;
  int axis;
  int64_t window;
  int64_t stride;
  int64_t dilation;
  Ladder ladder;
  double divisor = 1;
  /// A scan needs no padding. With this, its source is any grid whose origin is at element 0.
  std::optional<Sliding> elements{};
};

/// For the last pass over argmax positions, which writes positions as the problem defines them.
struct FinalPositions {
  StridedView view;
  /// The position of the first output's first tap, and how it grows from output to output.
  int64_t origin;
  Index stride;
};

/// How to slide `window` along an axis of the problem. `thinning` is as for `Ladder::choose`.
Ladder ladder_for(const WindowProblem& problem, int axis, const Axis& window, int64_t thinning);

/// How many taps would take as long as a scan that writes `count` elements.
double scan_taps(const WindowProblem& problem, const Index& count, int axis, const Axis& window);

void scan_axis(const WindowProblem& problem, const Slide& slide);

void slide_values(const WindowProblem& problem, const Workspace& workspace, const Slide& slide);

/// `carried` says that the source has positions from an earlier slide. Without `final`, the target
/// is in the workspace and its positions count from each window's first tap.
void slide_argmax(const WindowProblem& problem, const Workspace& workspace, const Slide& slide,
                  bool carried, const FinalPositions* final);

/// The estimate for a slide that writes `count` elements.
double slide_cycles(const WindowProblem& problem, const Index& count, int axis, const Axis& window,
                    const Ladder& ladder);

/// No memory holds a larger tile, and the bound keeps its offsets far from overflow.
inline constexpr double kMaxStagedElements = kWidestLadder;

/// The problem's axes, trimmed, or nothing if one is adaptive or their padding is too large to put
/// in scratch.
std::optional<Axes> stageable_axes(const WindowProblem& problem);

}  // namespace poolkit::cpu
