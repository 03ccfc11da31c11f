// `gather` on the CPU.
#pragma once

#include <string_view>

#include "core/geometry/select_geometry.h"
#include "core/override.h"
#include "core/shape.h"
#include "cpu/base/words.h"
#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::cpu {

inline constexpr std::string_view kGatherKernel = "take";

/// The output must not be empty. An index out of range gives zeros.
Result<BoundsCheck> gather_slices(const GatherGeometry& geometry, const StridedData& input,
                                  const StridedData& indices, const StridedData& output,
                                  const Override& override, Executor& executor);

}  // namespace poolkit::cpu
