// The sample engine on the CPU, and its kernel list. Dispatch and the tests both read the list.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "core/geometry/sample_geometry.h"
#include "core/override.h"
#include "core/shape.h"
#include "cpu/sample/simd/sample.h"
#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::cpu {

struct SampleTensor {
  TypedPointer pointer{};
  StrideArray strides{};
};

/// Dispatch looks at the strides alone, so the pointers may be null for it.
struct SampleProblem {
  const SampleGeometry& geometry;
  SampleKind kind;
  SampleTensor x{};
  /// y in the forward pass, and dy in a gradient.
  SampleTensor y{};
  /// The result of a gradient: that of x, or that of the boxes.
  SampleTensor gradient{};

  bool reads_image() const {
    return kind != SampleKind::image_grad || !geometry.sampling().linear();
  }
  /// Some channels of x, y or dx at `index` along the batch. The tensor must not be empty.
  Pixels pixels(const SampleTensor& tensor, int64_t index, const Span& channels) const;
  bool has_adjacent_channels(const SampleTensor& tensor) const;
};

/// The engine's own copy of a box, which no other thread can change.
struct SampleBox {
  /// Its position in the caller's list.
  int64_t number = 0;
  /// The index of its image, which is in range, and then the coordinates are finite. Otherwise it
  /// is `kSkipped`.
  int64_t image = 0;
  std::array<double, kBoxCoordinates> coordinates{};
  /// Contains all the pixels that the box reads. `placed_boxes` fills it in.
  Rectangle bounds{};

  static constexpr int64_t kSkipped = -1;
};

/// Where the micro-kernels read the image's pixels.
enum class SampleSource {
  in_place,
  planes,  ///< In place, with vectors along rows.
  packed,  ///< From a copy of the boxes' surroundings, with its channels last.
};

struct SampleKernel {
  std::string_view name;
  SampleSource source;
  /// How many channels to take at a time, or 0 if the kernel cannot do the problem.
  int64_t (*channel_block)(const SampleProblem& problem);
};

/// Fastest first, and ending in the general kernel.
std::span<const SampleKernel> sample_kernels();

/// Fills in the bounds of the boxes, and sorts them by image and then by top row. It fails only
/// if the call is interrupted.
Result<std::vector<SampleBox>> placed_boxes(const SampleGeometry& geometry,
                                            std::vector<SampleBox> boxes);

/// The first kernel that applies. Null only if `override` names one that does not. Given `boxes`
/// from `placed_boxes`, it skips packing where they would read little of the copy.
const SampleKernel* choose_kernel(const SampleProblem& problem, const Override& override,
                                  std::span<const SampleBox> boxes = {});

/// How many boxes to give `run_samples` at a time. It keeps about 170 bytes for each.
int64_t boxes_per_batch(SampleKind kind);

/// The boxes must come from `placed_boxes`, and the output must not be empty.
Status run_samples(const SampleProblem& problem, const SampleKernel& kernel,
                   std::vector<SampleBox> boxes, const Override& override, Executor& executor);

}  // namespace poolkit::cpu
