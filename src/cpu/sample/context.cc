#include "cpu/sample/context.h"

#include <utility>

namespace poolkit::cpu {
namespace {

// About 3 MB.
constexpr int64_t kKeptTaps = 1 << 17;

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
      groups(gather_groups(problem, boxes, block, packs())),
      bins(geometry, boxes),
      tile_extent_(override.tile_extent),
      executor_(executor) {}

double SampleContext::cycles() const {
  double reads = 0;
  for (const SampleBox& box : boxes) reads += reads_of(geometry, box);
  for (const BoxGroup& group : groups) reads += packs() ? 2 * packing_cost(group.reach) : 0;
  return reads * (1 + static_cast<double>(geometry.channels()) / 8);
}

int64_t SampleContext::limited(int64_t extent) const {
  return tile_extent_ > 0 ? std::min(extent, tile_extent_) : extent;
}

void SampleContext::expect_visits(double visits) {
  // Keeping is work for one thread, so it must save more than a little.
  if (visits >= 3) bins.keep(tile_extent_ > 0 ? 8 * tile_extent_ : kKeptTaps);
}

Pixels SampleContext::image_of(const BoxGroup& group, const Span& channels,
                               const Workspace& workspace) const {
  // With nothing to read, the micro-kernels want only a type.
  if (group.reach.empty() || !problem.reads_image()) return {{nullptr, work}};
  const Pixels image = problem.pixels(problem.x, group.image, channels);
  if (!packs()) return image;
  const Pixels copy = scratch_pixels(workspace.packed, group.reach, pitch_of(channels.size()));
  pack_pixels(image, copy, group.reach, channels.size());
  return copy;
}

int64_t SampleContext::packed_elements() const {
  int64_t area = 0;
  for (const BoxGroup& group : groups) area = std::max(area, packs() ? group.reach.area() : 0);
  return area * pitch_of(block);
}

int64_t SampleContext::patch_elements() const {
  return std::min(
      std::min(geometry.rows().bins * geometry.columns().bins, kPatch) * pitch_of(block), kPatch);
}

}  // namespace poolkit::cpu
