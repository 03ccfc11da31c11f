// The gradient of an average, as a gather: divide a tile of dy by its counts, then spread it along
// one axis after another. Elements that are a stride apart form a phase, and each phase is a plain
// sliding sum over dy.

#include <algorithm>
#include <array>
#include <numeric>

#include "cpu/permute/simd/move.h"
#include "cpu/window/cost.h"
#include "cpu/window/divide.h"
#include "cpu/window/kernels/kernels.h"
#include "cpu/window/kernels/slide.h"

namespace poolkit::cpu {
namespace {

// Which windows hold an element.
class Phases {
 public:
  explicit Phases(const Axis& axis)
      : axis_(axis),
        common_(std::gcd(axis.stride, axis.dilation)),
        period_(axis.stride / common_),
        inverse_(modular_inverse(axis.dilation / common_, period_)) {}

  // From one of an element's outputs to the next.
  int64_t spacing() const { return axis_.dilation / common_; }
  // The widest window over dy that a phase has.
  Axis as_window() const {
    return {{.window = ceil_divide(axis_.window, period_), .dilation = spacing()}, {}};
  }

  // The first of the element's outputs, existing or not, and how many there are.
  Range outputs_of(int64_t element) const {
    const int64_t shifted = element + axis_.before;
    const int64_t residue = floor_modulo(shifted, axis_.stride);
    if (residue % common_ != 0) return {};
    const auto first_tap = static_cast<int64_t>(
        inverse_ == 1 ? residue / common_ : Wide{residue / common_} * inverse_ % period_);
    if (first_tap >= axis_.window) return {};
    const int64_t count = ceil_divide(axis_.window - first_tap, period_);
    const int64_t last_tap = first_tap + (count - 1) * period_;
    return {(shifted - last_tap * axis_.dilation) / axis_.stride, count};
  }

 private:
  const Axis& axis_;
  int64_t common_;
  int64_t period_;
  int64_t inverse_;
};

// Whether the windows tile the axis, so that spreading only repeats.
bool repeats(const Axis& axis) { return axis.dilation == 1 && axis.window == axis.stride; }

// The largest extents that a tile has in scratch. The outermost touched axis is spread last, and
// straight into dx if that has the work type.
Index largest_extents(const WindowProblem& problem, const Axes& axes, Index tile) {
  bool last = problem.dtype == problem.work();
  for (int i = 0; i < axes.size(); ++i) {
    if (axes[i].untouched()) continue;
    const int64_t outputs = axes[i].max_outputs_over(tile[i]);
    tile[i] = last ? outputs : std::max(outputs, tile[i]);
    last = false;
  }
  return tile;
}

double estimate(const WindowProblem& problem, const Schedule& schedule, const Index& tile) {
  const int rank = problem.rank();
  Index count = tile;
  int innermost = 0;
  for (int i = 0; i < rank; ++i) {
    count[i] = schedule.axes[i].max_outputs_over(tile[i]);
    if (!schedule.axes[i].untouched()) innermost = i;
  }
  double cycles = 3 * kCallCycles + pass_cycles(problem, count, innermost, 1, 4);
  int levels = 0;
  for (int i = rank - 1; i >= 0; --i) {
    const Axis& axis = schedule.axes[i];
    if (axis.untouched()) continue;
    const Axis phase = Phases(axis).as_window();
    if (repeats(axis)) {
      count[i] = tile[i];
      cycles += pass_cycles(problem, count, i, 1, 1);
      continue;
    }
    count[i] = ceil_divide(tile[i], axis.stride);
    const double scattering = i == rank - 1 && axis.stride > 1 ? real_volume(rank, count) : 0;
    cycles += real(std::min(axis.stride, tile[i])) *
              (slide_cycles(problem, count, i, phase, schedule.ladders[i]) + scattering);
    count[i] = tile[i];
    levels = std::max(levels, schedule.ladders[i].levels);
  }
  const double bytes = real_volume(rank, largest_extents(problem, schedule.axes, tile)) *
                       (2 + levels) * size_of(problem.work());
  return tiled_cycles(problem, problem.input, tile, cycles, bytes);
}

std::optional<Schedule> schedule_spread(const WindowProblem& problem) {
  if (problem.desc.kind != WindowKind::average_grad) return std::nullopt;
  const auto axes = stageable_axes(problem);
  if (!axes) return std::nullopt;
  Schedule result{.axes = *axes};
  int levels = 0;
  for (int i = 0; i < problem.rank(); ++i) {
    Axis& axis = result.axes[i];
    // A lone window has no stride of its own, and this one keeps its neighbours off its elements.
    if (axis.output == 1) axis.stride = axis.span();
    result.ladders[i] = ladder_for(problem, i, Phases(axis).as_window(), 1);
    levels = std::max(levels, result.ladders[i].levels);
  }
  const auto cost = [&](const Index& tile) { return estimate(problem, result, tile); };
  result.tile = search_tile(problem.rank(), problem.input, cost);
  const Index extents = largest_extents(problem, result.axes, result.tile);
  if (real_volume(problem.rank(), extents) > kMaxStagedElements) return std::nullopt;
  result.workload = {cost(result.tile),
                     Workspace::bytes(problem, volume(problem.rank(), extents), levels)};
  return result;
}

// One axis of a tile: from `outputs` in `source` to `elements` in `target`, which has `count`
// elements.
struct Spread {
  int axis;
  Range outputs;
  Range elements;
  Index count;
  StridedView source;
  StridedView target;
};

// Writes each of `windows` outputs to `length` adjacent elements.
void repeat(int rank, const Spread& spread, Range windows, int64_t first_element, int64_t length) {
  const int axis = spread.axis;
  const TypedPointer source = spread.source.origin.plus(windows.begin * spread.source.stride[axis]);
  const TypedPointer target = spread.target.origin.plus(first_element * spread.target.stride[axis]);
  const bool zips = axis == rank - 1 && spread.target.stride[axis] == 1 && length >= 2 &&
                    length <= kMaxLaneStride && windows.count > 1;
  const int64_t unit = zips ? size_of(source.dtype) : 1;
  Nest nest;
  for (int i = 0; i < rank; ++i) {
    const Offsets stride = Offsets{spread.source.stride[i], spread.target.stride[i]} * unit;
    if (i != axis) {
      nest.add(spread.count[i], stride);
      continue;
    }
    nest.add(windows.count, {stride.source, stride.target * length});
    if (!zips) nest.add(length, {0, stride.target});
  }
  if (!zips) return convert({source, target, nest});
  constexpr std::array<int64_t, kMaxLaneStride> kSamePlane{};
  interleave({source.data, target.data, nest, unit, std::span(kSamePlane).first(length)});
}

void spread_by_repeating(int rank, const Axis& axis, const Spread& spread) {
  const int64_t skipped = spread.elements.begin - axis.element(spread.outputs.begin, 0);
  const int64_t head = skipped == 0 ? 0 : std::min(axis.window - skipped, spread.elements.count);
  const Range whole{head > 0 ? 1 : 0, (spread.elements.count - head) / axis.window};
  const int64_t done = head + whole.count * axis.window;
  if (whole.count > 0) repeat(rank, spread, whole, head, axis.window);
  if (head > 0) repeat(rank, spread, {0, 1}, 0, head);
  if (done < spread.elements.count)
    repeat(rank, spread, {whole.end(), 1}, done, spread.elements.count - done);
}

void spread_by_phases(const Tile& tile, const Workspace& workspace, const Spread& spread) {
  const int i = spread.axis;
  const Axis& axis = tile.schedule.axes[i];
  const Phases phases(axis);
  for (int64_t phase = 0; phase < std::min(axis.stride, spread.elements.count); ++phase) {
    Index count = spread.count;
    count[i] = ceil_divide(spread.elements.count - phase, axis.stride);
    StridedView target{spread.target.origin.plus(phase * spread.target.stride[i]),
                       spread.target.stride};
    target.stride[i] *= count[i] > 1 ? axis.stride : 0;
    const Range outputs = phases.outputs_of(spread.elements.begin + phase);
    if (outputs.count == 0) {
      fill_identity(Reducer::sum, tile.problem.rank(), count, target);
      continue;
    }
    const int64_t first = (outputs.begin - spread.outputs.begin) * spread.source.stride[i];
    slide_values(tile.problem, workspace,
                 {{spread.source.origin.plus(first), spread.source.stride},
                  target,
                  count,
                  i,
                  outputs.count,
                  1,
                  phases.spacing(),
                  tile.schedule.ladders[i]});
  }
}

void compute_spread(const Tile& tile) {
  const WindowProblem& problem = tile.problem;
  const Axes& axes = tile.schedule.axes;
  const int rank = problem.rank();
  Box staged;
  Box real_part;
  Index corner{};
  int outermost = rank;
  for (int i = rank - 1; i >= 0; --i) {
    const Range elements{tile.box.begin[i], tile.box.count[i]};
    const Range all = axes[i].outputs_over(elements);
    const Range existing = axes[i].real_outputs_over(elements);
    staged.begin[i] = all.begin;
    staged.count[i] = all.count;
    real_part.begin[i] = existing.begin;
    real_part.count[i] = existing.count;
    corner[i] = existing.begin - all.begin;
    if (!axes[i].untouched()) outermost = i;
  }
  if (volume(rank, real_part.count) == 0) return fill_empty(tile, {{}, tile.box.count});

  const Workspace workspace(problem, volume(rank, largest_extents(problem, axes, tile.box.count)),
                            tile.scratch);
  Index count = staged.count;
  StridedView current{workspace.buffer(0), dense_strides(rank, count)};
  if (real_part.count != count) {
    fill_identity(Reducer::sum, rank, count, current);
  }
  divide_by_counts(problem, real_part, tile.source_from(real_part.begin),
                   current.from(rank, corner), workspace.buffer(1));

  // From the inside out, so that the slower passes along the lanes see the fewest elements.
  const bool ends_in_target = outermost < rank && problem.dtype == current.origin.dtype;
  for (int i = rank - 1; i >= outermost; --i) {
    if (axes[i].untouched()) continue;
    count[i] = tile.box.count[i];
    const StridedView target =
        ends_in_target && i == outermost
            ? tile.target
            : StridedView{workspace.other(current), dense_strides(rank, count)};
    const Spread spread{
        i,     {staged.begin[i], staged.count[i]}, {tile.box.begin[i], count[i]}, count, current,
        target};
    if (repeats(axes[i])) {
      spread_by_repeating(rank, axes[i], spread);
    } else {
      spread_by_phases(tile, workspace, spread);
    }
    current = target;
  }
  if (!ends_in_target) convert(rank, count, current, tile.target);
}

}  // namespace

const WindowKernel kSpreadKernel{"spread", 0, schedule_spread, compute_spread};

}  // namespace poolkit::cpu
