#include "cuda/runtime/event.h"

#include "core/errors.h"
#include "cuda/runtime/errors.cuh"
#include "cuda/runtime/relaxed_capture.cuh"

namespace poolkit::cuda {

Status record_event(const Context& context, std::shared_ptr<void>& event) {
  POOLKIT_RETURN_IF_ERROR(check_can_wait(context));
  cudaEvent_t created = nullptr;
  POOLKIT_RETURN_IF_ERROR(
      checked(cudaEventCreateWithFlags(&created, cudaEventDisableTiming), "create an event"));
  event.reset(created, [device = context.device](cudaEvent_t finished) {
    // It fails only if the context is gone, and the event with it.
    static_cast<void>(guarded({}, [&] {
      return use_device(device, [&](Context&) {
        succeeded(cudaEventDestroy(finished));
        return Status();
      });
    }));
  });
  return checked(cudaEventRecord(created, static_cast<cudaStream_t>(context.stream)),
                 "record an event");
}

Result<bool> has_passed(int device, void* event) {
  bool passed = false;
  POOLKIT_RETURN_IF_ERROR(use_device(device, [&](Context&) {
    const RelaxedCapture relaxed;
    const cudaError_t result = cudaEventQuery(static_cast<cudaEvent_t>(event));
    passed = succeeded(result);
    return result == cudaErrorNotReady ? Status() : checked(result, "query an event");
  }));
  return passed;
}

Status wait_for_event(int device, void* event) {
  return use_device(device, [&](Context&) {
    const RelaxedCapture relaxed;
    return checked(cudaEventSynchronize(static_cast<cudaEvent_t>(event)), "wait for an event");
  });
}

}  // namespace poolkit::cuda
