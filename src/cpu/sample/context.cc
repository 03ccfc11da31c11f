// The cost estimate, scratch sizes and packing that the sample engine's drivers share.

#include "cpu/sample/context.h"

#include <utility>

namespace poolkit::cpu {
namespace {

// About 3 MB.
constexpr int64_t kMaxCachedTaps = 1 << 17;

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
      bins(geometry, boxes),
      tile_extent_(override.tile_extent),
      executor_(executor) {}

double SampleContext::cycles() const {
  double reads = 0;
  for (const SampleBox& box : boxes) reads += reads_of(geometry, box);
  for (const BoxGroup& group : groups) reads += packs() ? 2 * packing_cost(group.bounds) : 0;
  return reads * (1 + static_cast<double>(geometry.channels()) / 8);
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
