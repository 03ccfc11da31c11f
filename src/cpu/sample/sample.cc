// The sample engine's kernel list, its dispatch and its entry point.

#include "cpu/sample/sample.h"

#include <utility>

#include "core/float_environment.h"
#include "core/threads/interrupt.h"
#include "core/types.h"
#include "cpu/sample/context.h"

namespace poolkit::cpu {
namespace {

// Long enough to pay for finding a bin's taps, and short enough that its pixels stay in the cache.
constexpr int64_t kLongBlock = 256;
// A cache line of float32.
constexpr int64_t kPackedBlock = 16;
// A packed image should stay in L3. With the smallest block of channels it may be larger.
constexpr double kPackedBytes = 8 << 20;
constexpr double kMaxPackedBytes = 32 << 20;

int64_t block_in_place(const SampleProblem& problem) {
  const SampleTensor& image = problem.reads_image() ? problem.x : problem.gradient;
  return problem.has_adjacent_channels(image) ? kLongBlock : 0;
}

int64_t block_to_pack(const SampleProblem& problem) {
  if (!problem.reads_image()) return kPackedBlock;
  const SampleGeometry& geometry = problem.geometry;
  const double plane = static_cast<double>(geometry.rows().pixels * geometry.columns().pixels) *
                       size_of(work_type(geometry.dtype()));
  for (int64_t block = kPackedBlock; block > kChannelGroup; block /= 2) {
    if (plane * static_cast<double>(block) <= kPackedBytes) return block;
  }
  return plane * kChannelGroup <= kMaxPackedBytes ? kChannelGroup : 0;
}

int64_t block_of_planes(const SampleProblem& problem) {
  const SampleGeometry& geometry = problem.geometry;
  const int columns = geometry.columns().dimension;
  const bool applies = problem.kind == SampleKind::forward && geometry.sampling().crops() &&
                       geometry.dtype() != DType::float64 && problem.x.strides[columns] == 1 &&
                       problem.y.strides[columns] == 1;
  const bool pays = geometry.channels() <= kChannelGroup || block_to_pack(problem) == 0;
  return applies && pays ? kPackedBlock : 0;
}

constexpr SampleKernel kKernels[] = {
    {"planes", SampleSource::planes, block_of_planes},
    {"channels", SampleSource::in_place, block_in_place},
    {"packed", SampleSource::packed, block_to_pack},
    {"general", SampleSource::in_place, [](const SampleProblem&) -> int64_t { return 1; }},
};

}  // namespace

Pixels SampleProblem::pixels(const SampleTensor& tensor, int64_t index,
                             const Span& channels) const {
  const auto channel = geometry.channel_dimension();
  const int64_t channel_stride = channel ? tensor.strides[*channel] : 1;
  return {tensor.pointer,
          index * tensor.strides[geometry.batch_dimension()] + channels.begin * channel_stride,
          tensor.strides[geometry.rows().dimension], tensor.strides[geometry.columns().dimension],
          channels.size() == 1 ? 1 : channel_stride};
}

bool SampleProblem::has_adjacent_channels(const SampleTensor& tensor) const {
  return geometry.channels() <= 1 || tensor.strides[*geometry.channel_dimension()] == 1;
}

std::span<const SampleKernel> sample_kernels() { return kKernels; }

const SampleKernel* choose_kernel(const SampleProblem& problem, const Override& override,
                                  std::span<const SampleBox> boxes) {
  for (const SampleKernel& kernel : kKernels) {
    if (!override.kernel.empty() && override.kernel != kernel.name) continue;
    if (kernel.channel_block(problem) == 0) continue;
    const bool optional = override.kernel.empty() && kernel.source == SampleSource::packed;
    if (!optional || !packing_is_wasteful(problem, boxes)) return &kernel;
  }
  return nullptr;
}

int64_t boxes_per_batch(SampleKind kind) {
  constexpr int64_t kBatch = 1 << 16;
  // A pixel's gradient is rounded once, after all boxes have added to it.
  return kind == SampleKind::image_grad ? INT64_MAX : kBatch;
}

Status run_samples(const SampleProblem& problem, const SampleKernel& kernel,
                   std::vector<SampleBox> boxes, const Override& override, Executor& executor) {
  SampleContext context(problem, kernel, std::move(boxes), override, executor);
  POOLKIT_RETURN_IF_ERROR(check_interrupt());
  if (problem.kind == SampleKind::image_grad) return sample_image_grad(context);
  if (problem.kind == SampleKind::boxes_grad) return sample_boxes_grad(context);
  POOLKIT_RETURN_IF_ERROR(sample_forward(context));
  // The largest half floats are far enough below the largest float32 that their means cannot
  // overflow.
  const bool can_overflow =
      problem.geometry.sampling().rule == SampleRule::average && !is_half(problem.geometry.dtype());
  return can_overflow && may_have_raised(FE_OVERFLOW) ? redo_overflowed_bins(context) : Status();
}

}  // namespace poolkit::cpu
