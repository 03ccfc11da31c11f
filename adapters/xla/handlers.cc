// The two functions that XLA calls, and their registration. Each serves every op, which the call's
// attributes name.

#include <algorithm>
#include <cstring>
#include <exception>
#include <new>

#include "poolkit/export.h"
#include "xla/call.h"
#include "xla/ffi.h"
#include "xla/run.h"
#include "xla/scratch.h"
#include "xla/threads.h"

namespace poolkit::xla {
namespace {

// A compiled program reports errors late, and on CUDA the check would make the host wait. So a bad
// box gives zeros, as a bad index gives a filler elsewhere in XLA.
constexpr bool kCheck = false;

ffi::Error* error(const ffi::Api& api, ffi::ErrorCode code, const char* message) {
  ffi::CreateError arguments{{sizeof(arguments)}, message, code};
  return api.create_error(&arguments);
}

ffi::ErrorCode code_of(const Status& status) {
  switch (status.code()) {
    case StatusCode::invalid_argument: return ffi::ErrorCode::invalid_argument;
    case StatusCode::unsupported: return ffi::ErrorCode::unimplemented;
    case StatusCode::out_of_memory: return ffi::ErrorCode::resource_exhausted;
    default: return ffi::ErrorCode::internal;
  }
}

// XLA asks on registration, and refuses a version that is later than its own or has expired.
//
// The handlers do not claim to suit command buffers. XLA would capture them once and replay them,
// by which time it may have given their scratch to other work.
void describe(const ffi::Api& api, ffi::Metadata& metadata) {
  metadata.version = {{sizeof(ffi::Version)},
                      ffi::kMajorVersion,
                      std::min(api.version.minor, ffi::kNewestMinorVersion)};
  metadata.traits = 0;
}

ffi::Error* execute(const ffi::CallFrame& frame, Device device, const RunOptions& options) {
  const Result<Call> call = read_call(frame, device);
  const Status status = call.ok() ? run(*call, options) : call.status();
  return status.ok() ? nullptr : error(*frame.api, code_of(status), status.message().c_str());
}

ffi::Error* execute_on_cpu(const ffi::CallFrame& frame) {
  LentThreads threads(frame);
  return execute(frame, Device::cpu(), {.executor = &threads, .check = kCheck});
}

// It only queues work, on XLA's stream.
ffi::Error* execute_on_cuda(const ffi::CallFrame& frame) {
  ffi::Query<void*> stream{{sizeof(stream)}, frame.context, nullptr};
  if (ffi::Error* failure = frame.api->get_stream(&stream)) return failure;
  ffi::Query<int32_t> device{{sizeof(device)}, frame.context, 0};
  if (ffi::Error* failure = frame.api->get_device(&device)) return failure;
  LentMemory memory(frame);
  return execute(frame, Device::cuda(device.answer),
                 {.check = kCheck, .stream = stream.answer, .scratch = &memory});
}

ffi::Error* handle(const ffi::CallFrame& frame, ffi::Error* (*body)(const ffi::CallFrame&)) {
  const ffi::Api& api = *frame.api;
  if (api.header.size < sizeof(ffi::Api) || frame.header.size < sizeof(ffi::CallFrame)) {
    return error(api, ffi::ErrorCode::unimplemented, "this XLA's FFI is too old for poolkit");
  }
  if (ffi::Extension* extension = frame.header.extensions;
      extension != nullptr && extension->kind == ffi::kMetadataExtension) {
    describe(api, *reinterpret_cast<ffi::MetadataExtension*>(extension)->metadata);
    return nullptr;
  }
  if (frame.stage != ffi::kExecuteStage) {
    return error(api, ffi::ErrorCode::internal, "poolkit's handlers are for the execute stage");
  }
  try {
    return body(frame);
  } catch (const std::bad_alloc&) {
    return error(api, ffi::ErrorCode::resource_exhausted, "poolkit ran out of memory");
  } catch (const std::exception& exception) {
    return error(api, ffi::ErrorCode::internal, exception.what());
  }
}

}  // namespace

extern "C" {

POOLKIT_API ffi::Error* poolkit_xla_cpu(const ffi::CallFrame* frame) noexcept {
  return handle(*frame, execute_on_cpu);
}

POOLKIT_API ffi::Error* poolkit_xla_cuda(const ffi::CallFrame* frame) noexcept {
  return handle(*frame, execute_on_cuda);
}

/// Registers the CPU's handler with an XLA that has no binding to do so, as in TensorFlow. Returns
/// whether XLA took it.
POOLKIT_API bool poolkit_xla_register_cpu(const ffi::Api* api, const char* target) noexcept {
  if (api->header.size < sizeof(ffi::Api) || api->version.major != ffi::kMajorVersion ||
      api->version.minor < ffi::kOldestMinorVersion) {
    return false;
  }
  const char* platform = "Host";
  ffi::RegisterHandler arguments{.header = {sizeof(arguments)},
                                 .name = {target, std::strlen(target)},
                                 .platform = {platform, std::strlen(platform)},
                                 .execute = poolkit_xla_cpu};
  return ffi::succeeded(*api, api->register_handler(&arguments));
}

}  // extern "C"

}  // namespace poolkit::xla
