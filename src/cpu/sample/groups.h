// Ordering boxes by their pixels, and deciding which of them share a packed copy.
#pragma once

#include <span>
#include <vector>

#include "cpu/sample/sample.h"

namespace poolkit::cpu {

/// Boxes of one image that share a packed copy of its pixels. Without packing, a single box.
struct BoxGroup {
  /// A range of the sorted boxes.
  Span boxes;
  int64_t image;
  Rectangle bounds;
};

/// The cost of packing `part`, in pixels.
double packing_cost(const Rectangle& part);

/// How many pixels a box reads, repeats included.
double reads_of(const SampleGeometry& geometry, const SampleBox& box);

/// Whether the sorted `boxes` read so few of the pixels in their bounds that reading in place is
/// faster.
bool packing_is_wasteful(const SampleProblem& problem, std::span<const SampleBox> boxes);

/// Groups the sorted `boxes`, for tiles of `block` channels. An interrupt leaves out the rest.
std::vector<BoxGroup> group_boxes(const SampleProblem& problem, std::span<const SampleBox> boxes,
                                  int64_t block, bool packs);

}  // namespace poolkit::cpu
