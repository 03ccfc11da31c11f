#include "cpu/window/kernels/slide.h"

#include <algorithm>
#include <utility>

#include "cpu/window/cost.h"

namespace poolkit::cpu {
namespace {

// A level is computed as one flat run over the source's layout. The ends of its rows hold
// nonsense, which no rung reads.
Nest level_nest(int rank, const Slide& slide, int64_t width) {
  int64_t length = 1 + (slide.window - width) * slide.dilation * slide.source.stride[slide.axis];
  for (int axis = 0; axis < rank; ++axis) {
    length += (slide.count[axis] - 1) * slide.source.stride[axis] *
              (axis == slide.axis ? slide.stride : 1);
  }
  Nest nest;
  nest.add(length, {1, 1, 1});
  return nest;
}

Nest final_nest(int rank, const Slide& slide, const Index& index_stride,
                const Index& value_stride) {
  Nest nest;
  for (int axis = 0; axis < rank; ++axis) {
    nest.add(slide.count[axis],
             {slide.source.stride[axis] * (axis == slide.axis ? slide.stride : 1),
              slide.target.stride[axis], index_stride[axis], value_stride[axis]});
  }
  nest.lengthen_rows();
  return nest;
}

Ladder fitting_ladder(const Slide& slide) {
  Ladder ladder = slide.ladder;
  while (ladder.top_width() > slide.window) --ladder.levels;
  return ladder;
}

TypedPointer level_place(const Workspace& workspace, const Slide& slide, int level) {
  return level == 0 ? slide.source.origin : workspace.buffer(level + 1);
}

// Builds the levels with `pass(source, target, nest, taps)`. Returns the final pass's taps, which
// count from the source's origin whatever level they are on.
template <class Pass>
Taps climb(const WindowProblem& problem, const Workspace& workspace, const Slide& slide,
           const Ladder& ladder, const Pass& pass) {
  const int64_t tap_offset = slide.dilation * slide.source.stride[slide.axis];
  const int64_t tap_position = slide.dilation * problem.position_stride[slide.axis];
  Taps taps;
  int64_t width = 1;
  for (int level = 1; level <= ladder.levels; ++level, width *= ladder.radix) {
    taps.count = 0;
    for (int64_t i = 0; i < ladder.radix; ++i)
      taps.add(i * width * tap_offset, i * width * tap_position);
    pass(level_place(workspace, slide, level - 1), level_place(workspace, slide, level),
         level_nest(problem.rank(), slide, width * ladder.radix), taps);
  }
  taps.count = 0;
  const TypedPointer& source = slide.source.origin;
  ladder.for_each_rung(problem.reducer(), slide.window, [&](int level, int64_t tap) {
    const int64_t start =
        (level_place(workspace, slide, level).data - source.data) / size_of(source.dtype);
    taps.add(start + tap * tap_offset, tap * tap_position);
  });
  return taps;
}

// The source's origin, readable up to the end of the highest level.
TypedPointer rung_source(const Workspace& workspace, const Slide& slide, const Ladder& ladder) {
  TypedPointer source = slide.source.origin;
  source.end = level_place(workspace, slide, ladder.levels).end;
  return source;
}

// A scan takes several vectors at once, and is this much slower if a box has too few.
double idleness(const WindowProblem& problem, Index count, int axis) {
  constexpr double kGroupBytes = 256;
  count[axis] = 1;
  return std::max(kGroupBytes / size_of(problem.work()) / real_volume(problem.rank(), count), 1.0);
}

}  // namespace

size_t Workspace::bytes(const WindowProblem& problem, int64_t elements, int levels) {
  return (2 + levels) * Workspace(problem, elements, nullptr).buffer_bytes_;
}

Workspace::Workspace(const WindowProblem& problem, int64_t elements, std::byte* scratch)
    : scratch_(scratch),
      dtype_(problem.work()),
      values_bytes_(scratch_bytes(elements, dtype_)),
      buffer_bytes_(values_bytes_ * (problem.finds_argmax() ? 2 : 1)) {}

TypedPointer Workspace::buffer(int number) const {
  std::byte* start = scratch_ + number * buffer_bytes_;
  return {start, dtype_, start + values_bytes_};
}

TypedPointer Workspace::other(const StridedView& view) const {
  return buffer(view.origin.data < scratch_ + buffer_bytes_ ? 1 : 0);
}

TypedPointer Workspace::positions_of(const TypedPointer& values) const {
  return {values.data + values_bytes_, dtype_ == DType::float64 ? DType::bytes8 : DType::bytes4};
}

Ladder ladder_for(const WindowProblem& problem, int axis, const Axis& window, int64_t thinning) {
  constexpr int64_t kShortestRun = 8;
  // The errors of f32 sums along several axes add up.
  const int64_t widest = problem.reducer() == Reducer::sum ? 48 : kMaxTaps;
  int64_t run = 1;
  for (int i = problem.rank() - 1; i > axis && run < kShortestRun; --i)
    run *= std::min(problem.input[i], kShortestRun);
  // A few channels are scanned as part of a longer row, or not at all.
  if (!problem.finds_argmax() && window.dilation == 1 && window.window >= 2 * window.stride + 4 &&
      window.window <= widest && run >= kShortestRun &&
      idleness(problem, problem.input, axis) == 1) {
    return {.scans = true};
  }
  return Ladder::choose(problem.reducer(), window.window, thinning);
}

double scan_taps(const WindowProblem& problem, const Index& count, int axis, const Axis& window) {
  const int64_t blocks = ceil_divide(count[axis], ceil_divide(window.window, window.stride));
  const double loads = real(window.stride) + real(blocks * window.window) / real(count[axis]);
  return (2 + loads) * idleness(problem, count, axis);
}

void scan_axis(const WindowProblem& problem, const Slide& slide) {
  Index others = slide.count;
  const int64_t outputs = std::exchange(others[slide.axis], 1);
  scan({problem.reducer(),
        slide.source.origin,
        slide.target.origin,
        copy_nest(problem.rank(), others, slide.source.stride, slide.target.stride),
        slide.elements.value_or(Sliding{0, (outputs - 1) * slide.stride + slide.window, outputs}),
        {slide.source.stride[slide.axis], slide.target.stride[slide.axis]},
        slide.window,
        slide.stride,
        slide.divisor});
}

void slide_values(const WindowProblem& problem, const Workspace& workspace, const Slide& slide) {
  if (slide.ladder.scans) return scan_axis(problem, slide);
  const Ladder ladder = fitting_ladder(slide);
  const Taps taps = climb(
      problem, workspace, slide, ladder,
      [&](TypedPointer source, TypedPointer target, const Nest& nest, const Taps& level_taps) {
        reduce_taps({problem.reducer(), source, target, nest, level_taps});
      });
  reduce_taps({problem.reducer(), rung_source(workspace, slide, ladder), slide.target.origin,
               final_nest(problem.rank(), slide, {}, {}), taps, slide.divisor});
}

void slide_argmax(const WindowProblem& problem, const Workspace& workspace, const Slide& slide,
                  bool carried, const FinalPositions* final) {
  const auto carried_by = [&](const TypedPointer& source) {
    return carried ? workspace.positions_of(source).data : nullptr;
  };
  const Ladder ladder = fitting_ladder(slide);
  const Taps taps = climb(
      problem, workspace, slide, ladder,
      [&](TypedPointer source, TypedPointer target, const Nest& nest, const Taps& level_taps) {
        find_argmax({source, target, workspace.positions_of(target), nest, level_taps, 0,
                     carried_by(source)});
        carried = true;
      });
  const FinalPositions to =
      final != nullptr
          ? *final
          : FinalPositions{
                {workspace.positions_of(slide.target.origin), slide.target.stride}, 0, {}};
  const TypedPointer source = rung_source(workspace, slide, ladder);
  find_argmax({source, slide.target.origin, to.view.origin,
               final_nest(problem.rank(), slide, to.view.stride, to.stride), taps, to.origin,
               carried_by(source)});
}

double slide_cycles(const WindowProblem& problem, const Index& count, int axis, const Axis& window,
                    const Ladder& ladder) {
  if (ladder.scans)
    return pass_cycles(problem, count, axis + 1, 1, scan_taps(problem, count, axis, window));
  double cycles = pass_cycles(problem, count, axis, window.stride, real(ladder.rungs));
  if (ladder.levels > 0) {
    Index source = count;
    source[axis] = (count[axis] - 1) * window.stride + window.span();
    cycles += ladder.levels * pass_cycles(problem, source, 0, 1, real(ladder.radix));
  }
  return cycles;
}

std::optional<Axes> stageable_axes(const WindowProblem& problem) {
  Axes axes;
  for (const Axis& axis : problem.axes) {
    // The bound on extents leaves room to add a few of them up. No memory is that large.
    if (axis.adaptive || axis.input == 0 ||
        std::max(axis.input, axis.output) > (int64_t{1} << 56) ||
        (axis.output - 1) * axis.stride > 4 * (axis.input + axis.output)) {
      return std::nullopt;
    }
    axes.push_back(axis.trimmed());
    if (axes.back().window == 0) return std::nullopt;
  }
  return axes;
}

}  // namespace poolkit::cpu
