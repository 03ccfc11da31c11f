// The march kernel: 3 x 3 and 5 x 5 windows on two neighbouring axes. The gradient of an average
// with stride 1 is the same window, mirrored, over dy.

#include <algorithm>
#include <cmath>

#include "cpu/base/scratch.h"
#include "cpu/window/cost.h"
#include "cpu/window/kernels/kernels.h"

namespace poolkit::cpu {
namespace {

// The two axes of the window, and any untouched one inside them.
struct Plane {
  explicit Plane(const WindowProblem& problem)
      : columns(problem.rank() - (problem.axes.back().untouched() ? 2 : 1)),
        rows(columns - 1),
        channels(columns == problem.rank() - 1 ? 1 : problem.axes.back().input) {}

  int columns;
  int rows;
  int64_t channels;
};

bool applies(const WindowProblem& problem) {
  const WindowKind kind = problem.desc.kind;
  const bool backward = kind == WindowKind::average_grad;
  if ((!backward && kind != WindowKind::min_max && kind != WindowKind::average) ||
      problem.rank() < 2 || problem.staged) {
    return false;
  }
  const Plane plane(problem);
  if (plane.rows < 0) return false;
  const Axis& across = problem.axes[plane.columns];
  if (!can_march(problem.dtype, problem.reducer(), across.window, across.stride) ||
      (across.stride > 1 && (backward || plane.channels > 1))) {
    return false;
  }
  const Index& element_stride = backward ? problem.stride.dx : problem.stride.x;
  for (int i = 0; i < problem.rank(); ++i) {
    const Axis& axis = problem.axes[i];
    const bool slides = i == plane.rows || i == plane.columns;
    const bool fits = axis.window == across.window && axis.stride == across.stride &&
                      axis.dilation == 1 && !axis.adaptive && axis.input > 0 && axis.before >= 0 &&
                      axis.before < axis.window && axis.after < axis.window;
    const int64_t dense = i == plane.columns ? plane.channels : 1;
    if (!(slides ? fits : axis.untouched()) || element_stride[i] < 0 || problem.stride.y[i] < 0 ||
        (i >= plane.columns && (element_stride[i] != dense || problem.stride.y[i] != dense))) {
      return false;
    }
  }
  return true;
}

// How many factors a table needs for `outputs` along an axis whose elements have `channels`.
int64_t table_size(int64_t outputs, int64_t window, int64_t channels) {
  return (outputs + window) * channels + kCacheLine;
}

std::optional<Schedule> schedule_march(const WindowProblem& problem) {
  constexpr int64_t kMaxChannels = 1024;
  if (!applies(problem)) return std::nullopt;
  const int rank = problem.rank();
  const Plane plane(problem);
  if (plane.channels > kMaxChannels) return std::nullopt;
  const Axis& axis = problem.axes[plane.columns];

  // Strips are tall enough to pay for their first rows, and find their neighbours in the cache.
  constexpr double kBytes = 96 << 10;
  constexpr int64_t kMinRows = 32;
  const Index& extent = problem.tiled();
  const double outputs = kBytes / size_of(problem.dtype) / real(axis.stride * axis.stride);
  Index tile = fill_tile(rank, extent, outputs);
  const int64_t rows = extent[plane.rows];
  if (const int64_t fewest = ceil_divide(rows, std::max<int64_t>(rows * axis.stride / kMinRows, 1));
      tile[plane.rows] < fewest) {
    tile = extent;
    std::fill_n(tile.begin(), plane.rows, 1);
    tile[plane.rows] = fewest;
    const auto most = static_cast<int64_t>(std::max(outputs / real(fewest * plane.channels), 8.0));
    tile[plane.columns] = even_part(extent[plane.columns], most);
  }

  constexpr double kStripCycles = 12;
  const double lanes = 32.0 / (size_of(problem.dtype) == 1 ? 1 : 4);
  const double strips = std::ceil(real(tile[plane.columns] * plane.channels) / lanes);
  const double row = real(axis.window) * 0.7 + 0.5;
  const double strip = kStripCycles + row * real(tile[plane.rows] * axis.stride + axis.window - 1);
  const double planes = real_volume(plane.rows, tile);
  // Rows that lie far apart evict one another from the first cache.
  const double misses = plane.channels * size_of(problem.dtype) > 128 ? 3 : 1;
  const double cycles = real_volume(rank, extent) / real_volume(rank, tile) *
                        (kCallCycles + planes * strips * strip * misses);
  const size_t tables =
      scratch_bytes(table_size(tile[plane.rows], axis.window, 1), DType::float32) +
      scratch_bytes(table_size(tile[plane.columns], axis.window, plane.channels), DType::float32);
  return Schedule{
      tile, {cycles + memory_cycles(problem), problem.reducer() == Reducer::sum ? tables : 0}};
}

// Where the windows of `count` results from `begin` lie in the source.
Sliding sliding(const Axis& axis, bool backward, int64_t begin, int64_t count) {
  if (backward) return {begin + axis.before - (axis.window - 1), axis.output, count};
  return {axis.element(begin, 0), axis.input, count};
}

// An axis's share of the divisor at each of `outputs`, or its reciprocal, `repeats` times each.
// A `fixed` share is 0 if elements are counted.
const float* factor_table(const Axis& axis, Range outputs, int64_t repeats, int64_t fixed,
                          bool reciprocal, Scratch& scratch) {
  auto* table = scratch.take(outputs.count * repeats + kCacheLine, DType::float32).as<float>();
  for (int64_t i = 0; i < outputs.count; ++i) {
    const int64_t first = axis.element(outputs.begin + i, 0);
    const int64_t counted =
        std::min(first + axis.window, axis.counted.end()) - std::max(first, axis.counted.begin);
    const auto share = static_cast<float>(fixed != 0 ? fixed : std::max<int64_t>(counted, 1));
    std::fill_n(table + i * repeats, repeats, reciprocal ? 1 / share : share);
  }
  std::fill_n(table + outputs.count * repeats, kCacheLine, 1.0F);
  return table;
}

void compute_march(const Tile& tile) {
  const WindowProblem& problem = tile.problem;
  const Plane plane(problem);
  const bool backward = problem.gathers_dx();
  const Axis& down = problem.axes[plane.rows];
  const Axis& across = problem.axes[plane.columns];
  const Box& box = tile.box;
  const StridedView& source = tile.source.view;
  Index corner = box.begin;
  std::fill(corner.begin() + plane.rows, corner.end(), 0);

  const Nest planes = copy_nest(plane.rows, box.count, source.stride, tile.target.stride);
  const Sliding rows = sliding(down, backward, box.begin[plane.rows], box.count[plane.rows]);
  const Sliding columns =
      sliding(across, backward, box.begin[plane.columns], box.count[plane.columns]);
  MarchCall call{problem.reducer(),
                 tile.source_from(corner).origin,
                 source.origin.data,
                 tile.target.origin,
                 planes,
                 across.window,
                 across.stride,
                 rows,
                 {source.stride[plane.rows], tile.target.stride[plane.rows]},
                 {columns.first * plane.channels, columns.elements * plane.channels,
                  columns.outputs * plane.channels},
                 plane.channels};
  if (call.reducer == Reducer::sum) {
    const auto outputs = [&](int axis, const Sliding& elements) {
      return backward ? Range{elements.first, elements.outputs + across.window - 1}
                      : Range{box.begin[axis], box.count[axis]};
    };
    Scratch scratch(tile.scratch);
    const int64_t divisor = problem.desc.divisor;
    call.row_factors =
        factor_table(down, outputs(plane.rows, rows), 1, divisor != 0 ? 1 : 0, backward, scratch);
    call.lane_factors = factor_table(across, outputs(plane.columns, columns), plane.channels,
                                     divisor, backward, scratch);
    call.weighs = backward;
  }

  const int last = problem.rank() - 1;
  if (plane.channels == 1 || box.count[last] == plane.channels) return march(call);
  // Only some of the channels: one column at a time.
  call.lanes.first += box.begin[last];
  call.lanes.outputs = box.count[last];
  for (int64_t column = 0; column < columns.outputs; ++column) {
    MarchCall part = call;
    part.lanes.first += column * plane.channels;
    part.target = call.target.plus(column * plane.channels);
    if (call.lane_factors != nullptr) part.lane_factors += column * plane.channels;
    march(part);
  }
}

}  // namespace

const WindowKernel kMarchKernel{"march", 0, schedule_march, compute_march};

}  // namespace poolkit::cpu
