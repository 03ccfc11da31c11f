// Converts CUDA's errors to `Status`. The result of every runtime call goes through here.
#pragma once

#include <cuda_runtime.h>

#include <string>
#include <string_view>

#include "poolkit/status.h"

namespace poolkit::cuda {

/// Such as "invalid configuration argument (cudaErrorInvalidConfiguration)".
std::string error_text(cudaError_t error);

/// Whether the call succeeded. If it failed, this clears the runtime's last error.
///
/// The last error is never read to detect a failure, since another caller may have set it. Clearing
/// it is safe because this runtime is a private copy, which holds none of the host program's
/// errors.
bool succeeded(cudaError_t result);

/// `succeeded` as a status, with the message "could not `action` `object`".
Status checked(cudaError_t result, std::string_view action, std::string_view object = {});

}  // namespace poolkit::cuda
