// Turns CUDA's error codes into messages. No other file clears the runtime's last error.

#include "cuda/runtime/errors.cuh"

namespace poolkit::cuda {
namespace {

// Whether the error means that a kernel has faulted, after which every call in its context fails in
// the same way.
bool is_sticky(cudaError_t error) {
  switch (error) {
    case cudaErrorIllegalAddress:
    case cudaErrorLaunchTimeout:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorECCUncorrectable: return true;
    default: return false;
  }
}

}  // namespace

std::string error_text(cudaError_t error) {
  return std::string(cudaGetErrorString(error)) + " (" + cudaGetErrorName(error) + ")";
}

bool succeeded(cudaError_t result) {
  if (result != cudaSuccess) static_cast<void>(cudaGetLastError());
  return result == cudaSuccess;
}

Status checked(cudaError_t result, std::string_view action, std::string_view object) {
  if (succeeded(result)) return {};
  std::string text = "could not " + std::string(action);
  if (!object.empty()) text.append(" ").append(object);
  if (is_sticky(result)) {
    text +=
        ", because the CUDA context was already broken by an earlier fault: " + error_text(result) +
        ". Only a new process can use the device again. POOLKIT_CUDA_SYNC=1 shows whether a "
        "poolkit op caused the fault";
  } else {
    text += ": " + error_text(result);
  }
  return {
      result == cudaErrorMemoryAllocation ? StatusCode::out_of_memory : StatusCode::device_error,
      text};
}

}  // namespace poolkit::cuda
