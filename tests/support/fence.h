// Memory against guard pages. Unlike a sanitizer, these see every instruction of an optimized
// build.
#pragma once

#include <cstddef>
#include <span>

#include "poolkit/plan.h"
#include "support/test_tensor.h"

namespace poolkit::testing {

/// Pages that can be used, between two megabytes that cannot.
class Fence {
 public:
  enum class Side { below, above };

  Fence() = default;
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  ~Fence();

  /// A copy, such that touching the byte on that side of it ends the process. It replaces the last.
  std::span<std::byte> hold(std::span<const std::byte> bytes, Side side);

 private:
  std::span<std::byte> mapping_;
};

/// Runs a plan on such copies of the tensors, expects the inputs unchanged, and brings back the
/// outputs.
Status run_fenced(const Plan& plan, std::span<TestTensor> inputs, std::span<TestTensor> outputs,
                  Fence::Side side, const RunOptions& options = {});

}  // namespace poolkit::testing
