// The cost estimate, scratch sizes and packing that the sample engine's drivers share.

#include "cpu/sample/context.h"

#include <cmath>
#include <utility>

namespace poolkit::cpu {
namespace {

// About 3 MB.
constexpr int64_t kMaxCachedTaps = 1 << 17;

int64_t max_bin_taps(const SampleGeometry& geometry, std::span<const SampleBox> boxes,
                     const SampleAxis& axis, Span Rectangle::* side) {
  const Sampling& sampling = geometry.sampling();
  double longest = 1;
  for (const SampleBox& box : boxes) {
    const double extent = box.coordinates[axis.coordinate + 2] - box.coordinates[axis.coordinate];
    // A huge box may make this NaN, which `fmin` ignores.
    const double bin = std::abs(extent * sampling.scale) / static_cast<double>(axis.bins);
    longest = std::max(longest, std::fmin(bin, static_cast<double>((box.bounds.*side).size())));
  }
  const auto pixels = static_cast<int64_t>(longest);
  return sampling.ratio > 0 ? std::min(pixels, sampling.ratio) : pixels;
}

}  // namespace

SampleContext::SampleContext(const SampleProblem& sample_problem, const SampleKernel& kernel,
                             std::vector<SampleBox> box_list, const Override& override,
                             Executor& executor)
    : problem(sample_problem),
      geometry(problem.geometry),
      source(kernel.source),
      work(work_type(geometry.dtype())),
      block(std::clamp<int64_t>(geometry.channels(), 1, kernel.channel_block(problem))),
      boxes(std::move(box_list)),
      groups(group_boxes(problem, boxes, block, packs())),
      row_taps(max_bin_taps(geometry, boxes, geometry.rows(), &Rectangle::rows)),
      column_taps(max_bin_taps(geometry, boxes, geometry.columns(), &Rectangle::columns)),
      bins(geometry, boxes),
      tile_extent_(override.tile_extent),
      executor_(executor) {}

double SampleContext::cycles() const {
  double reads = 0;
  for (const SampleBox& box : boxes) reads += reads_of(geometry, box);
  for (const BoxGroup& group : groups) reads += packs() ? 2 * packing_cost(group.bounds) : 0;
  return reads * (1 + static_cast<double>(geometry.channels()) / 8);
}

double SampleContext::tap_bytes(int64_t row_bins, int64_t column_bins) const {
  const auto along = [](const SampleAxis& axis, int64_t taps, int64_t count) {
    const auto taken = static_cast<double>(std::min(count, axis.bins));
    return 2 * taken +
           std::min(taken * static_cast<double>(taps), static_cast<double>(axis.pixels));
  };
  // A growing table holds up to three times its taps, and the max rules list each pixel four times.
  const double copies = geometry.sampling().linear() ? 3 : 12;
  return copies * sizeof(Tap) *
         (along(geometry.rows(), row_taps, row_bins) +
          along(geometry.columns(), column_taps, column_bins));
}

int64_t SampleContext::limited(int64_t extent) const {
  return tile_extent_ > 0 ? std::min(extent, tile_extent_) : extent;
}

void SampleContext::expect_visits(double visits) {
  // One thread fills the cache while the others wait, so it pays only after several visits.
  if (visits >= 3) bins.fill_cache(tile_extent_ > 0 ? 8 * tile_extent_ : kMaxCachedTaps);
}

Pixels SampleContext::image_of(const BoxGroup& group, const Span& channels,
                               const Workspace& workspace) const {
  // With nothing to read, the micro-kernels need only a dtype.
  if (group.bounds.empty() || !problem.reads_image()) return {{nullptr, work}};
  const Pixels image = problem.pixels(problem.x, group.image, channels);
  if (!packs()) return image;
  const Pixels copy = scratch_pixels(workspace.packed, group.bounds, pitch_of(channels.size()));
  pack_pixels(image, copy, group.bounds, channels.size());
  return copy;
}

double SampleContext::tensor_bytes() const {
  const int images = problem.reads_image() && problem.kind == SampleKind::image_grad ? 2 : 1;
  return static_cast<double>(element_count(geometry.input_shape())) * size_of(geometry.dtype()) *
             images +
         static_cast<double>(element_count(geometry.output_shape())) *
             size_of(geometry.output_dtype());
}

int64_t SampleContext::packed_elements() const {
  int64_t area = 0;
  for (const BoxGroup& group : groups) area = std::max(area, packs() ? group.bounds.area() : 0);
  return area * pitch_of(block);
}

int64_t SampleContext::patch_elements() const {
  return std::min(
      std::min(geometry.rows().bins * geometry.columns().bins, kPatch) * pitch_of(block), kPatch);
}

}  // namespace poolkit::cpu
