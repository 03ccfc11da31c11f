// Ordering boxes by their pixels, and deciding which of them share a packed copy.
#pragma once

#include <span>
#include <vector>

#include "cpu/sample/sample.h"

namespace poolkit::cpu {

/// Boxes of one image that share a packed copy of its pixels. Without packing, a single box.
struct BoxGroup {
  /// In the job's order.
  Span boxes;
  int64_t image;
  Rectangle reach;
};

/// In pixels.
double packing_cost(const Rectangle& part);

/// The pixels that a box reads, counting each time.
double reads_of(const SampleGeometry& geometry, const SampleBox& box);

/// Whether the placed `boxes` read so little of their reach that it is best read in place.
bool packing_is_wasteful(const SampleProblem& problem, std::span<const SampleBox> boxes);

/// The groups of the placed `boxes`, for tiles of `block` channels.
std::vector<BoxGroup> gather_groups(const SampleProblem& problem, std::span<const SampleBox> boxes,
                                    int64_t block, bool packs);

}  // namespace poolkit::cpu
