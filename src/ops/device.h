// Checks of devices and of their memory, which every run makes.
#pragma once

#include <string_view>

#include "cuda/runtime/context.h"
#include "ops/operands.h"
#include "poolkit/device.h"
#include "poolkit/executor.h"
#include "poolkit/options.h"

namespace poolkit {

/// Checks that `device` is the CPU or a CUDA index. It need not exist on this machine.
Status check_device_name(std::string_view argument, Device device);

/// Checks that the context's device can reach the operands that are said to be on it.
Status check_addresses(const cuda::Context& context, const Operands& operands);

inline Executor& executor_of(const RunOptions& options) {
  return options.executor != nullptr ? *options.executor : default_executor();
}

}  // namespace poolkit
