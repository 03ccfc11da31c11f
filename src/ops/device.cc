// The public functions about devices.

#include "ops/device.h"

#include <charconv>
#include <cstring>

#include "core/errors.h"
#include "core/text.h"
#include "cuda/runtime/memory.h"
#include "poolkit/info.h"

namespace poolkit {

std::string to_string(Device device) {
  if (device == Device::cpu()) return "cpu";
  const char* kind = device.is_cpu() ? "cpu:" : device.kind == Device::Kind::cuda ? "cuda:" : "?:";
  return kind + std::to_string(device.index);
}

Result<Device> parse_device(std::string_view name) {
  return guarded({}, [&]() -> Result<Device> {
    constexpr std::string_view kPrefix = "cuda:";
    if (equal_ignoring_case(name, "cpu")) return Device::cpu();
    if (equal_ignoring_case(name, "cuda")) return Device::cuda();
    if (equal_ignoring_case(name.substr(0, kPrefix.size()), kPrefix)) {
      int index = -1;
      const char* end = name.data() + name.size();
      if (std::from_chars(name.data() + kPrefix.size(), end, index).ptr == end && index >= 0) {
        return Device::cuda(index);
      }
    }
    return invalid({"device"}, "must be cpu, cuda or such as cuda:1 but is " + quoted_text(name));
  });
}

Status check_device_name(std::string_view argument, Device device) {
  if (device == Device::cpu() || (device.kind == Device::Kind::cuda && device.index >= 0))
    return {};
  return invalid({std::string(argument)},
                 "must name the CPU or a CUDA device but names " + to_string(device));
}

// Only the lowest and the highest address of each tensor are checked.
Status check_addresses(const cuda::Context& context, const Operands& operands) {
  for (const Operand& operand : operands) {
    if (operand.data == nullptr || operand.device.is_cpu()) continue;
    for (const std::byte* address : {operand.begin, operand.end - 1}) {
      POOLKIT_RETURN_IF_ERROR(cuda::check_address(context, operand.parameter.name, address));
    }
  }
  return {};
}

Status check_device(Device device) {
  return guarded({}, [&]() -> Status {
    POOLKIT_RETURN_IF_ERROR(check_device_name("device", device));
    return device.is_cpu() ? Status() : cuda::check_device(device.index);
  });
}

int cuda_device_count() { return cuda::device_count(); }

std::vector<Device> cuda_devices() {
  std::vector<Device> found;
  for (int index = 0, count = cuda_device_count(); index < count; ++index) {
    if (cuda::properties_of(index).ok()) found.push_back(Device::cuda(index));
  }
  return found;
}

std::vector<std::string_view> devices() {
  if (cuda_devices().empty()) return {"cpu"};
  return {"cpu", "cuda"};
}

Status synchronize(Device device, void* stream) {
  return guarded("synchronize", [&]() -> Status {
    POOLKIT_RETURN_IF_ERROR(check_device_name("device", device));
    return device.is_cpu() ? Status() : cuda::use_stream(device.index, stream, cuda::synchronize);
  });
}

Status order_streams(Device device, void* leader, void* follower) {
  return guarded("order_streams", [&]() -> Status {
    POOLKIT_RETURN_IF_ERROR(check_device_name("device", device));
    if (device.is_cpu()) return {};
    return cuda::use_stream(device.index, leader, [&](cuda::Context& context) {
      return cuda::make_stream_wait(context, follower);
    });
  });
}

Status copy_bytes(void* target, Device target_device, const void* source, Device source_device,
                  size_t bytes, void* stream) {
  return guarded("copy_bytes", [&]() -> Status {
    POOLKIT_RETURN_IF_ERROR(check_device_name("target_device", target_device));
    POOLKIT_RETURN_IF_ERROR(check_device_name("source_device", source_device));
    const Device device = target_device.is_cpu() ? source_device : target_device;
    if (!source_device.is_cpu() && source_device != device) {
      return unsupported({"source_device"}, "must be the CPU or " + to_string(device) + " but is " +
                                                to_string(source_device));
    }
    if (bytes == 0) return check_device(device);
    if (target == nullptr || source == nullptr) {
      return invalid({target == nullptr ? "target" : "source"}, "must not be null");
    }
    if (device.is_cpu()) {
      std::memmove(target, source, bytes);
      return {};
    }
    return cuda::use_stream(device.index, stream, [&](cuda::Context& context) -> Status {
      if (target_device == device)
        POOLKIT_RETURN_IF_ERROR(cuda::check_address(context, "target", target));
      if (source_device == device)
        POOLKIT_RETURN_IF_ERROR(cuda::check_address(context, "source", source));
      return cuda::copy_and_wait(context, target, source, bytes);
    });
  });
}

}  // namespace poolkit
