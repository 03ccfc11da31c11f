// What this build of the library is, and what it finds on this machine.
#pragma once

#include <string_view>
#include <vector>

#include "poolkit/device.h"
#include "poolkit/export.h"

namespace poolkit {

POOLKIT_API std::string_view version();

/// The instruction set that the kernels run on, by Highway's name for it, such as "AVX2".
POOLKIT_API std::string_view cpu_target();

/// The instruction sets that are both compiled in and present, best first.
POOLKIT_API std::vector<std::string_view> cpu_targets();

/// The kinds of device that ops can run on: "cpu", and "cuda" if there are `cuda_devices`.
POOLKIT_API std::vector<std::string_view> devices();

/// The CUDA devices that the driver shows. 0 without a driver, or in a build without CUDA.
POOLKIT_API int cuda_device_count();

/// Those of them whose compute capability this build has code for. It creates no CUDA context.
POOLKIT_API std::vector<Device> cuda_devices();

}  // namespace poolkit
