#include "torch/host.h"

#include <dlfcn.h>

#include <cstdint>
#include <string>

#include "poolkit/device.h"
#include "torch/symbols.h"
#include "torch/threads.h"

namespace poolkit::pytorch {
namespace {

// It returns 0 for success, and is null if PyTorch was built without CUDA.
int32_t (*get_current_cuda_stream)(int32_t device, void** stream) = nullptr;

}  // namespace

Status connect(const char* library) {
  // The handle is never closed, since the functions must stay.
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return {StatusCode::unsupported, std::string(library) + " is not loaded"};
  find(handle, "aoti_torch_get_current_cuda_stream", get_current_cuda_stream);
  return connect_threads(handle);
}

Result<void*> current_stream(int device) {
  void* stream = nullptr;
  if (get_current_cuda_stream == nullptr || get_current_cuda_stream(device, &stream) != 0) {
    return Status(StatusCode::device_error,
                  "PyTorch gives no current stream for " + to_string(Device::cuda(device)));
  }
  return stream;
}

}  // namespace poolkit::pytorch
