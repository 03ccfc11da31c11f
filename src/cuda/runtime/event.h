// Events, for the host to learn how far a stream has come.
#pragma once

#include <memory>

#include "cuda/runtime/context.h"

namespace poolkit::cuda {

/// Gives `event` a new `cudaEvent_t` that follows the work on the stream.
Status record_event(const Context& context, std::shared_ptr<void>& event);

Result<bool> has_passed(int device, void* event);
Status wait_for_event(int device, void* event);

}  // namespace poolkit::cuda
