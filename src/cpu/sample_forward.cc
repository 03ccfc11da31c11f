// Crops and pooled regions. A tile is some bins and channels of a group of boxes.

#include <array>

#include "cpu/sample_job.h"

namespace poolkit::cpu {
namespace {

using Workspace = SampleJob::Workspace;

constexpr double kTileCycles = 400'000;
// The elements in each of the two buffers of blended rows, unless one row needs more.
constexpr int64_t kBlendedElements = 4096;
constexpr int64_t kMaxBlendedRows = 16;

// Bin i is pixel i.
Bins identity_bins(const Span& span) {
  struct Table {
    std::array<Bin, kMaxBlendedRows> bins;
    std::array<Tap, kMaxBlendedRows> taps;
  };
  static constexpr Table kTable = [] {
    Table table{};
    for (int32_t i = 0; i < kMaxBlendedRows; ++i) {
      table.bins[i] = {i, 1, false};
      table.taps[i] = {i, 1, 1};
    }
    return table;
  }();
  return {span, kTable.bins.data(), kTable.taps.data()};
}

void write_bins(const SampleJob& job, const Pixels& image, const BoxBins& bins, const Pixels& y,
                int64_t channels, double outside, const Workspace& workspace) {
  if (job.is_direct(y)) return sample_bins(job.call(image, y, bins, channels), outside);
  job.for_each_patch(bins.spans(), channels, [&](const Rectangle& part) {
    const Pixels patch = scratch_pixels(workspace.patch, part, channels);
    sample_bins(job.call(image, patch, bins.part(part), channels), outside);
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

// For planes: sums each bin's rows with vectors along them, and packs only those sums.
void write_by_rows(const SampleJob& job, const Pixels& image, const Span& reach,
                   const BoxBins& bins, const Pixels& y, int64_t channels,
                   const std::array<Place, 2>& buffers, const Workspace& workspace) {
  const double outside = job.geometry.sampling().outside;
  const int64_t length = reach.size();
  const int64_t most_rows =
      std::clamp<int64_t>(kBlendedElements / (length * kChannelGroup), 1, kMaxBlendedRows);
  // To the micro-kernel, the planes are columns and the pixels of a row are channels.
  const Pixels planes{image.place, image.at(0, reach.begin), image.row_step, image.channel_step};
  for (Span rows{bins.rows.span.begin, 0}; rows.begin < bins.rows.span.end; rows.begin = rows.end) {
    rows.end = rows.begin + 1;
    if (bins.rows[rows.begin].taps == 0) {
      fill_bins(job, {rows, bins.columns.span}, y, channels, outside, workspace);
      continue;
    }
    while (rows.end < bins.rows.span.end && rows.size() < most_rows &&
           bins.rows[rows.end].taps > 0) {
      ++rows.end;
    }
    const Pixels sums = scratch_pixels(buffers[0], {rows, {0, channels}}, length);
    sample_bins(
        job.call(planes, sums, {bins.rows.part(rows), identity_bins({0, channels})}, length), 0);
    const Rectangle part{{0, rows.size()}, reach};
    const Pixels packed = scratch_pixels(buffers[1], part, kChannelGroup);
    pack_pixels({buffers[0], -reach.begin, sums.row_step, 1, length}, packed, part, channels);
    write_bins(job, packed, {identity_bins(rows), bins.columns}, y, channels, outside, workspace);
  }
}

int64_t blended_elements(const SampleJob& job) {
  if (job.source != SampleSource::blended_rows) return 0;
  int64_t length = 0;
  for (const SampleBox& box : job.boxes) length = std::max(length, box.reach.columns.size());
  return std::max(length * kChannelGroup, kBlendedElements);
}

}  // namespace

Status sample_forward(SampleJob& job) {
  const SampleGeometry& geometry = job.geometry;
  const int64_t rows = geometry.rows().bins;
  const int64_t columns = geometry.columns().bins;
  const int64_t blocks = ceil_divide(geometry.channels(), job.block);
  const double cycles = job.cycles();

  // The axes are channels, groups, rows and columns. To cut a group's bins would repeat its
  // packing.
  Index tile{1, 1, rows, columns};
  if (!job.packs()) {
    const double bins = static_cast<double>(geometry.boxes() * rows * columns * blocks);
    tile = fill_tile(4, {1, geometry.boxes(), rows, columns}, kTileCycles * bins / cycles);
    if (job.source == SampleSource::blended_rows) tile[3] = columns;
  }
  for (int64_t& extent : tile) extent = job.limited(extent);
  tile[0] = job.block;
  job.expect_visits(static_cast<double>(blocks * ceil_divide(rows, tile[2])));

  const int64_t blended = blended_elements(job);
  const Tiling tiling(4, {{}, {geometry.channels(), std::ssize(job.groups), rows, columns}}, tile);
  const Workload workload{cycles, 2 * scratch_bytes(blended, job.work)};
  return job.run(tiling, workload, [&](const Box& at, Workspace& workspace) {
    const std::array buffers{workspace.own.take(blended, job.work),
                             workspace.own.take(blended, job.work)};
    const Span channels = span_of(at, 0);
    const Rectangle part{span_of(at, 2), span_of(at, 3)};
    for (const BoxGroup& group : std::span(job.groups).subspan(at.begin[1], at.count[1])) {
      const Pixels image = job.image_of(group, channels, workspace);
      for (int64_t index = group.boxes.begin; index < group.boxes.end; ++index) {
        const SampleBox& box = job.boxes[index];
        const Pixels y = job.problem.pixels(job.problem.y, box.number, channels);
        const double outside = box.image == SampleBox::kSkipped ? 0 : geometry.sampling().outside;
        if (box.reach.empty()) {
          fill_bins(job, part, y, channels.size(), outside, workspace);
          continue;
        }
        const BoxBins bins = job.bins.part(index, part, workspace.spare);
        if (job.source == SampleSource::blended_rows) {
          write_by_rows(job, image, box.reach.columns, bins, y, channels.size(), buffers,
                        workspace);
        } else {
          write_bins(job, image, bins, y, channels.size(), outside, workspace);
        }
      }
    }
  });
}

}  // namespace poolkit::cpu
