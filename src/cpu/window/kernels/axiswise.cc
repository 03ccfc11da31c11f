// The axiswise kernel, for windows so wide that padding all their axes at once would dwarf the
// tensor. It solves one problem per axis with the other kernels, through whole unpadded planes.

#include <algorithm>
#include <array>

#include "cpu/base/scratch.h"
#include "cpu/window/cost.h"
#include "cpu/window/divide.h"
#include "cpu/window/kernels/kernels.h"

namespace poolkit::cpu {
namespace {

constexpr double kAxiswiseTileElements = 1 << 16;
constexpr double kMaxTogether = 1 << 19;
constexpr double kMaxPlaneElements = 0x1p40;
// Whole planes pass through the second cache, or if they are large through fresh memory, which the
// estimates of the stages do not count on.
constexpr double kCachedSlowdown = 1.3;
constexpr double kSlowdown = 2.5;
// Less work than this is never worth planning axis by axis.
constexpr double kLeastCycles = 3e6;

// The sequence of one-axis problems for a tile. In scratch, touched axes are whole and keep their
// coordinates, and untouched ones count from the tile's corner.
class Stages {
 public:
  Stages(const WindowProblem& problem, const Index& tile)
      : problem_(problem), backward_(problem.desc.kind == WindowKind::average_grad) {
    first_extents_ = tile;
    for (int i = problem.rank() - 1; i >= 0; --i) {
      const int axis = problem.tap_order[i];
      if (problem.axes[axis].untouched()) continue;
      axes_.push_back(axis);
      first_extents_[axis] = backward_ ? problem.output[axis] : problem.input[axis];
    }
    // Argmax positions must go from the fastest tap to the slowest. Values shrink before they grow,
    // and meet the innermost axis, which is the slowest to work along, when there are the fewest of
    // them.
    if (problem.finds_argmax() || backward_) return;
    const auto shrinks = [&](int axis) { return problem.output[axis] < problem.input[axis]; };
    axes_.sort([&](int a, int b) { return shrinks(a) && (!shrinks(b) || a < b); });
  }

  int size() const { return axes_.size(); }
  int axis(int stage) const { return axes_[stage]; }
  bool backward() const { return backward_; }

  // Whether the first stage can read x where it is, and the last can write its result in place.
  bool reads_in_place() const { return !backward_ && problem_.dtype == problem_.work(); }
  bool writes_in_place() const {
    const bool divided = problem_.desc.kind == WindowKind::average && problem_.desc.divisor != 1;
    return problem_.dtype == problem_.work() && !problem_.finds_argmax() && !divided;
  }

  // Of what a stage reads, which the stage before wrote.
  Index extents(int stage) const {
    Index result = first_extents_;
    for (int done = 0; done < stage; ++done) {
      result[axis(done)] = (backward_ ? problem_.input : problem_.output)[axis(done)];
    }
    return result;
  }

  Index strides(int stage) const { return dense_strides(problem_.rank(), extents(stage)); }

  double largest_volume() const {
    double largest = 0;
    for (int stage = 0; stage <= size(); ++stage) {
      largest = std::max(largest, real_volume(problem_.rank(), extents(stage)));
    }
    return largest;
  }

  // Sums are not divided, and an argmax's position is its offset in what the stage reads.
  WindowProblem problem(int stage) const {
    WindowProblem part = problem_;
    part.dtype = problem_.work();
    part.desc.divisor = 1;
    part.input = extents(backward_ ? stage + 1 : stage);
    part.output = extents(backward_ ? stage : stage + 1);
    for (int i = 0; i < part.rank(); ++i) {
      if (i != axis(stage)) part.axes[i] = Axis(part.input[i]);
    }
    if (stage > 0 || !reads_in_place()) part.stride.x = strides(stage);
    part.position_stride = part.finds_argmax() ? strides(stage) : Index{};
    part.position_origin = 0;
    return part;
  }

 private:
  const WindowProblem& problem_;
  bool backward_;
  SmallVector<int, kMaxRank> axes_;
  Index first_extents_;
};

// Whole planes, several of them if they are small.
Index tile_for(const WindowProblem& problem) {
  const int rank = problem.rank();
  const Index& whole = problem.tiled();
  Index loose = whole;
  double plane = 1;
  for (int i = 0; i < rank; ++i) {
    if (problem.axes[i].untouched()) continue;
    loose[i] = 1;
    plane *= real(std::max(problem.input[i], problem.output[i]));
  }
  // Adjacent channels are kept together, or each few would read all the lines again.
  const double together = std::min({real(loose[rank - 1]), 32.0, kMaxTogether / plane});
  Index tile = fill_tile(rank, loose, std::max(kAxiswiseTileElements / plane, together));
  for (int i = 0; i < rank; ++i) tile[i] = problem.axes[i].untouched() ? tile[i] : whole[i];
  return tile;
}

std::optional<Schedule> schedule_axiswise(const WindowProblem& problem) {
  const int rank = problem.rank();
  const Index tile = tile_for(problem);
  const Stages stages(problem, tile);
  const double largest = stages.largest_volume();
  if (stages.size() < 2 || volume(rank, problem.input) == 0 || largest > kMaxPlaneElements) {
    return std::nullopt;
  }
  // Copying in and out, and for argmax positions following each one back at each stage.
  const double copies =
      (stages.reads_in_place() ? 0 : 0.25) + (stages.writes_in_place() ? 0 : 0.25);
  Workload workload{largest * (problem.finds_argmax() ? 2 * stages.size() : copies)};
  for (int stage = 0; stage < stages.size(); ++stage) {
    const Workload part = choose_window_kernel(stages.problem(stage)).schedule.workload;
    workload.cycles += part.cycles;
    workload.scratch_bytes = std::max(workload.scratch_bytes, part.scratch_bytes);
  }
  workload.cycles *= (largest > kAxiswiseTileElements ? kSlowdown : kCachedSlowdown) *
                     real_volume(rank, problem.tiled()) / real_volume(rank, tile);
  const auto elements = static_cast<int64_t>(largest);
  workload.scratch_bytes += 2 * scratch_bytes(elements, problem.work());
  if (problem.finds_argmax()) workload.scratch_bytes += 2 * scratch_bytes(elements, DType::int64);
  return Schedule{tile, workload};
}

// Turns a stage's offsets into the positions that the stage before found at them.
void follow_argmax(int rank, const Box& box, const StridedView& offsets, const int64_t* earlier) {
  auto* found = offsets.from(rank, box.begin).origin.as<int64_t>();
  for_each_point(copy_nest(rank, box.count, {}, offsets.stride), [&](const Offsets& at) {
    int64_t& position = found[at.target];
    position = position < 0 ? -1 : earlier[position];
  });
}

void write_own_positions(const WindowProblem& problem, const Box& elements,
                         const StridedView& target) {
  Nest nest;
  for (int i = 0; i < problem.rank(); ++i) {
    nest.add(elements.count[i], {.target = target.stride[i], .value = problem.position_stride[i]});
  }
  const int64_t origin =
      problem.position_origin + dot(problem.rank(), elements.begin, problem.position_stride);
  for_each_point(
      nest, [&](const Offsets& at) { target.origin.as<int64_t>()[at.target] = origin + at.value; });
}

void compute_axiswise(const Tile& tile) {
  const WindowProblem& problem = tile.problem;
  const int rank = problem.rank();
  const Stages stages(problem, tile_for(problem));
  const Box read =
      stages.backward() ? problem.outputs_over(tile.box) : problem.elements_under(tile.box);
  if (volume(rank, read.count) == 0) return fill_empty(tile, {{}, tile.box.count});

  const auto elements = static_cast<int64_t>(stages.largest_volume());
  Scratch scratch(tile.scratch);
  std::array<TypedPointer, 2> values;
  std::array<TypedPointer, 2> positions;
  for (int side = 0; side < 2; ++side) {
    values[side] = scratch.take(elements, problem.work());
    if (problem.finds_argmax()) positions[side] = scratch.take(elements, DType::int64);
  }
  const auto values_of = [&](int stage) {
    return StridedView{values[stage % 2], stages.strides(stage)};
  };
  const auto positions_of = [&](int stage) {
    return problem.finds_argmax() ? StridedView{positions[stage % 2], stages.strides(stage)}
                                  : StridedView{};
  };

  Box box = read;
  for (int i = 0; i < rank; ++i) box.begin[i] = problem.axes[i].untouched() ? 0 : box.begin[i];
  const StridedView source = tile.source_from(read.begin);
  if (stages.backward()) {
    divide_by_counts(problem, read, source, values_of(0).from(rank, box.begin), values[1]);
  } else if (!stages.reads_in_place()) {
    convert(rank, box.count, source, values_of(0).from(rank, box.begin));
  }
  Source input = stages.reads_in_place() ? Source{source, box.begin} : Source{values_of(0)};
  if (problem.finds_argmax())
    write_own_positions(problem, read, positions_of(0).from(rank, box.begin));

  for (int stage = 0; stage < stages.size(); ++stage) {
    const WindowProblem part = stages.problem(stage);
    box.begin[stages.axis(stage)] = tile.box.begin[stages.axis(stage)];
    box.count[stages.axis(stage)] = tile.box.count[stages.axis(stage)];
    const bool ends = stage + 1 == stages.size() && stages.writes_in_place();
    solve_box(part, choose_window_kernel(part), box, input,
              ends ? tile.target : values_of(stage + 1).from(rank, box.begin),
              positions_of(stage + 1).from(rank, box.begin), scratch.rest());
    if (ends) return;
    input = {values_of(stage + 1)};
    if (problem.finds_argmax()) {
      follow_argmax(rank, box, positions_of(stage + 1), positions[stage % 2].as<int64_t>());
    }
  }

  const StridedView result = values_of(stages.size()).from(rank, box.begin);
  if (problem.desc.kind == WindowKind::average) {
    return divide_by_counts(problem, tile.box, result, tile.target,
                            values[(stages.size() + 1) % 2]);
  }
  convert(rank, box.count, result, tile.target);
  if (problem.finds_argmax()) {
    copy_positions(rank, box.count, positions_of(stages.size()).from(rank, box.begin),
                   tile.positions);
  }
}

}  // namespace

const WindowKernel kAxiswiseKernel{"axiswise", kLeastCycles, schedule_axiswise, compute_axiswise};

}  // namespace poolkit::cpu
