// The part of PyTorch's stable C ABI that the adapter uses, as release 2.10 has it. The functions
// are looked up at run time, so nothing links to PyTorch.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "poolkit/device.h"
#include "poolkit/dtype.h"
#include "poolkit/status.h"

namespace poolkit::pytorch {

class Tensor;

/// An argument or a result on the stack of a boxed call. It owns any tensor or list.
using StableValue = uint64_t;
using StableKernel = void (*)(StableValue* stack, uint64_t arguments, uint64_t results);

/// Tells PyTorch to box values as release 2.10 does.
inline constexpr uint64_t kStableVersion = (uint64_t{2} << 56) | (uint64_t{10} << 48);

/// Those that return an int32_t return 0 for success, and let no exception out.
struct StableAbi {
  int32_t (*get_numel)(const Tensor*, int64_t*);
  int32_t (*get_dim)(const Tensor*, int64_t*);
  int32_t (*get_sizes)(const Tensor*, const int64_t**);
  int32_t (*get_strides)(const Tensor*, const int64_t**);
  int32_t (*get_dtype)(const Tensor*, int32_t*);
  int32_t (*get_device_type)(const Tensor*, int32_t*);
  int32_t (*get_device_index)(const Tensor*, int32_t*);
  int32_t (*get_const_data_ptr)(const Tensor*, const void**);
  int32_t (*get_mutable_data_ptr)(const Tensor*, void**);
  int32_t (*empty_strided)(int64_t rank, const int64_t* sizes, const int64_t* strides,
                           int32_t dtype, int32_t device_type, int32_t device_index, Tensor**);
  int32_t (*new_uninitialized_tensor)(Tensor**);
  int32_t (*new_tensor_handle)(const Tensor*, Tensor**);
  int32_t (*delete_tensor_object)(Tensor*);
  bool (*grad_mode_is_enabled)();

  int32_t (*new_list_reserve_size)(size_t, void** list);
  int32_t (*list_push_back)(void* list, StableValue);
  int32_t (*list_size)(void* list, size_t*);
  int32_t (*list_get_item)(void* list, size_t, StableValue*);
  int32_t (*delete_list)(void* list);
  int32_t (*call_dispatcher)(const char* op, const char* overload, StableValue* stack,
                             uint64_t version);
  int32_t (*library_init_impl)(const char* space, const char* key, const char* file, uint32_t line,
                               void** library);
  int32_t (*library_impl)(void* library, const char* op, StableKernel, uint64_t version);
  int32_t (*delete_library_object)(void* library);

  /// Null before release 2.13, where the value of an optional is freed with `delete`.
  int32_t (*delete_stable_ivalue)(StableValue*);
  /// Null if PyTorch was built without CUDA.
  int32_t (*get_current_cuda_stream)(int32_t device, void** stream);

  /// PyTorch's numbers for devices, and for the dtypes in the order of `DType`.
  int32_t cpu;
  int32_t cuda;
  std::array<int32_t, static_cast<size_t>(DType::complex128) + 1> dtypes;
  /// What an undefined tensor points to.
  void* undefined;
};

/// Filled by `connect_stable_abi`. It has no destructor, since ops may run during exit.
inline constinit StableAbi stable{};

/// `library` is a handle from `dlopen`.
Status connect_stable_abi(void* library);

/// The stream on which PyTorch would queue this thread's next op for a CUDA device.
Result<void*> current_stream(Device device);

}  // namespace poolkit::pytorch
