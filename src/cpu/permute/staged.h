// A geometry with regrouped digits is two permutations. They meet in scratch, a tile at a time.
#pragma once

#include <string_view>

#include "core/geometry/permute_geometry.h"
#include "core/override.h"
#include "core/shape.h"
#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::cpu {

inline constexpr std::string_view kStagedKernel = "staged";

/// The tensors must not be empty.
Status permute_staged(const PermuteGeometry& geometry, const std::byte* source,
                      const StrideArray& input, std::byte* target, const StrideArray& output,
                      const Override& override, Executor& executor);

}  // namespace poolkit::cpu
