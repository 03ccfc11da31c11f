// `copy_elements` and `map_elements` on the CPU. There must be at least one element.
#pragma once

#include <cstddef>

#include "core/copy_loops.h"
#include "core/element_map.h"
#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::cpu {

Status copy_elements(const CopyLoops& loops, int64_t element_bytes, const std::byte* source,
                     std::byte* target, Executor& executor);

Status map_elements(const ElementMap& map, int64_t count, const MapInputs& inputs, void* target,
                    Executor& executor);

}  // namespace poolkit::cpu
