#include "cpu/sample_job.h"

#include <tuple>

namespace poolkit::cpu {
namespace {

// About 3 MB.
constexpr int64_t kKeptTaps = 1 << 17;
// Starting on a row to pack costs about as much as this many pixels.
constexpr int64_t kRowOverhead = 16;
// An image's boxes are split into groups for the sake of threads, until there are this many tiles,
// but only while each group reads its pixels this many times over.
constexpr int64_t kTilesPerImage = 16;
constexpr double kReadsPerPack = 4;
// One channel at a time, a read in place costs less than packing this many pixels, and starting on
// a box less than this many reads.
constexpr double kPixelsPerRead = 16;
constexpr double kBoxOverhead = 16;

double packing_cost(const Rectangle& part) {
  return static_cast<double>(part.rows.size() * (part.columns.size() + kRowOverhead));
}

// The pixels that a box reads, counting each time.
double reads_of(const SampleGeometry& geometry, const SampleBox& box) {
  const int64_t ratio = geometry.sampling().ratio;
  const auto along = [&](const SampleAxis& axis, const Span& reach) {
    const auto bins = static_cast<double>(axis.bins);
    const double covered = static_cast<double>(reach.size()) + bins;
    return ratio == 0 ? covered : std::min(covered, 2 * static_cast<double>(ratio) * bins);
  };
  return along(geometry.rows(), box.reach.rows) * along(geometry.columns(), box.reach.columns);
}

BoxGroup group_of(std::span<const SampleBox> boxes, const Span& span) {
  BoxGroup group{span, boxes[span.begin].image, {}};
  for (int64_t box = span.begin; box < span.end; ++box) {
    group.reach = {group.reach.rows.hull(boxes[box].reach.rows),
                   group.reach.columns.hull(boxes[box].reach.columns)};
  }
  return group;
}

// The boxes from `first` on that share its image.
Span boxes_of_image(std::span<const SampleBox> boxes, int64_t first) {
  Span span{first, first};
  while (span.end < std::ssize(boxes) && boxes[span.end].image == boxes[first].image) ++span.end;
  return span;
}

}  // namespace

std::vector<SampleBox> placed_boxes(const SampleGeometry& geometry, std::vector<SampleBox> boxes) {
  for (SampleBox& box : boxes) {
    if (box.image == SampleBox::kSkipped) {
      box.coordinates = {};
      continue;
    }
    box.reach = {geometry.samples(geometry.rows(), box.coordinates).reach(),
                 geometry.samples(geometry.columns(), box.coordinates).reach()};
    if (box.reach.empty()) box.reach = {};
  }
  const auto key = [](const SampleBox& box) {
    return std::tuple(box.image, box.reach.rows.begin, box.number);
  };
  std::sort(boxes.begin(), boxes.end(),
            [&](const SampleBox& a, const SampleBox& b) { return key(a) < key(b); });
  return boxes;
}

bool packing_is_wasteful(const SampleProblem& problem, std::span<const SampleBox> boxes) {
  // This task writes every pixel anyway, and does that best with several channels at a time.
  if (problem.task == SampleTask::image_grad) return false;
  double packing = 0;
  double reads = 0;
  for (Span image; image.end < std::ssize(boxes);) {
    image = boxes_of_image(boxes, image.end);
    double apart = 0;
    for (const SampleBox& box : boxes.subspan(image.begin, image.size())) {
      apart += packing_cost(box.reach);
      reads += kBoxOverhead + reads_of(problem.geometry, box);
    }
    packing += std::min(apart, packing_cost(group_of(boxes, image).reach));
  }
  return kPixelsPerRead * reads < packing;
}

SampleJob::SampleJob(const SampleProblem& sample_problem, const SampleKernel& kernel,
                     std::vector<SampleBox> box_list, const Override& override, Executor& executor)
    : problem(sample_problem),
      geometry(problem.geometry),
      source(kernel.source),
      work(sample_type(geometry.dtype())),
      block(std::clamp<int64_t>(geometry.channels(), 1, kernel.channel_block(problem))),
      boxes(std::move(box_list)),
      groups(gather_groups()),
      bins(geometry, boxes),
      tile_extent_(override.tile_extent),
      executor_(executor) {}

std::vector<BoxGroup> SampleJob::gather_groups() const {
  // A tile of the boxes' gradient takes all channels, and one of the image's takes all groups.
  const int64_t most_groups =
      problem.task == SampleTask::image_grad ? 1
      : problem.task == SampleTask::boxes_grad
          ? kTilesPerImage
          : ceil_divide(kTilesPerImage, ceil_divide(geometry.channels(), block));
  std::vector<BoxGroup> result;
  for (Span image; image.end < std::ssize(boxes);) {
    image = boxes_of_image(boxes, image.end);
    double apart = 0;
    double reads = 0;
    for (int64_t box = image.begin; packs() && box < image.end; ++box) {
      apart += packing_cost(boxes[box].reach);
      reads += reads_of(geometry, boxes[box]);
    }
    int64_t size = 1;
    if (const double together = packs() ? packing_cost(group_of(boxes, image).reach) : 0;
        together < apart) {
      const double worthwhile =
          std::clamp(reads / (kReadsPerPack * together), 1.0, static_cast<double>(most_groups));
      size = ceil_divide(image.size(), static_cast<int64_t>(worthwhile));
    }
    for (int64_t box = image.begin; box < image.end; box += size) {
      result.push_back(group_of(boxes, {box, std::min(box + size, image.end)}));
    }
  }
  return result;
}

double SampleJob::cycles() const {
  double reads = 0;
  for (const SampleBox& box : boxes) reads += reads_of(geometry, box);
  for (const BoxGroup& group : groups) reads += packs() ? 2 * packing_cost(group.reach) : 0;
  return reads * (1 + static_cast<double>(geometry.channels()) / 8);
}

int64_t SampleJob::limited(int64_t extent) const {
  return tile_extent_ > 0 ? std::min(extent, tile_extent_) : extent;
}

void SampleJob::expect_visits(double visits) {
  // Keeping is work for one thread, so it must save more than a little.
  if (visits >= 3) bins.keep(tile_extent_ > 0 ? 8 * tile_extent_ : kKeptTaps);
}

Pixels SampleJob::image_of(const BoxGroup& group, const Span& channels,
                           const Workspace& workspace) const {
  // With nothing to read, the micro-kernels want only a type.
  if (group.reach.empty() || !problem.reads_image()) return {{nullptr, work}};
  const Pixels image = problem.pixels(problem.x, group.image, channels);
  if (!packs()) return image;
  const Pixels copy = scratch_pixels(workspace.packed, group.reach, pitch_of(channels.size()));
  pack_pixels(image, copy, group.reach, channels.size());
  return copy;
}

int64_t SampleJob::packed_elements() const {
  int64_t area = 0;
  for (const BoxGroup& group : groups) area = std::max(area, packs() ? group.reach.area() : 0);
  return area * pitch_of(block);
}

int64_t SampleJob::patch_elements() const {
  return std::min(
      std::min(geometry.rows().bins * geometry.columns().bins, kPatch) * pitch_of(block), kPatch);
}

}  // namespace poolkit::cpu
