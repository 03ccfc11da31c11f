// Crops and pooled regions. A tile is some bins and channels of a group of boxes.

#include <tuple>

#include "cpu/sample/context.h"

namespace poolkit::cpu {
namespace {

using Workspace = SampleJob::Workspace;

constexpr double kTileCycles = 400'000;
// A result this large would not stay in any cache.
constexpr int64_t kStreamedElements = 1 << 24;

// Where a part of planar y starts, if it is one run of memory.
const std::byte* dense_start(const Pixels& y, const Rectangle& part, int64_t channels) {
  const bool dense = y.column_step == 1 && y.row_step == part.columns.size() &&
                     (channels == 1 || y.channel_step == part.area());
  return dense ? y.place.plus(y.at(part.rows.begin, part.columns.begin)).data : nullptr;
}

void write_bins(const SampleJob& job, const Pixels& image, const BoxBins& bins, const Pixels& y,
                int64_t channels, double outside, const Workspace& workspace) {
  if (job.is_direct(y)) {
    SampleCall call = job.call(image, y, bins, channels);
    call.streams = element_count(job.geometry.output_shape()) >= job.limited(kStreamedElements);
    return sample_bins(call, outside);
  }
  job.for_each_patch(bins.spans(), channels, [&](const Rectangle& part) {
    const Pixels patch = scratch_pixels(workspace.patch, part, channels);
    SampleCall call = job.call(image, patch, bins.part(part), channels);
    call.upcoming = dense_start(y, part, channels);
    sample_bins(call, outside);
    unpack_pixels(patch, y, part, channels);
  });
}

void fill_bins(const SampleJob& job, const Rectangle& bins, const Pixels& y, int64_t channels,
               double value, const Workspace& workspace) {
  static constexpr Bin kEmpty{0, 0, true};
  const Bins one{{0, 1}, &kEmpty, nullptr};
  const Pixels pixel{workspace.patch};
  sample_bins(job.call({{nullptr, job.work}}, pixel, {one, one}, channels), value);
  unpack_pixels(pixel, y, bins, channels);
}

Pixels plane_of(const Pixels& pixels, int64_t channel) {
  return {pixels.place, pixels.offset + channel * pixels.channel_step, pixels.row_step,
          pixels.column_step};
}

void write_planes(const SampleJob& job, const Pixels& image, const BoxBins& bins, const Pixels& y,
                  int64_t channels, double outside, const Workspace& workspace) {
  for_each_part(bins.spans(), bins.rows.span.size(), kMaxPlaneColumns, [&](const Rectangle& part) {
    if (crop_planes(job.call(image, y, bins.part(part), channels), outside)) return;
    for (int64_t channel = 0; channel < channels; ++channel) {
      write_bins(job, plane_of(image, channel), bins.part(part), plane_of(y, channel), 1, outside,
                 workspace);
    }
  });
}

void write_part(const SampleJob& job, int64_t index, const Pixels& image, const Rectangle& part,
                const Span& channels, Workspace& workspace) {
  const SampleBox& box = job.boxes[index];
  const Pixels y = job.problem.pixels(job.problem.y, box.number, channels);
  const double outside = box.image == SampleBox::kSkipped ? 0 : job.geometry.sampling().outside;
  if (box.reach.empty()) return fill_bins(job, part, y, channels.size(), outside, workspace);
  const auto write = job.source == SampleSource::planes ? write_planes : write_bins;
  write(job, image, job.bins.part(index, part, workspace.spare), y, channels.size(), outside,
        workspace);
}

// Box by box, an image with many channels is read from memory again for each box over a pixel.
bool goes_down_the_image(const SampleJob& job) {
  constexpr int64_t kLongRow = 1024;
  const SampleGeometry& geometry = job.geometry;
  return job.source == SampleSource::in_place && geometry.boxes() > 1 && job.block > 1 &&
         geometry.columns().bins * job.block >= job.limited(kLongRow);
}

// The rows of all boxes in the order of the pixels that they read, which then stay in the cache.
// The list is under 1% of the result's size.
Status sample_down_the_image(SampleJob& job, double cycles) {
  struct Row {
    int64_t pixel;
    int64_t box;
    int64_t bin;
  };
  const SampleGeometry& geometry = job.geometry;
  const int64_t bins = geometry.rows().bins;
  job.expect_visits(static_cast<double>(bins));
  std::vector<Row> rows;
  rows.reserve(geometry.boxes() * bins);
  BinTable spare;
  for (int64_t index = 0; index < geometry.boxes(); ++index) {
    const bool reads = !job.boxes[index].reach.empty();
    const Bins down = reads ? job.bins.part(index, {{0, bins}, {0, 1}}, spare).rows : Bins{};
    for (int64_t bin = 0; bin < bins; ++bin) {
      rows.push_back(
          {reads && down[bin].taps > 0 ? down.taps_of(down[bin])->pixel : 0, index, bin});
    }
  }
  std::sort(rows.begin(), rows.end(), [&](const Row& a, const Row& b) {
    return std::tuple(job.boxes[a.box].image, a.pixel, a.box, a.bin) <
           std::tuple(job.boxes[b.box].image, b.pixel, b.box, b.bin);
  });

  const Index extent{geometry.channels(), std::ssize(rows)};
  const int64_t length =
      fill_tile(1, {extent[1]}, kTileCycles * static_cast<double>(extent[1]) / cycles)[0];
  const Tiling tiling(2, {{}, extent}, {job.block, job.limited(length)});
  return job.run(tiling, {cycles}, [&](const Box& at, Workspace& workspace) {
    const Span channels = span_of(at, 0);
    for (const Row& row : std::span(rows).subspan(at.begin[1], at.count[1])) {
      write_part(job, row.box, job.image_of(job.groups[row.box], channels, workspace),
                 {{row.bin, row.bin + 1}, {0, geometry.columns().bins}}, channels, workspace);
    }
  });
}

}  // namespace

Status sample_forward(SampleJob& job) {
  const SampleGeometry& geometry = job.geometry;
  const int64_t rows = geometry.rows().bins;
  const int64_t columns = geometry.columns().bins;
  const int64_t blocks = ceil_divide(geometry.channels(), job.block);
  const double cycles = job.cycles();
  if (goes_down_the_image(job)) return sample_down_the_image(job, cycles);

  // The axes are channels, groups, rows and columns. To cut a group's bins would repeat its
  // packing.
  Index tile{1, 1, rows, columns};
  if (!job.packs()) {
    const double bins = static_cast<double>(geometry.boxes() * rows * columns * blocks);
    tile = fill_tile(4, {1, geometry.boxes(), rows, columns}, kTileCycles * bins / cycles);
  }
  for (int64_t& extent : tile) extent = job.limited(extent);
  tile[0] = job.block;
  job.expect_visits(static_cast<double>(blocks * ceil_divide(rows, tile[2])));

  const Tiling tiling(4, {{}, {geometry.channels(), std::ssize(job.groups), rows, columns}}, tile);
  return job.run(tiling, {cycles}, [&](const Box& at, Workspace& workspace) {
    const Span channels = span_of(at, 0);
    const Rectangle part{span_of(at, 2), span_of(at, 3)};
    for (const BoxGroup& group : std::span(job.groups).subspan(at.begin[1], at.count[1])) {
      const Pixels image = job.image_of(group, channels, workspace);
      for (int64_t index = group.boxes.begin; index < group.boxes.end; ++index) {
        write_part(job, index, image, part, channels, workspace);
      }
    }
  });
}

}  // namespace poolkit::cpu
