// What the sample engine's forward pass and its two gradients share: the boxes, sorted and grouped,
// and views of the tensors in the form that the micro-kernels take.
#pragma once

#include <algorithm>
#include <atomic>
#include <new>
#include <vector>

#include "core/errors.h"
#include "cpu/base/scratch.h"
#include "cpu/base/tiling.h"
#include "cpu/sample/bins.h"
#include "cpu/sample/groups.h"
#include "cpu/sample/sample.h"

namespace poolkit::cpu {

/// The number of elements that `channels` take in scratch, with padding.
inline int64_t pitch_of(int64_t channels) {
  return ceil_divide(channels, kChannelGroup) * kChannelGroup;
}

/// Dense scratch that holds `part`, with `pitch` elements to a pixel.
inline Pixels scratch_pixels(const TypedPointer& pointer, const Rectangle& part, int64_t pitch) {
  const int64_t row_stride = part.columns.size() * pitch;
  return {pointer, -(part.rows.begin * row_stride + part.columns.begin * pitch), row_stride, pitch};
}

inline Span span_of(const Box& tile, int axis) {
  return {tile.begin[axis], tile.begin[axis] + tile.count[axis]};
}

/// Cuts `whole` into parts of at most these extents. An interrupt leaves out the rest.
template <class Visit>
void for_each_part(const Rectangle& whole, int64_t rows, int64_t columns, const Visit& visit) {
  Rectangle part;
  for (int64_t top = whole.rows.begin; top < whole.rows.end; top = part.rows.end) {
    part.rows = {top, top + std::min(rows, whole.rows.end - top)};
    for (int64_t left = whole.columns.begin; left < whole.columns.end; left = part.columns.end) {
      part.columns = {left, left + std::min(columns, whole.columns.end - left)};
      visit(part);
      if (part.area() < whole.area() && stop_requested()) return;
    }
  }
}

/// Calls `visit(call)`. If that would take long, it goes row by row until an interrupt.
template <class Visit>
void for_each_band(const SampleCall& call, const Visit& visit) {
  const auto steps_along = [](const Bins& bins) {
    if (bins.span.empty()) return 0.0;
    const Bin& last = bins[bins.span.end - 1];
    return static_cast<double>(bins.span.size() + last.first_tap + last.taps -
                               bins.bins->first_tap);
  };
  const double steps = steps_along(call.rows) * steps_along(call.columns) *
                       static_cast<double>(ceil_divide(call.channels, kChannelGroup));
  if (steps <= StopPoller::kPeriod) return visit(call);
  SampleCall band = call;
  for (int64_t row = call.rows.span.begin; row < call.rows.span.end && !stop_requested(); ++row) {
    band.rows = call.rows.part({row, row + 1});
    visit(band);
  }
}

/// The steps of a `StopPoller` to count for a box. A box of more than a whole period polls itself.
inline constexpr int64_t kStepsPerBox = StopPoller::kPeriod / 16;

class SampleContext {
 public:
  /// A thread's memory, for one tile.
  struct Workspace {
    TypedPointer packed;
    /// Holds a patch of y or dy.
    TypedPointer patch;
    /// The scratch that the caller of `run` asked for.
    Scratch own;
    BinTable spare{};
    StopPoller poller{};
  };

  SampleContext(const SampleProblem& sample_problem, const SampleKernel& kernel,
                std::vector<SampleBox> box_list, const Override& override, Executor& executor);

  const SampleProblem& problem;
  const SampleGeometry& geometry;
  const SampleSource source;
  const DType work;
  /// The maximum number of channels in a tile.
  const int64_t block;
  /// Sorted by image, then by top row. The order depends on the boxes alone.
  const std::vector<SampleBox> boxes;
  const std::vector<BoxGroup> groups;
  /// Estimates of the maximum number of taps of any bin, along each axis. They are at least 1.
  const int64_t row_taps;
  const int64_t column_taps;
  BinCache bins;

  bool packs() const { return source == SampleSource::packed && problem.reads_image(); }
  /// An estimate of the time for all boxes.
  double cycles() const;
  /// How large `Workspace::spare` may grow for this many of a box's bins along each axis.
  double tap_bytes(int64_t row_bins, int64_t column_bins) const;
  /// `extent`, or less if the override says so.
  int64_t limited(int64_t extent) const;
  /// Caches the bins, if that pays when each is requested `visits` times.
  void expect_visits(double visits);

  /// The group's pixels, with adjacent channels.
  Pixels image_of(const BoxGroup& group, const Span& channels, const Workspace& workspace) const;

  /// Whether the micro-kernels can work on this part of y or dy in place.
  bool is_direct(const Pixels& crop) const {
    return crop.channel_stride == 1 && crop.pointer.dtype == work;
  }

  /// Cuts bins into parts that fit `Workspace::patch`.
  template <class Visit>
  void for_each_patch(const Rectangle& whole, int64_t pitch, const Visit& visit) const {
    if (whole.empty()) return;
    const int64_t columns = limited(std::min(whole.columns.size(), kPatch / pitch));
    for_each_part(whole, limited(kPatch / (columns * pitch)), columns, visit);
  }

  /// Calls `visit(call)` for calls that cover `box_bins`, with dy as their crop.
  template <class Visit>
  void for_each_gradient(const SampleBox& box, const BoxBins& box_bins, const Pixels& image,
                         const Span& channels, const Workspace& workspace,
                         const Visit& visit) const {
    const Pixels dy = problem.pixels(problem.y, box.number, channels);
    const int64_t count = channels.size();
    if (is_direct(dy)) return for_each_band(call(image, dy, box_bins, count), visit);
    for_each_patch(box_bins.spans(), pitch_of(count), [&](const Rectangle& part) {
      const Pixels patch = scratch_pixels(workspace.patch, part, pitch_of(count));
      pack_pixels(dy, patch, part, count);
      for_each_band(call(image, patch, box_bins.part(part), count), visit);
    });
  }

  SampleCall call(const Pixels& image, const Pixels& crop, const BoxBins& box_bins,
                  int64_t channels) const {
    return {image, crop, box_bins.rows, box_bins.columns, channels, geometry.sampling().rule};
  }

  /// Calls `visit(tile, workspace)` on the executor's threads.
  template <class Visit>
  Status run(const Tiling& tiling, Workload workload, const Visit& visit) const {
    const int64_t packed = packed_elements();
    const int64_t patch = patch_elements();
    workload.scratch_bytes += scratch_bytes(packed, work) + scratch_bytes(patch, work);
    // Scratch this large is read at random, so it is rounded up to the size that gets huge pages.
    if (workload.scratch_bytes > kHugeScratch / 2) {
      workload.scratch_bytes = std::max(workload.scratch_bytes, kHugeScratch);
    }
    workload.tensor_bytes = tensor_bytes();
    if (tile_extent_ > 0) workload.cycles = 0x1p60;
    std::atomic<bool> exhausted = false;
    POOLKIT_RETURN_IF_ERROR(
        for_each_tile(tiling, workload, executor_, [&](const Box& tile, std::byte* memory) {
          Scratch scratch(memory);
          Workspace workspace{scratch.take(packed, work), scratch.take(patch, work), scratch};
          // The spare table grows as it needs to, and tasks must not throw.
          try {
            visit(tile, workspace);
          } catch (const std::bad_alloc&) {
            exhausted = true;
          }
        }));
    return exhausted ? out_of_memory() : Status();
  }

 private:
  // In elements: half of L1, for float32.
  static constexpr int64_t kPatch = 4096;
  static constexpr size_t kHugeScratch = 4 << 20;

  double tensor_bytes() const;
  int64_t packed_elements() const;
  int64_t patch_elements() const;

  int64_t tile_extent_;
  Executor& executor_;
};

Status sample_forward(SampleContext& context);
/// After `sample_forward` of averages of float32 or float64, if that may have overflowed.
Status redo_overflowed_bins(const SampleContext& context);
Status sample_image_grad(SampleContext& context);
Status sample_boxes_grad(SampleContext& context);

}  // namespace poolkit::cpu
