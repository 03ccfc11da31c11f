// The layout of a thread's scratch. Sizes are worked out in floating point, since those of a tile
// that is far too large need not fit an integer.

#include <bit>
#include <cmath>

#include "core/types.h"
#include "cpu/window/pipeline/schedule.h"

namespace poolkit::cpu {
namespace {

// A row of this many pixels is far too long already, and its size in bytes still fits.
constexpr int64_t kFarTooLong = int64_t{1} << 40;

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
    case Method::taps: {
      const int64_t pixels = std::min(count[pass.axis], kMaxRepeatedSegments);
      return axis.repeats_windows ? lines * real(pixels * kernels.lane_bytes) : 0;
    }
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
      const int64_t reach =
          std::min(axis.max_reach(count[pass.axis]), kFarTooLong) * static_cast<int64_t>(channels);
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
  constexpr int64_t kLongestRun = 8 << 10;
  const int64_t strip = kStripVectors * vector_bytes;
  return std::clamp<int64_t>(kSuffixBytes / strip / block, 1, kLongestRun / strip);
}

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
    at.loaded = take(element_count * lane);
    at.results = take(output_count * lane);
    at.per_output = take(output_count * task.staging->scratch_per_output);
    at.per_element = take(element_count * task.staging->scratch_per_element);
  }
  if (in_pieces) {
    at.partial = take(output_count * lane);
    at.totals = take(output_count * lane);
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
      row_reach = std::min(row_reach, kFarTooLong);
      const int64_t reach = row_reach * channels;
      pass.buffer = take((real_volume(row_axis, count) + 1) *
                         static_cast<double>(padded_pitch(reach, kernels.width)) * lane);
    } else {
      // Interleaving overruns by a strip for each phase.
      pass.buffer = take(real_volume(rank, count) * lane + (pass.method == Method::row ? 2048 : 0));
    }
  }

  if (task.along_rows && task.tap_use == TapUse::selection) {
    at.padded_indices =
        take((real_volume(row_axis, elements) + 1) * static_cast<double>(row_reach + 128));
  }
  if (passes[0].method == Method::slide) {
    at.sums = take(1.25 * lane * element_count /
                   static_cast<double>(std::max<int64_t>(elements[passes[0].axis], 1)));
  }

  // These are touched only in part.
  const double buffers = hot;

  if (task.scaling != Scaling::none && passes[0].method != Method::direct &&
      std::ranges::any_of(task.problem.axes, &Axis::has_borders)) {
    at.divisors = take((is_integer(task.problem.dtype) ? 2 : 1) * lane *
                           (task.scaling == Scaling::inputs ? element_count : output_count) +
                       512);
  }
  at.work = take(most_work);
  const bool folds = name() == "fold";
  return buffers + (folds ? most_work : 0);
}

}  // namespace poolkit::cpu
