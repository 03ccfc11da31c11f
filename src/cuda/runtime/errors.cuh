// From CUDA's errors to poolkit's. Every call of the runtime goes through here.
#pragma once

#include <cuda_runtime.h>

#include <string>
#include <string_view>

#include "poolkit/status.h"

namespace poolkit::cuda {

/// Such as "invalid configuration argument (cudaErrorInvalidConfiguration)".
std::string error_text(cudaError_t error);

/// Whether the call succeeded. If not, the runtime is told to forget the error.
///
/// A runtime's last error is never read to learn of a failure, since it may be anyone's. Forgetting
/// is safe because this runtime is a private copy, which holds none of the host program's errors.
bool succeeded(cudaError_t result);

/// `succeeded` as a status. `action` and `object` complete "could not", as "launch" and a name do.
Status checked(cudaError_t result, std::string_view action, std::string_view object = {});

}  // namespace poolkit::cuda
