#include "cpu/window/pipeline/schedule.h"

#include <bit>
#include <cmath>

#include "core/types.h"
#include "cpu/base/tiling.h"

namespace poolkit::cpu {
namespace {

constexpr double kMaxScratchBytes = 32e6;

double real_volume(int rank, const Index& count) {
  double product = 1;
  for (int i = 0; i < rank; ++i) product *= static_cast<double>(count[i]);
  return product;
}

// The elements inside an axis, which for the innermost window are its channels.
int64_t elements_inside(const Axes& axes, int axis) {
  int64_t elements = 1;
  for (int i = axis + 1; i < axes.size(); ++i) elements *= axes[i].input;
  return elements;
}

// Whether the axes from `first` on are one run in memory.
bool is_dense_from(const WindowTask& task, const Index& stride, int first, int64_t Axis::* extent) {
  int64_t expected = 1;
  for (int i = task.rank() - 1; i >= first && !task.staging; --i) {
    if (task.axes[i].*extent > 1 && stride[i] != expected) return false;
    expected *= task.axes[i].*extent;
  }
  return true;
}

bool forces(const WindowTask& task, std::string_view kernel) {
  return task.problem.override.kernel == kernel;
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
  const auto is_untouched = [](const Axis& other) { return other.untouched(); };
  const auto grows = [](const Axis& other) { return other.output - other.input > other.input / 2; };
  return task.reduction.kernels->slide != nullptr && axis.stride == 1 && axis.dilation == 1 &&
         !axis.adaptive && axis.max_taps() >= kMinWindow && index < last &&
         std::all_of(task.axes.begin(), &axis, is_untouched) &&
         std::ranges::none_of(task.axes, grows) &&
         is_dense_from(task, task.stride.source, index + 1, &Axis::input) &&
         std::ranges::none_of(task.axes, &Axis::may_have_empty_windows) &&
         elements_inside(task.axes, std::max(index, innermost_window(task.axes) - 1)) >=
             8 * task.reduction.kernels->width &&
         elements_inside(task.axes, index) <= kMaxSums;
}

Method choose_method(const WindowTask& task, int index, bool is_innermost, bool in_pieces) {
  constexpr int64_t kMaxRowStride = 64;
  constexpr int64_t kMaxRowReach = 1 << 18;
  const Axis& axis = task.axes[index];
  const int width = task.reduction.kernels->width;
  const int64_t channels = elements_inside(task.axes, index);
  if (forces(task, "scan")) return Method::scan;
  if (is_innermost && channels < width && !in_pieces) {
    const bool can_fold = 2 * channels <= width && axis.dilation == 1 && axis.phases == 1 &&
                          axis.base_dilation == 1 && axis.output <= axis.input;
    const bool overlaps_little =
        axis.stride * channels >= 2 * width && axis.window <= 4 * axis.stride;
    const bool has_few_outputs = axis.output <= 2 && axis.max_taps() * channels >= width / 2;
    if (can_fold && !forces(task, "rows") &&
        (forces(task, "fold") || axis.adaptive || overlaps_little || has_few_outputs)) {
      return Method::fold;
    }
    if (!axis.repeats_windows && axis.phases <= Axis::kMaxPhases && axis.stride <= kMaxRowStride &&
        axis.max_reach(1) <= std::min(kMaxRowReach, 4 * std::min(axis.input, kMaxRowReach) + 16)) {
      return Method::row;
    }
  }
  if (can_slide(task, index) && !in_pieces && !forces(task, "rows")) return Method::slide;
  const int64_t limit = axis.repeats_windows || forces(task, "rows")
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

// Whether vectors can run along rows as they are. Each output on a border is then a run of its own.
bool suits_bare_rows(const WindowTask& task) {
  constexpr int64_t kVectorsPerBorder = 32;
  const int row_axis = innermost_window(task.axes);
  if (row_axis < 0) return true;
  const ReducerKernels& kernels = *task.reduction.kernels;
  const Axis& row = task.axes[row_axis];
  const bool is_dense = takes_pairs(task) ? kernels.pairs[kAsElements][kAsElements] != nullptr &&
                                                row.window > 1 && row.dilation == 1
                                          : row.stride == 1 && row.output > 1;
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
  const int width = task.reduction.kernels->width;
  if (row.untouched() || row.adaptive || row.repeats_windows ||
      forward.span() > std::min<int64_t>(forward.input + 2, 64) ||
      forward.may_have_empty_windows() || problem.taps() > kMaxTaps ||
      row.may_have_empty_windows()) {
    return false;
  }
  if (task.tap_use != TapUse::argmax) {
    return forward.stride == 1 ? task.tap_use == TapUse::selection
                               : forward.stride == 2 && row.phases == 2 && row.dilation == 1 &&
                                     row.output >= 2 * width;
  }
  // Its neighbours in the row must be so in an index too.
  const Index& unit = task.index_bytes == 1 ? problem.tap_stride : problem.index_stride;
  return row.stride <= 3 && unit[last] == 1 && (row.dilation == 1 || row.before <= 0);
}

// Whether one pass beats the other ways to an argmax or a gradient, whose time does not grow with
// the window.
bool suits_tap_use(const WindowTask& task, double taps) {
  const WindowProblem& problem = task.problem;
  const int last = task.rank() - 1;
  if (task.tap_use == TapUse::weight) return forces(task, "direct") || taps <= 9;
  double reach = 0;
  for (int i = 0; i <= last; ++i) {
    const Axis& axis = task.axes[i];
    if (axis.repeats_windows) return false;
    reach += static_cast<double>(axis.span()) * static_cast<double>(problem.index_stride[i]);
  }
  // A lane holds an index from the window's first, which must be the same for all channels.
  if (task.stride.other[last] != 1 ||
      (task.index_bytes > 1 &&
       (reach > INT32_MAX / 2 || (!task.along_rows && problem.index_stride[last] != 0)))) {
    return false;
  }
  return forces(task, "direct") ||
         problem.taps() <= 16 + 9 * problem.product([](const Axis& axis) { return axis.stride; });
}

// The bytes that a pass needs beside its source and its target, whose extents these are.
double work_bytes(const WindowTask& task, const Pass& pass, const Index& count) {
  if (pass.axis < 0) return 0;
  const Axis& axis = task.axes[pass.axis];
  const ReducerKernels& kernels = *task.reduction.kernels;
  const int64_t vector = int64_t{kernels.width} * kernels.lane_bytes;
  Index inside = count;
  std::fill_n(inside.begin(), pass.axis + 1, 1);
  const double channels = real_volume(task.rank(), inside);
  const double all = real_volume(task.rank(), count);
  const double lines = all / static_cast<double>(count[pass.axis]);
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  switch (pass.method) {
    case Method::taps: return axis.repeats_windows ? lines * kernels.lane_bytes : 0;
    case Method::slide: return 0;
    case Method::fold: return channels > 1 ? all / channels * real(vector) : 0;
    case Method::scan: {
      const int64_t block = scan_block(axis, count[pass.axis]);
      const double strips =
          std::min(real(strips_per_scan(block, vector)), std::ceil(lines / 4) * 4);
      const double suffix = lines < 2 ? kernels.lane_bytes : kStripVectors * real(vector);
      return (lines < 2 ? 1 : strips) * (real(block) * suffix + real(vector)) +
             real(strips_per_scan(block, vector) * kScanCarryVectors * vector);
    }
    default: {
      const int64_t reach = axis.max_reach(count[pass.axis]) * static_cast<int64_t>(channels);
      const int64_t pitch = padded_pitch(reach, kernels.width) * kernels.lane_bytes;
      const double rows = std::min(lines / channels, real(rows_per_chunk(axis, pitch)));
      const bool has_levels = needs_blocks(axis.window, 1);
      const int levels = has_levels ? std::bit_width(static_cast<uint64_t>(axis.window)) / 2 : 0;
      const bool splits = axis.stride > 2 ||
                          (axis.stride == 2 && (has_levels || channels > 1 || kernels.width == 1));
      const int buffers = levels + (splits ? 2 : 0) + (axis.phases > 1 ? 1 : 0);
      // Each phase of a stride, and each halving of it, has its own padding.
      const double padding =
          splits ? real(axis.stride + 1) * (kStripVectors * channels + 2 * kernels.width) : 0;
      const double overrun = splits ? real(axis.stride * kStripVectors * vector) : 0;
      return real(axis.phases) * rows * (real(buffers * pitch) + padding * kernels.lane_bytes) +
             overrun;
    }
  }
}

}  // namespace

bool takes_pairs(const WindowTask& task) { return task.axes.back().stride == 2; }

bool suits_direct(const WindowTask& task) {
  if (!task.problem.override.kernel.empty() && !forces(task, "direct")) return false;
  const ReducerKernels& kernels = *task.reduction.kernels;
  const int last = task.rank() - 1;
  double taps = 1;
  for (const Axis& axis : task.axes) {
    taps *= static_cast<double>(axis.max_taps());
    if (axis.max_taps() > kMaxAxisTaps) return false;
  }
  if (taps > kMaxTaps || kernels.taps[kAsElements][kAsElements] == nullptr ||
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
         (forces(task, "direct") || has_fewer_loads_in_one_pass(task));
}

int64_t rows_per_chunk(const Axis& axis, int64_t pitch_bytes) {
  const bool has_levels = needs_blocks(axis.max_taps(), axis.stride);
  return std::max<int64_t>((has_levels ? 16 << 10 : 64 << 10) / pitch_bytes, 1);
}

int64_t scan_block(const Axis& axis, int64_t outputs) {
  if (axis.adaptive) return 1;
  const int64_t stride = axis.dilation > 1 || axis.base_dilation > 1 ? 1 : axis.stride;
  return std::min(ceil_divide(axis.window, stride), ceil_divide(outputs, axis.phases));
}

int64_t strips_per_scan(int64_t block, int64_t vector_bytes) {
  constexpr int64_t kSuffixBytes = 192 << 10;
  constexpr int64_t kLongestRun = 4 << 10;
  const int64_t strip = kStripVectors * vector_bytes;
  return std::clamp<int64_t>(kSuffixBytes / strip / block, 1, kLongestRun / strip);
}

Schedule::Schedule(const WindowTask& task)
    : in_pieces(forces(task, "pieces")), row_axis(innermost_window(task.axes)) {
  choose_passes(task);
  // One pass keeps memory busy by itself, unless it writes about as much as it reads.
  double outputs = 1;
  double inputs = 1;
  for (const Axis& axis : task.axes) {
    outputs *= static_cast<double>(axis.output);
    inputs *= static_cast<double>(axis.input);
  }
  prefetches =
      task.problem.tensor_bytes >= (task.along_rows && outputs > inputs ? 1 : 16) * 1e6 &&
      !task.staging &&
      (passes[0].method != Method::direct || row_axis + 1 == task.rank() || 2 * outputs >= inputs);
  streams = is_direct() && row_axis + 1 < task.rank() && task.stores_values &&
            task.problem.dtype == DType::float32 && task.problem.tensor_bytes >= 20 * 1e6 &&
            2 * outputs >= inputs && !task.staging;
  choose_tile(task);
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

// Returns the bytes that a tile should keep in the cache. Sizes are worked out in floating point,
// since those of a tile that is far too large need not fit an integer.
double Schedule::lay_out(const WindowTask& task, const Index& outputs, const Index& elements) {
  const int rank = task.rank();
  const ReducerKernels& kernels = *task.reduction.kernels;
  const double lane = kernels.lane_bytes;
  const double output_count = real_volume(rank, outputs);
  const double element_count = real_volume(rank, elements);
  double hot = 0;
  scratch_bytes = 0;
  const auto take = [&](double bytes) {
    constexpr double kTooMany = 0x1p56;
    const size_t offset = scratch_bytes;
    hot += bytes;
    if (bytes > 0)
      scratch_bytes += buffer_bytes(static_cast<int64_t>(std::min(bytes, kTooMany)), 1);
    return offset;
  };

  if (task.staging) {
    loaded = take(element_count * lane);
    results = take(output_count * lane);
    per_output = take(output_count * task.staging->scratch_per_output);
    per_element = take(element_count * task.staging->scratch_per_element);
  }
  if (in_pieces) {
    partial = take(output_count * lane);
    totals = take(output_count * lane);
  }
  Index count = elements;
  double most_work = 0;
  for (int i = 0; i < passes.size(); ++i) {
    Pass& pass = passes[i];
    if (pass.axis >= 0) count[pass.axis] = outputs[pass.axis];
    most_work = std::max(most_work, work_bytes(task, pass, count));
    if (i + 1 == passes.size()) break;
    if (reads_padded_rows(passes[i + 1].method)) {
      const int64_t channels = elements_inside(task.axes, row_axis);
      row_reach = passes[i + 1].method == Method::fold
                      ? elements[row_axis]
                      : task.axes[row_axis].max_reach(outputs[row_axis]);
      const int64_t reach = row_reach * channels;
      pass.buffer = take((real_volume(row_axis, count) + 1) *
                         static_cast<double>(padded_pitch(reach, kernels.width)) * lane);
    } else {
      // Interleaving overruns by a strip for each phase.
      pass.buffer = take(real_volume(rank, count) * lane + (pass.method == Method::row ? 2048 : 0));
    }
  }

  if (task.along_rows && task.tap_use == TapUse::selection) {
    padded_indices =
        take((real_volume(row_axis, elements) + 1) * static_cast<double>(row_reach + 128));
  }
  if (passes[0].method == Method::slide) {
    sums = take(1.25 * lane * element_count /
                static_cast<double>(std::max<int64_t>(elements[passes[0].axis], 1)));
  }

  // These are touched only in part.
  const double buffers = hot;

  if (task.scaling != Scaling::none && passes[0].method != Method::direct &&
      std::ranges::any_of(task.problem.axes, &Axis::has_borders)) {
    divisors = take((is_integer(task.problem.dtype) ? 2 : 1) * lane *
                        (task.scaling == Scaling::inputs ? element_count : output_count) +
                    512);
  }
  work = take(most_work);
  const bool folds = name() == "fold";
  return buffers + (folds ? most_work : 0);
}

// Cutting an axis costs the elements that neighbouring tiles share, or shortens the runs in memory.
// The tile goes into the smallest cache that it can reach at a low cost of either kind.
void Schedule::choose_tile(const WindowTask& task) {
  struct Level {
    double bytes;
    /// A tile is at least this many times as long as what it shares.
    int64_t halos;
    int64_t run_bytes;
  };
  const int rank = task.rank();
  const int size = size_of(task.problem.dtype);
  const double limit = std::max(kMaxScratchBytes, 0.5 * task.problem.tensor_bytes);
  const std::array levels{
      Level{1024.0 * 24, 16, 8 << 10}, Level{256 << 10, 8, task.staging ? 128 : 1024},
      Level{512 << 10, 4, task.staging ? 64 : 256}, Level{8 << 20, 4, task.staging ? 64 : 256}};

  double elements_per_output = 1;
  for (const Axis& axis : task.axes)
    elements_per_output *= static_cast<double>(axis.input) / static_cast<double>(axis.output);
  const double streamed_bytes = prefetches ? 96 << 10 : 256 << 10;
  const auto fits = [&](const Index& outputs, double bytes) {
    const Index elements = max_elements_under(task.axes, outputs);
    const double hot = lay_out(task, outputs, elements);
    if (bytes == limit) return static_cast<double>(scratch_bytes) <= limit;
    // What merely streams through the cache bounds a tile too, so that there are enough to share.
    double streamed = real_volume(rank, outputs);
    streamed += streamed * elements_per_output;
    return hot <= bytes && (bytes > levels[0].bytes || streamed * size <= streamed_bytes);
  };
  const auto is_free = [&](int i) {
    return task.axes[i].untouched()
               ? i < row_axis
               : !task.staging && (passes[0].method == Method::direct || passes[0].axis == i);
  };
  // The extents that a tile should be a multiple of.
  Index unit{};
  for (int i = 0; i < rank; ++i) unit[i] = std::min(task.axes[i].phases, Axis::kMaxPhases);
  for (const Pass& pass : passes) {
    if (pass.axis < 0) continue;
    const Axis& axis = task.axes[pass.axis];
    // A strip of a scan takes four short runs.
    if (pass.method == Method::scan && pass.axis > 0 &&
        elements_inside(task.axes, pass.axis) < kStripVectors * task.reduction.kernels->width) {
      unit[pass.axis - 1] = std::max<int64_t>(unit[pass.axis - 1], kStripVectors);
    }
    if (pass.method == Method::scan && axis.dilation == 1) {
      unit[pass.axis] *= scan_block(axis, axis.output) / axis.phases + (axis.phases > 1 ? 1 : 0);
    } else if (pass.method == Method::scan) {
      unit[pass.axis] = axis.span();
    }
  }
  constexpr double kSmallPlane = 128 << 10;
  const auto fits_whole = [&](int axis) {
    Index outputs{};
    for (int i = 0; i < rank; ++i) outputs[i] = i < axis ? 1 : task.axes[i].output;
    return lay_out(task, outputs, max_elements_under(task.axes, outputs)) +
               real_volume(rank, outputs) * size <=
           kSmallPlane;
  };
  const auto shortest = [&](int i, const Level& level) -> int64_t {
    const Axis& axis = task.axes[i];
    if (passes[0].method == Method::slide && i > passes[0].axis) return axis.output;
    if (i > row_axis) {
      // A reducer with indices, and a row of pixels, need all the channels that they were chosen
      // for.
      const bool needs_all = task.tap_use == TapUse::argmax || task.tap_use == TapUse::selection ||
                             elements_inside(task.axes, row_axis) < task.reduction.kernels->width;
      if (needs_all && level.halos >= 0 && (!in_pieces || level.halos > 0)) return axis.output;
      const int lane = task.reduction.kernels->lane_bytes;
      return std::max<int64_t>(level.run_bytes / lane / elements_inside(task.axes, i), 1);
    }
    if (level.halos == 0) return 1;
    const int64_t halo = is_free(i) ? 0 : std::max<int64_t>(axis.span() - axis.stride, 0);
    // A tile at a border takes other steps than the last, and working those out takes time.
    if ((axis.has_borders() || i == row_axis) && level.bytes < kSmallPlane && fits_whole(i))
      return axis.output;
    int64_t extent = std::max(
        ceil_divide(std::min<int64_t>(halo, INT64_MAX / 16) * level.halos, axis.stride), unit[i]);
    if (i == row_axis) {
      extent = std::max(extent,
                        level.run_bytes / size / elements_inside(task.axes, i) / axis.stride / 4);
    }
    return extent;
  };
  // Halves the axes, from the outermost on, until the tile fits.
  const auto shrink = [&](Index& outputs, const Level& level, bool only_free) {
    for (int i = 0; i < rank; ++i) {
      if (only_free && !is_free(i)) break;
      const int64_t least = shortest(i, level);
      while (outputs[i] > least && !fits(outputs, level.bytes)) {
        const int64_t shorter = std::max(outputs[i] - std::max<int64_t>(outputs[i] / 3, 1), least);
        const int64_t step = shorter > unit[i] ? unit[i] : 1;
        const int64_t even =
            even_part(ceil_divide(task.axes[i].output, step), shorter / step) * step;
        outputs[i] = std::max(even, least);
      }
    }
    return fits(outputs, level.bytes);
  };

  for (int i = 0; i < rank; ++i) tile[i] = task.axes[i].output;
  bool found = shrink(tile, levels[0], true);
  for (const Level& level : levels) {
    Index smaller = tile;
    if (found || !shrink(smaller, level, false)) continue;
    tile = smaller;
    found = true;
  }
  if (!found) found = shrink(tile, {limit, 1, 64}, false);
  if (Index smaller = tile; !found && shrink(smaller, {limit, 0, 1}, false) &&
                            real_volume(rank, smaller) * 64 >= real_volume(rank, tile)) {
    tile = smaller;
    found = true;
  }
  if (const int64_t extent = task.problem.override.tile_extent; extent > 0) {
    for (int i = 0; i < rank; ++i) {
      if (shortest(i, {0, 0, 1}) == 1) tile[i] = std::min(tile[i], extent);
    }
  }
  for (int i = 0; passes[0].method == Method::slide && i < passes[0].axis; ++i) tile[i] = 1;
  if (!found || in_pieces) return choose_pieces(task, kMaxScratchBytes);
  piece = max_elements_under(task.axes, tile);
  lay_out(task, tile, piece);
}

// Halves the longest extent of the tile or of the piece until both fit.
void Schedule::choose_pieces(const WindowTask& task, double limit) {
  const int rank = task.rank();
  in_pieces = true;
  choose_passes(task);
  piece = max_elements_under(task.axes, tile);
  for (int i = 0; i <= row_axis; ++i) {
    if (forces(task, "pieces") && !task.axes[i].untouched())
      piece[i] = ceil_divide<int64_t>(piece[i], 3);
  }
  for (lay_out(task, tile, piece); static_cast<double>(scratch_bytes) > limit;
       lay_out(task, tile, piece)) {
    int longest = 0;
    for (int i = 1; i < rank; ++i) {
      if (std::max(tile[i], piece[i]) > std::max(tile[longest], piece[longest])) longest = i;
    }
    int64_t& extent = tile[longest] >= piece[longest] ? tile[longest] : piece[longest];
    extent = ceil_divide<int64_t>(extent, 2);
    piece[longest] = std::min(piece[longest], task.axes[longest].max_elements_under(tile[longest]));
  }
}

}  // namespace poolkit::cpu
