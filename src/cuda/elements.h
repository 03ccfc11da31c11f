// `copy_elements` and `map_elements` on CUDA. Neither is empty.
#pragma once

#include <cstddef>

#include "core/copy_loops.h"
#include "core/element_map.h"
#include "cuda/runtime/context.h"

namespace poolkit::cuda {

Status copy_elements(Context& context, const CopyLoops& loops, int64_t element_bytes,
                     const std::byte* source, std::byte* target);

Status map_elements(const Context& context, const ElementMap& map, int64_t count,
                    const MapInputs& inputs, void* target);

}  // namespace poolkit::cuda
