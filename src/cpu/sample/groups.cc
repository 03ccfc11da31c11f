// Sorts boxes, and weighs the cost of packing their pixels against that of reading them in place.

#include "cpu/sample/groups.h"

#include <algorithm>
#include <tuple>

#include "core/arithmetic.h"
#include "core/threads/interrupt.h"
#include "cpu/base/sort.h"

namespace poolkit::cpu {
namespace {

// The overhead of packing a row, in pixels.
constexpr int64_t kRowOverhead = 16;
// An image's boxes are split into groups for the sake of threads, until there are this many tiles,
// but only while each group reads its pixels this many times over.
constexpr int64_t kTilesPerImage = 16;
constexpr double kReadsPerPack = 4;
// For one channel, a read in place costs less than packing `kPixelsPerRead` pixels, and starting on
// a box costs less than `kBoxOverhead` reads.
constexpr double kPixelsPerRead = 16;
constexpr double kBoxOverhead = 16;

BoxGroup group_of(std::span<const SampleBox> boxes, const Span& span) {
  BoxGroup group{span, boxes[span.begin].image, {}};
  for (int64_t box = span.begin; box < span.end; ++box) {
    group.bounds = {group.bounds.rows.hull(boxes[box].bounds.rows),
                    group.bounds.columns.hull(boxes[box].bounds.columns)};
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

double packing_cost(const Rectangle& part) {
  return static_cast<double>(part.rows.size() * (part.columns.size() + kRowOverhead));
}

double reads_of(const SampleGeometry& geometry, const SampleBox& box) {
  const int64_t ratio = geometry.sampling().ratio;
  const auto along = [&](const SampleAxis& axis, const Span& bounds) {
    const auto bins = static_cast<double>(axis.bins);
    const double covered = static_cast<double>(bounds.size()) + bins;
    return ratio == 0 ? covered : std::min(covered, 2 * static_cast<double>(ratio) * bins);
  };
  return along(geometry.rows(), box.bounds.rows) * along(geometry.columns(), box.bounds.columns);
}

Result<std::vector<SampleBox>> placed_boxes(const SampleGeometry& geometry,
                                            std::vector<SampleBox> boxes) {
  StopPoller poller;
  for (SampleBox& box : boxes) {
    if (poller.stops_after(1)) return check_interrupt();
    if (box.image == SampleBox::kSkipped) {
      box.coordinates = {};
      continue;
    }
    box.bounds = {geometry.samples(geometry.rows(), box.coordinates).reach(),
                  geometry.samples(geometry.columns(), box.coordinates).reach()};
    if (box.bounds.empty()) box.bounds = {};
  }
  const auto key = [](const SampleBox& box) {
    return std::tuple(box.image, box.bounds.rows.begin, box.number);
  };
  const auto precedes = [&](const SampleBox& a, const SampleBox& b) { return key(a) < key(b); };
  if (!sort_unless_stopped(std::span(boxes), precedes)) return check_interrupt();
  return boxes;
}

bool packing_is_wasteful(const SampleProblem& problem, std::span<const SampleBox> boxes) {
  // The image's gradient writes every pixel anyway, which is fastest for several channels at a
  // time.
  if (problem.kind == SampleKind::image_grad) return false;
  double packing = 0;
  double reads = 0;
  for (Span image; image.end < std::ssize(boxes);) {
    image = boxes_of_image(boxes, image.end);
    double apart = 0;
    for (const SampleBox& box : boxes.subspan(image.begin, image.size())) {
      apart += packing_cost(box.bounds);
      reads += kBoxOverhead + reads_of(problem.geometry, box);
    }
    packing += std::min(apart, packing_cost(group_of(boxes, image).bounds));
  }
  return kPixelsPerRead * reads < packing;
}

std::vector<BoxGroup> group_boxes(const SampleProblem& problem, std::span<const SampleBox> boxes,
                                  int64_t block, bool packs) {
  const SampleGeometry& geometry = problem.geometry;
  // A tile of the boxes' gradient takes all channels, and one of the image's takes all groups.
  const int64_t max_groups =
      problem.kind == SampleKind::image_grad ? 1
      : problem.kind == SampleKind::boxes_grad
          ? kTilesPerImage
          : ceil_divide(kTilesPerImage, ceil_divide(geometry.channels(), block));
  std::vector<BoxGroup> result;
  if (!packs) result.reserve(boxes.size());
  StopPoller poller;
  for (Span image; image.end < std::ssize(boxes);) {
    image = boxes_of_image(boxes, image.end);
    double apart = 0;
    double reads = 0;
    for (int64_t box = image.begin; packs && box < image.end; ++box) {
      apart += packing_cost(boxes[box].bounds);
      reads += reads_of(geometry, boxes[box]);
    }
    int64_t size = 1;
    if (const double together = packs ? packing_cost(group_of(boxes, image).bounds) : 0;
        together < apart) {
      const double worthwhile =
          std::clamp(reads / (kReadsPerPack * together), 1.0, static_cast<double>(max_groups));
      size = ceil_divide(image.size(), static_cast<int64_t>(worthwhile));
    }
    for (int64_t box = image.begin; box < image.end; box += size) {
      result.push_back(group_of(boxes, {box, std::min(box + size, image.end)}));
      if (poller.stops_after(size)) return result;
    }
  }
  return result;
}

}  // namespace poolkit::cpu
