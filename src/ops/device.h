#pragma once

#include <string_view>

#include "poolkit/device.h"

namespace poolkit {

/// Whether a device could exist, be it on this machine or not.
Status check_device_name(std::string_view argument, Device device);

}  // namespace poolkit
