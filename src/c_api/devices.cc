// Devices, their memory, and the library's threads.

#include "c_api/arguments.h"
#include "poolkit/executor.h"
#include "poolkit/info.h"

using namespace poolkit;
using namespace poolkit::c_api;

struct poolkit_buffer {
  Tensor memory;
};

const char* poolkit_cpu_target() { return std::data(cpu_target()); }

int32_t poolkit_cuda_device_count() { return cuda_device_count(); }

poolkit_status poolkit_check_device(poolkit_device device, poolkit_error* error) {
  return at_boundary(__func__, error, [&] { return check_device(device_of(device)); });
}

poolkit_status poolkit_synchronize(poolkit_device device, void* stream, poolkit_error* error) {
  return at_boundary(__func__, error, [&] { return synchronize(device_of(device), stream); });
}

poolkit_status poolkit_order_streams(poolkit_device device, void* leader, void* follower,
                                     poolkit_error* error) {
  return at_boundary(__func__, error,
                     [&] { return order_streams(device_of(device), leader, follower); });
}

poolkit_status poolkit_copy_bytes(void* target, poolkit_device target_device, const void* source,
                                  poolkit_device source_device, size_t bytes, void* stream,
                                  poolkit_error* error) {
  return at_boundary(__func__, error, [&] {
    return copy_bytes(target, device_of(target_device), source, device_of(source_device), bytes,
                      stream);
  });
}

poolkit_status poolkit_buffer_create(poolkit_device device, size_t bytes, poolkit_buffer** buffer,
                                     poolkit_error* error) {
  return create_at_boundary(__func__, "buffer", buffer, error, [&]() -> Result<Tensor> {
    if (bytes > static_cast<size_t>(PTRDIFF_MAX)) return out_of_memory();
    return Tensor::allocate(DType::bytes1, {static_cast<int64_t>(bytes)}, device_of(device));
  });
}

void* poolkit_buffer_data(poolkit_buffer* buffer) {
  return buffer != nullptr ? buffer->memory.data() : nullptr;
}

void poolkit_buffer_destroy(poolkit_buffer* buffer) { delete buffer; }

poolkit_status poolkit_set_num_threads(int32_t threads, poolkit_error* error) {
  return at_boundary(__func__, error, [&] { return set_num_threads(threads); });
}

int32_t poolkit_get_num_threads() { return get_num_threads(); }
