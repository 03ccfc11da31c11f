#include "ops/elements.h"

#include <algorithm>

#include "cpu/elementwise/elements.h"
#include "cuda/engines.h"
#include "ops/device.h"

namespace poolkit {

Status copy_elements(const CopyLoops& loops, int element_bytes, const void* source, void* target,
                     Device device, const RunOptions& options) {
  if (std::ranges::any_of(loops, [](const CopyLoop& loop) { return loop.count == 0; })) return {};
  const auto* from = static_cast<const std::byte*>(source);
  auto* to = static_cast<std::byte*>(target);
  if (device.is_cpu()) {
    return cpu::copy_elements(loops, element_bytes, from, to, executor_of(options));
  }
  const auto copy = [&](cuda::Context& context) {
    return cuda::copy_elements(context, loops, element_bytes, from, to);
  };
  return cuda::use_stream(device.index, options.stream, std::ref(copy));
}

Status map_elements(const ElementMap& map, int64_t count, const MapInputs& inputs, void* target,
                    Device device, const RunOptions& options) {
  if (count == 0) return {};
  if (device.is_cpu()) return cpu::map_elements(map, count, inputs, target, executor_of(options));
  const auto run = [&](const cuda::Context& context) {
    return cuda::map_elements(context, map, count, inputs, target);
  };
  return cuda::use_stream(device.index, options.stream, std::ref(run));
}

}  // namespace poolkit
