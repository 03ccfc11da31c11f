// The size of a task's tiles. Cutting an axis costs the elements that neighbouring tiles share, or
// shortens the runs in memory. A tile goes into the smallest cache that it can reach at a low cost
// of either kind.

#include "cpu/base/tiling.h"
#include "cpu/window/pipeline/schedule.h"

namespace poolkit::cpu {
namespace {

/// How small a tile is to be, and at what cost.
struct Budget {
  double bytes;
  /// A tile is at least this many times as long as what it shares with the next.
  int64_t halos;
  /// The least that a run in memory is cut to.
  int64_t run_bytes;
};

constexpr double kL1Bytes = 32 << 10;
constexpr int64_t kRowsPerBin = 64;

double max_scratch_bytes(const WindowProblem& problem) { return 32e6 + problem.spare_bytes; }

class TileChooser {
 public:
  TileChooser(const WindowTask& task, Schedule& schedule)
      : task_(task),
        schedule_(schedule),
        rank_(task.rank()),
        size_(size_of(task.problem.dtype)),
        limit_(max_scratch_bytes(task.problem)) {
    for (int i = 0; i < rank_; ++i) unit_[i] = std::min(task.axes[i].phases, Axis::kMaxPhases);
    for (const Pass& pass : schedule.passes) {
      // Each bin is a step, which many rows should share.
      if (pass.axis > 0 && pass.axis == schedule.row_axis && task.axes[pass.axis].adaptive &&
          elements_inside(task.axes, pass.axis) < task.reduction.kernels->width) {
        unit_[pass.axis - 1] = kRowsPerBin;
      }
      if (pass.method != Method::scan) continue;
      const Axis& axis = task.axes[pass.axis];
      int64_t& unit = unit_[pass.axis];
      unit = axis.dilation > 1 ? axis.span()
                               : unit * ceil_divide(scan_block(axis, axis.output), axis.phases);
      // A strip takes four short runs.
      if (pass.axis > 0 && elements_inside(task.axes, pass.axis) <
                               int64_t{kStripVectors} * task.reduction.kernels->width) {
        unit_[pass.axis - 1] = std::max<int64_t>(unit_[pass.axis - 1], kStripVectors);
      }
    }
  }

  /// Returns whether the tile's scratch is within the limit.
  bool choose(Index& tile) const {
    // A staging reads each run only once, so those may be short.
    const int64_t run = task_.staging ? 64 : 256;
    const std::array caches{Budget{kL1Bytes, 16, 8 << 10}, Budget{256 << 10, 8, 4 * run},
                            Budget{512 << 10, 4, run}, Budget{8 << 20, 4, run}};
    for (int i = 0; i < rank_; ++i) tile[i] = task_.axes[i].output;
    for (int i = 0; i < rank_ && is_free(i); ++i) shrink(tile, i, caches[0]);
    for (const Budget& cache : caches) {
      if (const Index smaller = shrunk(tile, cache); fits(smaller, cache)) {
        tile = smaller;
        return true;
      }
    }
    const Budget tolerable{limit_, 1, 64};
    tile = shrunk(tile, tolerable);
    if (fits(tile, tolerable)) return true;
    // A tile far shorter than its windows would repeat more work than pieces do.
    constexpr double kMaxRepeats = 64;
    const Index least = shrunk(tile, at_any_cost_);
    if (!fits(least, at_any_cost_) ||
        real_volume(rank_, least) * kMaxRepeats < real_volume(rank_, tile))
      return false;
    tile = least;
    return true;
  }

  bool can_cut(int axis) const { return shortest(axis, at_any_cost_) == 1; }

 private:
  // Whether tiles along the axis share no work.
  bool is_free(int i) const {
    if (task_.axes[i].untouched()) return i < schedule_.row_axis;
    const Pass& first = schedule_.passes[0];
    return !task_.staging && (first.method == Method::direct || first.axis == i);
  }

  double cached_bytes(const Index& tile) const {
    return schedule_.lay_out(task_, tile, max_elements_under(task_.axes, tile));
  }

  bool fits(const Index& tile, const Budget& budget) const {
    const double cached = cached_bytes(tile);
    if (budget.bytes == limit_) return static_cast<double>(schedule_.scratch_bytes) <= limit_;
    // What merely streams through the cache bounds a tile too, so that there are enough to share.
    const double streamed =
        real_volume(rank_, tile) * (1 + 1 / outputs_per_element(task_.axes)) * size_;
    return cached <= budget.bytes &&
           (budget.bytes > kL1Bytes || streamed <= (schedule_.prefetches ? 96 << 10 : 256 << 10));
  }

  // Tiles at a border or an end take other steps than the last, so a few of them cost more to work
  // out than L2 costs to use.
  bool stays_whole(int axis) const {
    constexpr double kSmallPlane = 128 << 10;
    Index plane{};
    for (int i = 0; i < rank_; ++i) plane[i] = i < axis ? 1 : task_.axes[i].output;
    const double streamed = std::max(
        real_volume(rank_, plane), real_volume(rank_, max_elements_under(task_.axes, plane)) / 16);
    return (task_.axes[axis].has_borders() || axis == schedule_.row_axis) &&
           cached_bytes(plane) + streamed * size_ <= kSmallPlane;
  }

  int64_t shortest(int i, const Budget& budget) const {
    const Axis& axis = task_.axes[i];
    const ReducerKernels& kernels = *task_.reduction.kernels;
    const int row_axis = schedule_.row_axis;
    const int64_t inside = elements_inside(task_.axes, i);
    if (schedule_.passes[0].method == Method::slide && i > schedule_.passes[0].axis)
      return axis.output;
    if (i > row_axis) {
      // A reducer with indices, and a row of pixels, need all the channels that they were chosen
      // for.
      const bool needs_all = task_.tap_use == TapUse::argmax ||
                             task_.tap_use == TapUse::selection ||
                             elements_inside(task_.axes, row_axis) < kernels.width;
      if (needs_all && !schedule_.in_pieces) return axis.output;
      return std::max<int64_t>(budget.run_bytes / kernels.lane_bytes / inside, 1);
    }
    if (budget.halos == 0) return 1;
    if (budget.bytes == kL1Bytes && stays_whole(i)) return axis.output;
    const int64_t halo =
        is_free(i) ? 0
                   : std::clamp<int64_t>(axis.span() - axis.stride, 0, INT64_MAX / budget.halos);
    const int64_t for_runs =
        i == row_axis ? budget.run_bytes / size_ / inside / axis.stride / 4 : 1;
    return std::max({ceil_divide(halo * budget.halos, axis.stride), unit_[i], for_runs});
  }

  // Cuts an axis into more and more equal parts, until the tile fits.
  void shrink(Index& tile, int i, const Budget& budget) const {
    const int64_t least = shortest(i, budget);
    while (tile[i] > least && !fits(tile, budget)) {
      const int64_t shorter = std::max(tile[i] - std::max<int64_t>(tile[i] / 3, 1), least);
      const int64_t unit = shorter > unit_[i] ? unit_[i] : 1;
      tile[i] = std::max(even_part(ceil_divide(task_.axes[i].output, unit), shorter / unit) * unit,
                         least);
    }
  }

  Index shrunk(Index tile, const Budget& budget) const {
    for (int i = 0; i < rank_; ++i) shrink(tile, i, budget);
    return tile;
  }

  const WindowTask& task_;
  Schedule& schedule_;
  int rank_;
  int size_;
  double limit_;
  const Budget at_any_cost_{limit_, 0, 1};
  /// The extents that a tile should be a multiple of.
  Index unit_{};
};

// Halves the longest extent of the tile or of the piece until both fit.
void choose_pieces(const WindowTask& task, Schedule& schedule) {
  Index& tile = schedule.tile;
  Index& piece = schedule.piece;
  for (int i = 0; i < task.rank(); ++i) {
    if (task.forces("pieces") && !task.axes[i].untouched())
      piece[i] = ceil_divide<int64_t>(piece[i], 3);
  }
  for (schedule.lay_out(task, tile, piece);
       static_cast<double>(schedule.scratch_bytes) > max_scratch_bytes(task.problem);
       schedule.lay_out(task, tile, piece)) {
    int longest = 0;
    for (int i = 1; i < task.rank(); ++i) {
      if (std::max(tile[i], piece[i]) > std::max(tile[longest], piece[longest])) longest = i;
    }
    int64_t& extent = tile[longest] >= piece[longest] ? tile[longest] : piece[longest];
    extent = ceil_divide<int64_t>(extent, 2);
    piece[longest] = std::min(piece[longest], task.axes[longest].max_elements_under(tile[longest]));
  }
}

}  // namespace

void choose_tile(const WindowTask& task, Schedule& schedule) {
  const TileChooser chooser(task, schedule);
  Index& tile = schedule.tile;
  const bool fits = chooser.choose(tile);
  const Pass& first = schedule.passes[0];
  for (int i = 0; i < task.rank(); ++i) {
    const int64_t forced = task.problem.override.tile_extent;
    if (forced > 0 && chooser.can_cut(i)) tile[i] = std::min(tile[i], forced);
    // There is one line of running sums.
    if (first.method == Method::slide && i < first.axis) tile[i] = 1;
  }
  schedule.piece = max_elements_under(task.axes, tile);
  if (fits && !schedule.in_pieces) {
    schedule.lay_out(task, tile, schedule.piece);
    return;
  }
  schedule.in_pieces = true;
  schedule.choose_passes(task);
  choose_pieces(task, schedule);
}

}  // namespace poolkit::cpu
