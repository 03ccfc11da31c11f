// `where` on the CPU. Strides are in elements.
#pragma once

#include <string_view>

#include "core/geometry/select_geometry.h"
#include "core/override.h"
#include "core/shape.h"
#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::cpu {

inline constexpr std::string_view kWhereKernel = "scan";

struct Condition {
  const WhereGeometry& geometry;
  const std::byte* data;
  StrideArray strides;
};

/// How many elements are true. Broadcast axes cost no time.
Result<int64_t> count_where(const Condition& condition, const Override& override,
                            Executor& executor);

struct Coordinates {
  int64_t* data;
  int64_t rows;
  StrideArray strides;
};

/// Returns how many elements are true, and writes their coordinates only if that is `output.rows`.
/// If the condition changes meanwhile, the result may be an error, but no write leaves the output.
Result<int64_t> find_where(const Condition& condition, const Coordinates& output,
                           const Override& override, Executor& executor);

}  // namespace poolkit::cpu
