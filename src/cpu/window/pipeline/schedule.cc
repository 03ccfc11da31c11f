// Which passes a task takes.

#include "cpu/window/pipeline/schedule.h"

#include <algorithm>

#include "core/types.h"

namespace poolkit::cpu {
namespace {

// Whether the axes from `first` on are one run in memory.
bool is_dense_from(const WindowTask& task, const Index& stride, int first, int64_t Axis::* extent) {
  int64_t expected = 1;
  for (int i = task.rank() - 1; i >= first && !task.staging; --i) {
    if (task.axes[i].*extent > 1 && stride[i] != expected) return false;
    expected *= task.axes[i].*extent;
  }
  return true;
}

// A scan takes each element twice, and has the cost of several more loads for each output.
int64_t loads_of_scan(const Axis& axis) {
  return 3 * ceil_divide(axis.stride, axis.base_dilation) + 6;
}

// Running sums pass from tile to tile, so they suit the first pass over long runs that are not cut.
bool can_slide(const WindowTask& task, int index) {
  constexpr int64_t kMinWindow = 5;
  constexpr int64_t kMaxSums = 1 << 20;
  const Axis& axis = task.axes[index];
  const int last = task.rank() - 1;
  const int row = innermost_window(task.axes);
  const Axis& inner = task.axes[row];
  const int64_t run = elements_inside(task.axes, row) *
                      (row > index ? inner.elements_under({0, inner.output}).count : 1);
  const auto is_untouched = [](const Axis& other) { return other.untouched(); };
  const auto grows = [](const Axis& other) { return other.output - other.input > other.input / 2; };
  return task.reduction.kernels->slide != nullptr && axis.stride == 1 && axis.dilation == 1 &&
         !axis.adaptive && axis.max_taps() >= kMinWindow && index < last &&
         std::all_of(task.axes.begin(), &axis, is_untouched) &&
         std::ranges::none_of(task.axes, grows) &&
         is_dense_from(task, task.stride.source, index + 1, &Axis::input) &&
         std::ranges::none_of(task.axes, &Axis::may_have_empty_windows) &&
         run >= 8 * task.reduction.kernels->width && elements_inside(task.axes, index) <= kMaxSums;
}

Method choose_method(const WindowTask& task, int index, bool is_innermost, bool in_pieces) {
  constexpr int64_t kMaxRowStride = 64;
  constexpr int64_t kMaxRowReach = 1 << 18;
  const Axis& axis = task.axes[index];
  const int width = task.reduction.kernels->width;
  const int64_t channels = elements_inside(task.axes, index);
  if (task.forces("scan")) return Method::scan;
  if (is_innermost && channels < width && !in_pieces) {
    const bool can_fold = 2 * channels <= width && axis.dilation == 1 && axis.phases == 1 &&
                          axis.base_dilation == 1 && axis.output <= axis.input;
    // Where rows cannot be split into phases, the other way is a scan with one lane in use.
    const int64_t max_overlap = axis.stride > kMaxRowStride ? 8 * width / channels : 4;
    const bool overlaps_little =
        axis.stride * channels >= 2 * width && axis.window / max_overlap <= axis.stride;
    const bool has_few_outputs = axis.output <= 2 && axis.max_taps() * channels >= width / 2;
    if (can_fold && !task.forces("rows") &&
        (task.forces("fold") || axis.adaptive || overlaps_little || has_few_outputs)) {
      return Method::fold;
    }
    if (!axis.repeats_windows && axis.phases <= Axis::kMaxPhases && axis.stride <= kMaxRowStride &&
        axis.max_reach(1) <= std::min(kMaxRowReach, 4 * std::min(axis.input, kMaxRowReach) + 16)) {
      return Method::row;
    }
  }
  if (can_slide(task, index) && !in_pieces && !task.forces("rows")) return Method::slide;
  const int64_t limit = axis.repeats_windows || task.forces("rows")
                            ? kMaxAxisTaps
                            : std::min(kMaxAxisTaps, loads_of_scan(axis));
  return axis.max_taps() <= limit ? Method::taps : Method::scan;
}

bool has_fewer_loads_in_one_pass(const WindowTask& task) {
  // Converting an element costs about as much as loading it.
  double cost = task.reduction.kernels->lanes_are_elements ? 1 : 2;
  double direct = cost;
  double separable = 0;
  for (const Axis& axis : task.axes) {
    if (axis.untouched()) continue;
    direct *= static_cast<double>(axis.max_taps());
    separable *= static_cast<double>(axis.stride) / static_cast<double>(axis.base_dilation);
    separable += cost * static_cast<double>(std::min(axis.max_taps(), loads_of_scan(axis))) + 2;
    cost = 1;
  }
  return direct <= std::max(separable, 2.0);
}

// One pass takes a step for each combination of its axes' phases or bins, and passes in turn only
// one for each phase or bin.
bool has_too_many_steps(const WindowTask& task) {
  constexpr double kMaxSteps = 32;
  constexpr int64_t kChannelsWorthAStep = 256;
  double steps = 1;
  for (const Axis& axis : task.axes)
    steps *= static_cast<double>(axis.repeats_windows ? std::min(axis.output, 2 * axis.input)
                                                      : axis.phases);
  return steps > kMaxSteps &&
         elements_inside(task.axes, innermost_window(task.axes)) < kChannelsWorthAStep;
}

// Whether vectors can run along rows as they are. Each output on a border is then a run of its own.
bool suits_bare_rows(const WindowTask& task) {
  constexpr int64_t kVectorsPerBorder = 32;
  const int row_axis = innermost_window(task.axes);
  if (row_axis < 0) return true;
  const ReducerKernels& kernels = *task.reduction.kernels;
  const Axis& row = task.axes[row_axis];
  const bool is_dense = takes_pairs(task) ? kernels.pairs[kAsElements][kAsElements] != nullptr &&
                                                row.window > 1 && row.dilation == 1
                                          : (row.stride == 1 && row.output > 1) ||
                                                takes_triples(task) || drops_odd_pixels(task);
  const int64_t vectors = row.output * elements_inside(task.axes, row_axis) / kernels.width;
  const bool is_long =
      vectors / kVectorsPerBorder >= std::max<int64_t>(row.output - row.interior.count, 1);
  return is_dense && is_dense_from(task, task.stride.source, row_axis, &Axis::input) &&
         std::ranges::none_of(task.axes, [&](const Axis& axis) {
           return axis.base_dilation > 1 || (axis.has_borders() && !is_long);
         });
}

// The same for a reducer that works in one pass, on a padded copy of the rows.
bool suits_padded_rows(const WindowTask& task) {
  const WindowProblem& problem = task.problem;
  const int last = task.rank() - 1;
  const Axis& row = task.axes[last];
  const Axis& forward = problem.axes[last];
  // The copy holds all that a window spans, and such a reducer cannot work in pieces.
  constexpr double kMaxWindowVolume = 1024;
  const int width = task.reduction.kernels->width;
  if (row.untouched() || row.adaptive || row.repeats_windows ||
      forward.span() > std::min<int64_t>(forward.input + 2, 64) ||
      forward.may_have_empty_windows() || problem.taps() > kMaxTaps ||
      problem.product([](const Axis& axis) { return axis.span(); }) > kMaxWindowVolume ||
      row.may_have_empty_windows()) {
    return false;
  }
  const bool is_unrolled = problem.taps() <= 9;
  const bool is_forced = task.forces("direct");
  if (task.tap_use != TapUse::argmax) {
    const int64_t min_row = (forward.window > forward.stride && !is_forced ? 2 : 1) * 2 * width;
    const bool has_kernel = forward.stride == 1 ? task.tap_use == TapUse::selection
                                                : forward.stride == 2 && row.phases == 2 &&
                                                      row.dilation == 1 && row.output >= min_row;
    return has_kernel && (is_unrolled || is_forced);
  }
  // A loop over many taps pays only on whole strips.
  if (!is_unrolled && !is_forced && row.output < kStripVectors * width) return false;
  // Its neighbours in the row must be so in an index too.
  const Index& unit = task.index_bytes == 1 ? problem.tap_stride : problem.index_stride;
  return row.stride <= std::min<int64_t>(3, row.window + width - 1) && unit[last] == 1 &&
         (row.dilation == 1 || row.before <= 0);
}

// Whether one pass beats the other ways to an argmax or a gradient, whose time does not grow with
// the window.
bool suits_tap_use(const WindowTask& task, double taps) {
  const WindowProblem& problem = task.problem;
  const int last = task.rank() - 1;
  if (task.tap_use == TapUse::weight)
    return task.forces("direct") || (taps <= 9 && !has_too_many_steps(task));
  double reach = 0;
  for (int i = 0; i <= last; ++i) {
    const Axis& axis = task.axes[i];
    if (axis.repeats_windows && (task.tap_use != TapUse::argmax || task.index_bytes == 1))
      return false;
    reach += static_cast<double>(axis.span()) * static_cast<double>(problem.index_stride[i]);
  }
  // A lane holds an index from the window's first, which must be the same for all channels.
  if (task.stride.other[last] != 1 ||
      (task.index_bytes > 1 &&
       (reach > INT32_MAX / 2 || (!task.along_rows && problem.index_stride[last] != 0)))) {
    return false;
  }
  // The keys of 64-bit values are not compared in vectors.
  const double worth = task.tap_use == TapUse::argmax && problem.dtype == DType::float64 ? 2.5 : 1;
  const double elements_per_output = problem.product(
      [](const Axis& axis) { return std::max(axis.input / axis.output, axis.stride); });
  // Keys cost much for each element, and a scatter little.
  const double max_taps = task.tap_use == TapUse::argmax ? worth * (16 + 9 * elements_per_output)
                                                         : 22 + 3 * elements_per_output;
  return task.forces("direct") || problem.taps() <= max_taps;
}

}  // namespace

bool takes_triples(const WindowTask& task) {
  const Axis& row = task.axes.back();
  return row.stride == 3 && row.window == 3 && row.dilation == 1 &&
         task.reduction.kernels->triples != nullptr;
}

int axis_of_tap_runs(const WindowTask& task) {
  constexpr double kMaxRun = 1 << 20;
  const WindowProblem& problem = task.problem;
  const int axis = innermost_window(task.axes);
  if (task.reduction.kernels->tap_runs == nullptr || axis < 0 ||
      problem.max_elements() <= kMaxAxisTaps || problem.max_elements() > kMaxRun) {
    return -1;
  }
  // Taps must come in the order of their indices.
  const Index& unit = task.index_bytes == 1 ? problem.tap_stride : problem.index_stride;
  return unit[axis] == 1 ? axis : -1;
}

bool drops_odd_pixels(const WindowTask& task) {
  const int last = task.rank() - 1;
  const int64_t pixel = task.axes[last].input * size_of(task.problem.dtype);
  return last > 0 && innermost_window(task.axes) == last - 1 && task.axes[last - 1].stride == 2 &&
         !task.axes[last - 1].adaptive && task.tap_use == TapUse::nothing && !task.staging &&
         task.axes[last].input < task.reduction.kernels->width && pixel <= kMaxDroppedPixelBytes &&
         !shuffles_all_phases(pixel, 2) &&
         is_dense_from(task, task.stride.source, last - 1, &Axis::input) &&
         is_dense_from(task, task.stride.target, last - 1, &Axis::output);
}

bool takes_pairs(const WindowTask& task) { return task.axes.back().stride == 2; }

bool suits_direct(const WindowTask& task) {
  if (!task.problem.override.kernel.empty() && !task.forces("direct")) return false;
  const ReducerKernels& kernels = *task.reduction.kernels;
  const int last = task.rank() - 1;
  const int runs = axis_of_tap_runs(task);
  double taps = 1;
  for (int i = 0; i <= last; ++i) {
    const int64_t listed = i == runs ? 1 : task.axes[i].max_taps();
    if (listed > (runs < 0 ? kMaxAxisTaps : kMaxTaps)) return false;
    taps *= static_cast<double>(listed);
  }
  if (taps > (task.tap_use == TapUse::argmax ? kMaxTaps : kMaxSummedTaps) ||
      kernels.taps[kAsElements][kAsElements] == nullptr ||
      !is_dense_from(task, task.stride.source, last, &Axis::input) ||
      !is_dense_from(task, task.stride.target, last, &Axis::output)) {
    return false;
  }
  const bool along_channels = task.axes[last].untouched() && task.axes[last].input >= kernels.width;
  if (task.tap_use != TapUse::nothing) {
    return (task.along_rows ? suits_padded_rows(task) : along_channels) &&
           suits_tap_use(task, taps);
  }
  return task.scaling != Scaling::inputs && (along_channels || suits_bare_rows(task)) &&
         (task.forces("direct") ||
          (has_fewer_loads_in_one_pass(task) && !has_too_many_steps(task)));
}

Schedule::Schedule(const WindowTask& task)
    : in_pieces(task.forces("pieces")), row_axis(innermost_window(task.axes)) {
  choose_passes(task);
  // Below these sizes L3 holds the tensors, and both cost more than they save.
  constexpr double kPrefetchedBytes = 16e6;
  constexpr double kStreamedBytes = 20e6;
  const double bytes = task.staging ? 0 : task.problem.tensor_bytes;
  const double growth = outputs_per_element(task.axes);
  const bool along_channels = is_direct() && row_axis + 1 < task.rank();
  // One pass along channels keeps memory busy by itself, unless it writes much. An argmax takes so
  // many instructions that it needs overlapping windows to load far enough ahead.
  const bool is_disjoint_argmax =
      task.tap_use == TapUse::argmax && task.problem.taps() * growth <= 1;
  prefetches =
      bytes >= kPrefetchedBytes && (!along_channels || growth >= 0.5 || is_disjoint_argmax);
  streams = bytes >= kStreamedBytes && along_channels && task.problem.desc.backward() &&
            growth >= 2 && task.problem.dtype == DType::float32 &&
            task.axes.back().output * sizeof(float) % kCacheLine == 0;
  choose_tile(task, *this);
}

std::string_view Schedule::name() const {
  const auto has = [&](Method method) {
    return std::ranges::find(passes, method, &Pass::method) != passes.end();
  };
  if (in_pieces) return "pieces";
  if (has(Method::direct)) return "direct";
  if (has(Method::fold)) return "fold";
  return has(Method::scan) || has(Method::slide) ? "scan" : "rows";
}

void Schedule::choose_passes(const WindowTask& task) {
  passes = {};
  may_skip_copy = false;
  if (!in_pieces && suits_direct(task)) {
    if (task.along_rows) passes.push_back({Method::copy});
    may_skip_copy =
        task.along_rows && task.scaling == Scaling::none && !is_half(task.problem.dtype);
    return passes.push_back({Method::direct});
  }

  // The innermost axis costs the most for an element, so it goes where the data is smallest: after
  // the axes that shrink, and before those that grow.
  const int last = task.rank() - 1;
  SmallVector<Pass, kMaxRank> windows;
  for (const bool growing : {false, true}) {
    for (int i = 0; i <= last; ++i) {
      const int index = growing ? last - i : i;
      const Axis& axis = task.axes[index];
      if (axis.untouched() || (axis.output - axis.input > axis.input / 2) != growing) continue;
      windows.push_back({choose_method(task, index, index == row_axis, in_pieces), index});
    }
  }

  const Method first = windows.empty() ? Method::copy : windows[0].method;
  const int dense_from = first == Method::fold ? row_axis : last;
  if (first == Method::copy || first == Method::row || task.scaling == Scaling::inputs ||
      !is_dense_from(task, task.stride.source, dense_from, &Axis::input)) {
    passes.push_back({Method::copy});
  }
  for (const Pass& pass : windows) passes.push_back(pass);
  if (first == Method::row) {
    const Axis& axis = task.axes[row_axis];
    may_skip_copy = task.reduction.kernels->lanes_are_elements && task.scaling != Scaling::inputs &&
                    !task.staging && row_axis <= 1 &&
                    is_dense_from(task, task.stride.source, 0, &Axis::input) &&
                    axis.base_dilation == 1 && axis.dilation == 1 && axis.window > 1 &&
                    !needs_blocks(axis.window, axis.stride);
  }
  if (in_pieces) return;

  const ReducerKernels& kernels = *task.reduction.kernels;
  const Pass& end = passes.back();
  bool finishes = passes.size() > 1 || (kernels.taps[kAsElements][kAsElements] != nullptr &&
                                        task.scaling != Scaling::inputs);
  if (end.method == Method::scan) finishes = kernels.lanes_are_elements;
  if (end.method == Method::fold || end.method == Method::slide) finishes = false;
  if (end.method == Method::row) finishes = task.axes[end.axis].phases == 1;
  if (!finishes || !is_dense_from(task, task.stride.target, last, &Axis::output)) {
    passes.push_back({Method::copy});
  }
}

}  // namespace poolkit::cpu
