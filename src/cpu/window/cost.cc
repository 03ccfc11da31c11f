#include "cpu/window/cost.h"

#include <algorithm>
#include <cmath>

namespace poolkit::cpu {
namespace {

constexpr double kVectorBytes = 32;
constexpr double kStoreCycles = 1.5;
constexpr double kRowCycles = 2;
// An innermost run shorter than a vector is stored in pieces.
constexpr double kPartialStoreCycles = 3;
// Where a tile's run of adjacent memory ends, the hardware's prefetching starts over.
constexpr double kRestartCycles = 80;
constexpr double kFirstCacheBytes = 24 << 10;
constexpr double kSecondCacheBytes = 320 << 10;

double lanes_of(const WindowProblem& problem) { return kVectorBytes / size_of(problem.work()); }

// One row of `length` outputs that lie `stride` apart in the source.
double row_cycles(const WindowProblem& problem, double length, int64_t stride, double taps) {
  const double reduce = taps * tap_cycles(problem);
  if (stride < 1 || stride > kMaxLaneStride) return length * (reduce + 1);
  const double partial = length < lanes_of(problem) ? kPartialStoreCycles : 0;
  const double loads = problem.finds_argmax() ? (real(stride) + 2) / 3 : real(stride);
  return vectors_in(problem, length) * (reduce * loads + kStoreCycles + partial) + kRowCycles;
}

// The mean number of real taps in a window, taking the borders to be a quarter empty.
double mean_taps(const Axis& axis) {
  const double border = real(axis.output - axis.interior.count) / real(axis.output);
  return real(axis.max_elements()) * (1 - border / 4);
}

double border_segments(const Axis& axis) {
  if (axis.adaptive) {
    const auto [shorter, longer] = std::minmax(axis.input, axis.output);
    const int64_t odd = std::min(longer % shorter, shorter - longer % shorter);
    return std::min(real(axis.output), 2 * real(axis.output > axis.input ? axis.input : odd) + 1);
  }
  return std::min(real(axis.output - axis.interior.count),
                  2 * std::min(real(axis.window), real(axis.input) + 1));
}

}  // namespace

double real_volume(int rank, const Index& count) {
  double product = 1;
  for (int axis = 0; axis < rank; ++axis) product *= real(count[axis]);
  return product;
}

double tap_count(const WindowProblem& problem, int skipped) {
  double taps = 1;
  for (int i = 0; i < problem.rank() - skipped; ++i) taps *= real(problem.axes[i].max_elements());
  return taps;
}

double vectors_in(const WindowProblem& problem, double elements) {
  return std::ceil(elements / lanes_of(problem));
}

double tap_cycles(const WindowProblem& problem) { return problem.finds_argmax() ? 1.3 : 0.7; }

double traffic_bytes(const WindowProblem& problem) {
  return (real_volume(problem.rank(), problem.input) +
          real_volume(problem.rank(), problem.output)) *
         size_of(problem.dtype);
}

double memory_cycles(const WindowProblem& problem) { return traffic_bytes(problem) / kVectorBytes; }

double pass_cycles(const WindowProblem& problem, const Index& count, int axis, int64_t stride,
                   double taps) {
  const int last = problem.rank() - 1;
  const int first_in_run = stride == 1 || axis == last ? axis : axis + 1;
  double rows = 1;
  double run = 1;
  for (int i = 0; i <= last; ++i) (i < first_in_run ? rows : run) *= real(count[i]);
  return kCallCycles + rows * row_cycles(problem, run, axis == last ? stride : 1, taps);
}

double tiled_cycles(const WindowProblem& problem, const Index& extent, const Index& tile,
                    double cycles, double bytes) {
  double tiles = 1;
  double runs = 1;
  double outer = 1;
  for (int axis = 0; axis < problem.rank(); ++axis) {
    // Not rounded up, because the last tile along an axis costs only its share.
    tiles *= real(extent[axis]) / real(tile[axis]);
    if (tile[axis] < extent[axis]) runs = outer;
    outer *= real(tile[axis]);
  }
  const auto beyond = [&](double cache) { return bytes > cache ? std::log2(bytes / cache) : 0; };
  const double misses = 1 + 0.06 * beyond(kFirstCacheBytes) + 0.2 * beyond(kSecondCacheBytes);
  return tiles * (cycles * misses + runs * kRestartCycles) + memory_cycles(problem);
}

double block_count(const WindowProblem& problem, const Index& tile) {
  double blocks = 1;
  for (int i = 0; i < problem.rank(); ++i) {
    const Axis& axis = problem.axes[i];
    blocks *= real(ceil_divide(axis.output, tile[i])) + border_segments(axis) -
              (axis.interior.count == 0 ? 1 : 0);
  }
  return blocks;
}

double direct_cycles(const WindowProblem& problem, const Index& tile) {
  // A row runs along the innermost axis with more than one output, and goes on along the axis
  // outside it where that has stride 1.
  int last = problem.rank() - 1;
  while (last > 0 && problem.output[last] == 1) --last;
  // All strides beyond `kMaxLaneStride` cost the same, and their product must not overflow.
  constexpr int64_t kFar = 2 * kMaxLaneStride;
  const int64_t stride = problem.output[last] > problem.input[last] && problem.axes[last].adaptive
                             ? 0
                             : std::clamp(problem.stride.x[last], -kFar, kFar) *
                                   std::min(problem.axes[last].stride, kFar);
  double inner = 1;
  if (last > 0 && problem.axes[last].untouched() && problem.axes[last - 1].stride == 1 &&
      !problem.axes[last - 1].adaptive && !problem.finds_argmax()) {
    inner = real(problem.output[last--]);
  }

  double rows = 1;
  double taps = 1;
  for (int i = 0; i < problem.rank(); ++i) {
    if (i < last) rows *= real(problem.output[i]);
    taps *= mean_taps(problem.axes[i]);
  }
  if (size_of(problem.work()) == 1 && last > 0 && problem.axes[last].untouched()) {
    const int64_t length = std::min(problem.output[last], kBlockBytes);
    rows /=
        real(rows_per_block(length, length * std::min(problem.axes[last - 1].stride, kBlockBytes)));
  }
  // Each tap is widened anew, and many taps outrun the first cache.
  if (problem.dtype != problem.work()) taps *= problem.finds_argmax() ? 1.5 : 1.15;
  if (taps > 12) taps *= 1.25;
  const Axis& axis = problem.axes[last];
  double row = row_cycles(problem, real(axis.interior.count) * inner, stride, taps);
  if (const double segments = border_segments(axis); segments > 0) {
    const double length = real(axis.output - axis.interior.count) / segments * inner;
    row += segments * row_cycles(problem, length, length > 1 ? stride : 0, taps);
  }
  return rows * row + block_count(problem, tile) * (kCallCycles + 3 * taps) +
         memory_cycles(problem);
}

}  // namespace poolkit::cpu
