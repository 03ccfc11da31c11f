// A custom call's attributes and buffers, in poolkit's terms. In python/poolkit,
// jax/_custom_call.py and tensorflow/_xla_pools.py write what this reads:
//
// | Attribute | Meaning                                                                         |
// |-----------|---------------------------------------------------------------------------------|
// | problem   | A problem string. Its shapes give way to the buffers', which may be shards.     |
// | order     | Optional: the axes of every buffer as they lie in memory, outermost first.      |
// | looped    | Optional: the op runs once for each index of this many outermost axes.          |
// | merged    | Optional: this many outermost axes, after those, are one axis of the problem.   |
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "poolkit/device.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"
#include "xla/ffi.h"

namespace poolkit::xla {

/// A buffer, as the dense tensors that lie in it one after another.
struct Slices {
  TensorView operator[](int64_t number) const;

  TensorView first;
  int64_t count = 1;
};

struct Call {
  std::string_view problem;
  /// Neither is empty, and all have the same count.
  std::vector<Slices> inputs;
  std::vector<Slices> outputs;
};

/// Checks everything but the problem, and the tensors against that, which is a plan's job.
Result<Call> read_call(const ffi::CallFrame& frame, Device device);

}  // namespace poolkit::xla
