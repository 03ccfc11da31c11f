// The window engine's kernel list. Dispatch, the tests and the kernel benchmark all read it.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "cpu/base/tiling.h"
#include "cpu/window/kernels/ladder.h"
#include "cpu/window/problem.h"

namespace poolkit::cpu {

/// How a kernel would go about a problem.
struct Schedule {
  /// Over the output, or over dx for `average_grad`.
  Index tile{};
  Workload workload{};
  /// For the kernels that slide in scratch: the trimmed axes, and a ladder for each.
  Axes axes{};
  std::array<Ladder, kMaxRank> ladders{};
};

/// A tensor, or a copy of just the part of it that a tile reads.
struct Source {
  StridedView view;
  /// The coordinates of the grid's origin.
  Index corner{};
};

/// One tile's work.
struct Tile {
  const WindowProblem& problem;
  const Schedule& schedule;
  Box box;
  /// x, or y for `average_grad`.
  Source source;
  /// The tile's part of the result, with its origin at the box's corner.
  StridedView target;
  /// Likewise for argmax positions: int64 positions, or -1 for a window with no in-bounds element.
  StridedView positions;
  std::byte* scratch;

  StridedView source_from(const Index& element) const {
    return source.view.from(problem.rank(), minus(problem.rank(), element, source.corner));
  }
};

/// Planning a kernel takes about this long.
inline constexpr double kPlanningCycles = 3000;

/// Kernels do the extremes of any type, and for floats averages, their gradients and the largest
/// argmax positions. cpu/window/methods/method.h builds the other tasks on these.
struct WindowKernel {
  std::string_view name;
  /// If an earlier kernel promises less, asking this one takes longer than it could save.
  double least_cycles;
  /// Empty if the kernel cannot do the problem.
  std::optional<Schedule> (*schedule)(const WindowProblem& problem);
  void (*compute)(const Tile& tile);
};

/// Goes down planes in strips, and keeps the rows of a 3 x 3 or 5 x 5 window in registers.
extern const WindowKernel kMarchKernel;
/// Reads each window's elements straight from the input, in one pass.
extern const WindowKernel kDirectKernel;
/// Runs vectors along the window, for wide windows on the innermost axis that overlap little.
extern const WindowKernel kSpanKernel;
/// Runs vectors along the pixels of a long window, if they have only a few channels.
extern const WindowKernel kFoldKernel;
/// Reduces one axis at a time in scratch, in time logarithmic in the window.
extern const WindowKernel kSeparableKernel;
/// The separable kernel's transpose, for the gradient of an average.
extern const WindowKernel kSpreadKernel;
/// Solves one problem per axis, for windows too wide to pad along all their axes at once.
extern const WindowKernel kAxiswiseKernel;
/// Does every problem, in time proportional to the in-bounds elements.
extern const WindowKernel kGeneralKernel;

/// Ends in the general kernel.
std::span<const WindowKernel* const> window_kernels();

struct Choice {
  const WindowKernel* kernel = nullptr;
  Schedule schedule{};

  std::string_view name() const { return kernel != nullptr ? kernel->name : ""; }
};

/// The first kernel with the lowest estimate. Null only if `only` names one that cannot do it.
Choice choose_window_kernel(const WindowProblem& problem, std::string_view only = {});

/// Computes a box of any size, one tile of the schedule after another. `target` and `positions`
/// have their origins at its corner.
void solve_box(const WindowProblem& problem, const Choice& choice, const Box& box,
               const Source& source, const StridedView& target, const StridedView& positions,
               std::byte* scratch);

/// Writes the result of windows with no in-bounds element to `part`, which counts from the tile's
/// corner.
void fill_empty(const Tile& tile, const Box& part);

/// Copies a box of int64 between two grids whose origins are its first corner.
void copy_positions(int rank, const Index& count, const StridedView& source,
                    const StridedView& target);

}  // namespace poolkit::cpu
