// Finds the first box whose image is out of range or whose coordinates are not finite.

#include "core/arithmetic.h"
#include "core/errors.h"
#include "cuda/engines.h"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/memory.h"
#include "cuda/sample/call.cuh"

namespace poolkit::cuda {
namespace {

struct BoxCheckResult {
  // The lowest number of a bad box, or all bits set if there is none. CUDA's atomics take this
  // type.
  unsigned long long first;
  BadBox box;
};

struct FindBadBox {
  static constexpr std::string_view kName = "find_bad_box";
  static constexpr int kThreads = 128;

  __device__ void operator()(int64_t block) const {
    const int64_t number = block * kThreads + thread_index();
    if (number < boxes.count && !boxes.read(number).valid) {
      atomicMin(&result->first, static_cast<unsigned long long>(number));
    }
  }

  BoxList boxes;
  BoxCheckResult* result;
};

struct DescribeBadBox {
  static constexpr std::string_view kName = "describe_bad_box";
  static constexpr int kThreads = kWarp;

  __device__ void operator()(int64_t /*block*/) const {
    if (thread_index() != 0) return;
    const auto number = static_cast<int64_t>(result->first);
    const Box box = boxes.read(number);
    result->box = {number, box.image, box.coordinates};
  }

  BoxList boxes;
  BoxCheckResult* result;
};

}  // namespace

Result<std::optional<BadBox>> find_bad_box(const Context& context, const SampleGeometry& geometry,
                                           const SampleTensors& tensors) {
  const BoxList boxes = boxes_of(geometry, tensors);
  const auto memory = Scratch::of<BoxCheckResult>(context, 1);
  if (!memory.ok()) return memory.status();
  auto* result = memory->as<BoxCheckResult>();
  POOLKIT_RETURN_IF_ERROR(fill_bytes(context, result, 0xFF, sizeof(BoxCheckResult)));
  POOLKIT_RETURN_IF_ERROR(launch(context, FindBadBox{boxes, result},
                                 ceil_divide<int64_t>(boxes.count, FindBadBox::kThreads)));
  BoxCheckResult found{};
  POOLKIT_RETURN_IF_ERROR(copy_and_wait(context, &found, result, sizeof found));
  if (found.first >= static_cast<uint64_t>(boxes.count)) return std::optional<BadBox>();
  POOLKIT_RETURN_IF_ERROR(launch(context, DescribeBadBox{boxes, result}, 1));
  POOLKIT_RETURN_IF_ERROR(copy_and_wait(context, &found, result, sizeof found));
  return std::optional(found.box);
}

}  // namespace poolkit::cuda
