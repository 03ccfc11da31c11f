// `max_unpool` and its gradient on the CPU. Each needs an output that is not empty, and skips both
// -1 and indices out of range.
#pragma once

#include <array>
#include <string_view>

#include "cpu/select/unpool_problem.h"
#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::cpu {

inline constexpr std::string_view kUnpoolKernel = "store_at_indices";

Result<BoundsCheck> unpool(const UnpoolGeometry& geometry, const UnpoolTensors& tensors,
                           const Override& override, Executor& executor);

/// Two ways to find the last point that names each element. `marks` keeps a byte for each element
/// of a tile. `sorted` sorts a plane's indices, for planes with far more elements than points.
inline constexpr std::array<std::string_view, 2> kUnpoolGradKernels{"marks", "sorted"};

/// The first of those that applies and that `override` allows, or nothing.
std::string_view unpool_grad_kernel(const UnpoolGeometry& geometry, const Override& override);

Result<BoundsCheck> unpool_grad(const UnpoolGeometry& geometry, const UnpoolTensors& tensors,
                                const Override& override, Executor& executor);

}  // namespace poolkit::cpu
