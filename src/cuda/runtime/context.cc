// Selects devices, checks streams, and records and waits for events.

#include "cuda/runtime/context.h"

#include "core/errors.h"
#include "cuda/runtime/errors.cuh"
#include "cuda/runtime/relaxed_capture.cuh"

namespace poolkit::cuda {
namespace {

// The driver calls that save and restore a thread's context. The runtime API can neither report
// that a thread has no context nor return it to that state. Restoring with cudaSetDevice would
// create a context on device 0, which costs hundreds of megabytes there.
struct Driver {
  template <class Function>
  static void find(const char* name, Function*& function) {
    constexpr unsigned kSignatureVersion = 12000;
    void* address = nullptr;
    if (succeeded(cudaGetDriverEntryPointByVersion(name, &address, kSignatureVersion,
                                                   cudaEnableDefault, nullptr))) {
      function = reinterpret_cast<Function*>(address);
    }
  }

  Driver() {
    find("cuCtxGetCurrent", get_context);
    find("cuCtxSetCurrent", set_context);
  }

  int (*get_context)(void** context) = nullptr;
  int (*set_context)(void* context) = nullptr;
};

// A thread that is on the right device keeps its context, even if that is not the primary one.
class DeviceScope {
 public:
  DeviceScope() = default;
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope() {
    if (switched_) driver().set_context(previous_);
  }

  Status enter(int device) {
    if (driver().get_context == nullptr || driver().set_context == nullptr ||
        driver().get_context(&previous_) != 0) {
      return unavailable(device,
                         "the driver does not answer, as in a process that was forked "
                         "after CUDA had started");
    }
    int current = -1;
    if (previous_ != nullptr && succeeded(cudaGetDevice(&current)) && current == device) return {};
    switched_ = true;
    return checked(cudaSetDevice(device), "select the device");
  }

 private:
  static const Driver& driver() {
    static const Driver functions;
    return functions;
  }

  void* previous_ = nullptr;
  bool switched_ = false;
};

}  // namespace

Status use_device(int device, const Body& body) {
  const Result<DeviceProperties> properties = properties_of(device);
  if (!properties.ok()) return properties.status();
  DeviceScope scope;
  POOLKIT_RETURN_IF_ERROR(scope.enter(device));
  Context context{.device = device,
                  .limits = properties->limits,
                  .has_memory_pools = properties->has_memory_pools};
  return body(context);
}

Status use_stream(int device, void* stream, const Body& body) {
  return use_device(device, [&](Context& context) -> Status {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    const cudaError_t result = cudaStreamIsCapturing(static_cast<cudaStream_t>(stream), &capture);
    if (!succeeded(result) && result == cudaErrorStreamCaptureImplicit) {
      return unsupported({"stream"},
                         "is the legacy default stream, which cannot be used while a blocking "
                         "stream is capturing a graph");
    }
    POOLKIT_RETURN_IF_ERROR(checked(result, "use the stream"));
    context.stream = stream;
    context.capturing = capture != cudaStreamCaptureStatusNone;
    return body(context);
  });
}

Status check_can_wait(const Context& context) {
  if (!context.capturing) return {};
  return unsupported({"stream"}, "must be waited for, so it cannot be capturing a graph");
}

Status synchronize(const Context& context) {
  POOLKIT_RETURN_IF_ERROR(check_can_wait(context));
  const RelaxedCapture relaxed;
  return checked(cudaStreamSynchronize(static_cast<cudaStream_t>(context.stream)),
                 "wait for the stream");
}

Status make_stream_wait(const Context& context, void* waiting_stream) {
  if (waiting_stream == context.stream) return {};
  cudaEvent_t event = nullptr;
  POOLKIT_RETURN_IF_ERROR(
      checked(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event"));
  cudaError_t result = cudaEventRecord(event, static_cast<cudaStream_t>(context.stream));
  if (result == cudaSuccess)
    result = cudaStreamWaitEvent(static_cast<cudaStream_t>(waiting_stream), event, 0);
  succeeded(cudaEventDestroy(event));
  return checked(result, "order the streams");
}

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
