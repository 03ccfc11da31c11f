#include "poolkit/stream.h"

#include "core/errors.h"
#include "cuda/runtime/context.h"
#include "ops/device.h"

namespace poolkit {

Result<bool> is_capturing(Device device, void* stream) {
  return guarded("is_capturing", [&]() -> Result<bool> {
    POOLKIT_RETURN_IF_ERROR(check_device_name("device", device));
    bool capturing = false;
    if (device.is_cpu()) return capturing;
    POOLKIT_RETURN_IF_ERROR(cuda::use_stream(device.index, stream, [&](cuda::Context& context) {
      capturing = context.capturing;
      return Status();
    }));
    return capturing;
  });
}

Result<Event> Event::record(Device device, void* stream) {
  return guarded("event", [&]() -> Result<Event> {
    POOLKIT_RETURN_IF_ERROR(check_device_name("device", device));
    Event event;
    event.device_ = device;
    if (device.is_cpu()) return event;
    POOLKIT_RETURN_IF_ERROR(cuda::use_stream(device.index, stream, [&](cuda::Context& context) {
      return cuda::record_event(context, event.handle_);
    }));
    return event;
  });
}

Result<bool> Event::has_passed() const {
  if (handle_ == nullptr) return true;
  return guarded("event", [&] { return cuda::has_passed(device_.index, handle_.get()); });
}

Status Event::wait() const {
  if (handle_ == nullptr) return {};
  return guarded("event", [&] { return cuda::wait_for_event(device_.index, handle_.get()); });
}

}  // namespace poolkit
