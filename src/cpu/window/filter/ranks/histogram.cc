#include "cpu/window/filter/ranks/simd/histogram.h"

#include <cmath>

#include "cpu/base/stop.h"
#include "cpu/window/filter/ranks/ranks.h"
#include "cpu/window/filter/ranks/sliding.h"

namespace poolkit::cpu {
namespace {

class HistogramSelection final : public Selection {
 public:
  explicit HistogramSelection(const FilterProblem& problem)
      : problem_(problem), axes_(windowed_axes(problem)) {
    Index plane{};
    Index overhead{};
    plane.fill(1);
    for (const int axis : axes_) {
      plane[axis] = std::max<int64_t>(4 * problem.window[axis], 256);
      overhead[axis] = -1;
    }
    plane[problem.rank() - 1] = std::max<int64_t>(plane[problem.rank() - 1], 4);
    tile_ = grow_tile(problem, plane, overhead, 1 << 18);
  }

  Index tile() const override { return tile_; }
  size_t scratch_bytes() const override { return problem_.reach(tile_)[axes_[1]] * kColumnBytes; }
  double cycles_per_output() const override { return histogram_cycles(problem_); }

  void run(const KeyTile& tile) const override {
    const Index count_stride = dense_strides(problem_.rank(), tile.outputs);
    const auto along = [&](int axis) {
      return HistogramAxis{tile.outputs[axis], problem_.window[axis], tile.key_stride[axis],
                           count_stride[axis], tile.result_stride[axis]};
    };
    const HistogramPlane plane{problem_.desc, along(axes_[0]), along(axes_[1]), tile.scratch};
    for_each_slice(problem_, tile, axes_, [&](const TileSlice& slice) {
      select_by_histogram(plane, slice);
      return !stop_requested();
    });
  }

 private:
  const FilterProblem& problem_;
  AxisList axes_;
  Index tile_{};
};

}  // namespace

double histogram_cycles(const FilterProblem& problem) {
  const AxisList axes = windowed_axes(problem);
  if (!is_sliding_rank(problem) || size_of(problem.desc.dtype) != 1 || axes.size() != 2 ||
      !problem.footprint.empty() || problem.window[axes[0]] > kMaxColumnHeight ||
      problem.taps > kMaxHistogramTaps) {
    return INFINITY;
  }
  const bool has_two_ranks = problem.desc.statistic == Statistic::median &&
                             (problem.taps % 2 == 0 || has_partial_windows(problem));
  return has_two_ranks ? 55 : 32;
}

std::unique_ptr<FilterKernel> histogram_kernel(const FilterProblem& problem) {
  if (std::isinf(histogram_cycles(problem))) return nullptr;
  return selecting(problem, std::make_unique<HistogramSelection>(problem));
}

}  // namespace poolkit::cpu
