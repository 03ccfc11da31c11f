// Copies and element-wise maps on any device, for graphs. The caller has checked the memory: it is
// on `device`, and the target overlaps no source. On CUDA the work is queued on `options.stream`.
#pragma once

#include "core/copy_loops.h"
#include "core/element_map.h"
#include "poolkit/device.h"
#include "poolkit/options.h"
#include "poolkit/status.h"

namespace poolkit {

/// A count of 0 copies nothing, and the addresses may then be null. Nothing needs alignment.
Status copy_elements(const CopyLoops& loops, int element_bytes, const void* source, void* target,
                     Device device, const RunOptions& options);

/// Over `count` elements, which may be 0. Each address is aligned to its type.
Status map_elements(const ElementMap& map, int64_t count, const MapInputs& inputs, void* target,
                    Device device, const RunOptions& options);

}  // namespace poolkit
