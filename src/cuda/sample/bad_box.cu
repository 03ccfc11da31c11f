// The check of boxes.

#include "core/arithmetic.h"
#include "core/errors.h"
#include "cuda/engines.h"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/memory.h"
#include "cuda/sample/call.cuh"

namespace poolkit::cuda {
namespace {

struct Finding {
  // Above every number while there is no bad box. CUDA's atomics take this type.
  unsigned long long first;
  BadBox box;
};

struct FindBadBox {
  static constexpr std::string_view kName = "find_bad_box";
  static constexpr int kThreads = 128;

  __device__ void operator()(int64_t block) const {
    const int64_t number = block * kThreads + thread_index();
    if (number < boxes.count && !boxes.read(number).usable) {
      atomicMin(&finding->first, static_cast<unsigned long long>(number));
    }
  }

  BoxList boxes;
  Finding* finding;
};

struct DescribeBadBox {
  static constexpr std::string_view kName = "describe_bad_box";
  static constexpr int kThreads = kWarp;

  __device__ void operator()(int64_t /*block*/) const {
    if (thread_index() != 0) return;
    const auto number = static_cast<int64_t>(finding->first);
    const Box box = boxes.read(number);
    finding->box = {number, box.image, box.coordinates};
  }

  BoxList boxes;
  Finding* finding;
};

}  // namespace

Result<std::optional<BadBox>> find_bad_box(const Context& context, const SampleGeometry& geometry,
                                           const SampleTensors& tensors) {
  const BoxList boxes = boxes_of(geometry, tensors);
  const auto memory = Scratch::of<Finding>(context, 1);
  if (!memory.ok()) return memory.status();
  auto* finding = memory->as<Finding>();
  POOLKIT_RETURN_IF_ERROR(fill_bytes(context, finding, 0xFF, sizeof(Finding)));
  POOLKIT_RETURN_IF_ERROR(launch(context, FindBadBox{boxes, finding},
                                 ceil_divide<int64_t>(boxes.count, FindBadBox::kThreads)));
  Finding found{};
  POOLKIT_RETURN_IF_ERROR(copy_and_wait(context, &found, finding, sizeof found));
  if (found.first >= static_cast<uint64_t>(boxes.count)) return std::optional<BadBox>();
  POOLKIT_RETURN_IF_ERROR(launch(context, DescribeBadBox{boxes, finding}, 1));
  POOLKIT_RETURN_IF_ERROR(copy_and_wait(context, &found, finding, sizeof found));
  return std::optional(found.box);
}

}  // namespace poolkit::cuda
