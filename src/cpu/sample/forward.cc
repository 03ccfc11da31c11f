// The forward pass of `crop_and_resize` and `roi_align`. A tile is some bins and channels of a
// group of boxes.

#include <tuple>

#include "core/threads/interrupt.h"
#include "cpu/sample/context.h"

namespace poolkit::cpu {
namespace {

using Workspace = SampleContext::Workspace;

constexpr double kTileCycles = 400'000;
// A result this large would not stay in any cache. Non-temporal stores leave the next op a cold
// one, and on Zen 4 they are slower than ordinary stores if a tile goes through scratch first.
constexpr int64_t kStreamedElements = 1 << 24;

// Where a part of planar y starts, if it is one run of memory.
const std::byte* dense_start(const Pixels& y, const Rectangle& part, int64_t channels) {
  const bool dense = y.column_stride == 1 && y.row_stride == part.columns.size() &&
                     (channels == 1 || y.channel_stride == part.area());
  return dense ? y.pointer.plus(y.at(part.rows.begin, part.columns.begin)).data : nullptr;
}

void write_bins(const SampleContext& context, const Pixels& image, const BoxBins& bins,
                const Pixels& y, int64_t channels, double outside, const Workspace& workspace) {
  const auto sample = [&](const SampleCall& band) { sample_bins(band, outside); };
  if (context.is_direct(y)) {
    SampleCall call = context.call(image, y, bins, channels);
    call.non_temporal =
        element_count(context.geometry.output_shape()) >= context.limited(kStreamedElements);
    return for_each_band(call, sample);
  }
  context.for_each_patch(bins.spans(), channels, [&](const Rectangle& part) {
    const Pixels patch = scratch_pixels(workspace.patch, part, channels);
    SampleCall call = context.call(image, patch, bins.part(part), channels);
    call.upcoming = dense_start(y, part, channels);
    for_each_band(call, sample);
    unpack_pixels(patch, y, part, channels);
  });
}

void fill_bins(const SampleContext& context, const Rectangle& bins, const Pixels& y,
               int64_t channels, double value, const Workspace& workspace) {
  static constexpr Bin kEmpty{0, 0, true};
  const Bins one{{0, 1}, &kEmpty, nullptr};
  const Pixels pixel{workspace.patch};
  sample_bins(context.call({{nullptr, context.work}}, pixel, {one, one}, channels), value);
  const int64_t rows = ceil_divide(StopPoller::kPeriod, bins.columns.size() * channels);
  for_each_part(bins, rows, StopPoller::kPeriod,
                [&](const Rectangle& part) { unpack_pixels(pixel, y, part, channels); });
}

Pixels plane_of(const Pixels& pixels, int64_t channel) {
  return {pixels.pointer, pixels.offset + channel * pixels.channel_stride, pixels.row_stride,
          pixels.column_stride};
}

void write_planes(const SampleContext& context, const Pixels& image, const BoxBins& bins,
                  const Pixels& y, int64_t channels, double outside, const Workspace& workspace) {
  for_each_part(bins.spans(), bins.rows.span.size(), kMaxPlaneColumns, [&](const Rectangle& part) {
    if (crop_planes(context.call(image, y, bins.part(part), channels), outside)) return;
    for (int64_t channel = 0; channel < channels; ++channel) {
      write_bins(context, plane_of(image, channel), bins.part(part), plane_of(y, channel), 1,
                 outside, workspace);
    }
  });
}

void write_part(const SampleContext& context, int64_t index, const Pixels& image,
                const Rectangle& part, const Span& channels, Workspace& workspace) {
  const SampleBox& box = context.boxes[index];
  const Pixels y = context.problem.pixels(context.problem.y, box.number, channels);
  const double outside = box.image == SampleBox::kSkipped ? 0 : context.geometry.sampling().outside;
  if (box.bounds.empty()) return fill_bins(context, part, y, channels.size(), outside, workspace);
  const auto write = context.source == SampleSource::planes ? write_planes : write_bins;
  write(context, image, context.bins.part(index, part, workspace.spare), y, channels.size(),
        outside, workspace);
}

// Box by box, an image with many channels is read from memory again for each box over a pixel.
bool prefers_row_order(const SampleContext& context) {
  constexpr int64_t kLongRow = 1024;
  const SampleGeometry& geometry = context.geometry;
  return context.source == SampleSource::in_place && context.boxes.size() > 1 &&
         context.block > 1 && geometry.columns().bins * context.block >= context.limited(kLongRow);
}

// Computes the rows of all boxes in the order of the image rows that they read, which then stay in
// the cache. The list of rows is under 1% of the result's size.
Status sample_in_row_order(SampleContext& context, double cycles) {
  struct Row {
    int64_t pixel;
    int64_t box;
    int64_t bin;
  };
  const SampleGeometry& geometry = context.geometry;
  const int64_t bins = geometry.rows().bins;
  context.expect_visits(static_cast<double>(bins));
  std::vector<Row> rows;
  rows.reserve(context.boxes.size() * bins);
  BinTable spare;
  StopPoller poller;
  for (int64_t index = 0; index < std::ssize(context.boxes); ++index) {
    if (poller.stops_after(kStepsPerBox)) return check_interrupt();
    const bool reads = !context.boxes[index].bounds.empty();
    const Bins down = reads ? context.bins.part(index, {{0, bins}, {0, 1}}, spare).rows : Bins{};
    for (int64_t bin = 0; bin < bins; ++bin) {
      rows.push_back(
          {reads && down[bin].taps > 0 ? down.taps_of(down[bin])->pixel : 0, index, bin});
    }
  }
  std::sort(rows.begin(), rows.end(), [&](const Row& a, const Row& b) {
    return std::tuple(context.boxes[a.box].image, a.pixel, a.box, a.bin) <
           std::tuple(context.boxes[b.box].image, b.pixel, b.box, b.bin);
  });

  const Index extent{geometry.channels(), std::ssize(rows)};
  const int64_t length =
      fill_tile(1, {extent[1]}, kTileCycles * static_cast<double>(extent[1]) / cycles)[0];
  const Tiling tiling(2, {{}, extent}, {context.block, context.limited(length)});
  const Workload workload{.cycles = cycles,
                          .allocated_bytes = context.tap_bytes(1, geometry.columns().bins)};
  return context.run(tiling, workload, [&](const Box& at, Workspace& workspace) {
    const Span channels = span_of(at, 0);
    for (const Row& row : std::span(rows).subspan(at.begin[1], at.count[1])) {
      if (workspace.poller.stops_after(kStepsPerBox)) return;
      write_part(context, row.box, context.image_of(context.groups[row.box], channels, workspace),
                 {{row.bin, row.bin + 1}, {0, geometry.columns().bins}}, channels, workspace);
    }
  });
}

}  // namespace

Status sample_forward(SampleContext& context) {
  const SampleGeometry& geometry = context.geometry;
  const int64_t rows = geometry.rows().bins;
  const int64_t columns = geometry.columns().bins;
  const int64_t blocks = ceil_divide(geometry.channels(), context.block);
  const double cycles = context.cycles();
  if (prefers_row_order(context)) return sample_in_row_order(context, cycles);

  // The axes are channels, groups, rows and columns. To cut a group's bins would repeat its
  // packing.
  Index tile{1, 1, rows, columns};
  if (!context.packs()) {
    const int64_t boxes = std::ssize(context.boxes);
    const double bins = static_cast<double>(boxes * rows * columns * blocks);
    tile = fill_tile(4, {1, boxes, rows, columns}, kTileCycles * bins / cycles);
  }
  for (int64_t& extent : tile) extent = context.limited(extent);
  tile[0] = context.block;
  context.expect_visits(static_cast<double>(blocks * ceil_divide(rows, tile[2])));

  const Tiling tiling(4, {{}, {geometry.channels(), std::ssize(context.groups), rows, columns}},
                      tile);
  const Workload workload{.cycles = cycles, .allocated_bytes = context.tap_bytes(tile[2], tile[3])};
  return context.run(tiling, workload, [&](const Box& at, Workspace& workspace) {
    const Span channels = span_of(at, 0);
    const Rectangle part{span_of(at, 2), span_of(at, 3)};
    for (const BoxGroup& group : std::span(context.groups).subspan(at.begin[1], at.count[1])) {
      const Pixels image = context.image_of(group, channels, workspace);
      for (int64_t index = group.boxes.begin; index < group.boxes.end; ++index) {
        if (workspace.poller.stops_after(kStepsPerBox)) return;
        write_part(context, index, image, part, channels, workspace);
      }
    }
  });
}

}  // namespace poolkit::cpu
