// Element types on the device: vectorized loads and stores, and conversions.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "cuda/device/intrinsics.cuh"
#include "poolkit/dtype.h"

namespace poolkit::cuda {

using Half = __half;
using BFloat16 = __nv_bfloat16;

/// The widest load or store of one thread, in bytes.
inline constexpr int kPackBytes = 16;
/// The size of a cache sector, which is the smallest unit of traffic to global memory.
inline constexpr int kSectorBytes = 32;

template <class T>
inline constexpr int kPackLength = kPackBytes / sizeof(T);

/// An aligned vector of adjacent elements. `kLength` is a power of two.
template <class T, int kLength>
struct alignas(sizeof(T) * kLength < kPackBytes ? sizeof(T) * kLength : kPackBytes) Pack {
  __host__ __device__ T& operator[](int i) { return values[i]; }
  __host__ __device__ const T& operator[](int i) const { return values[i]; }

  T values[kLength];
};

/// An unsigned type of this size, for data that is copied and never interpreted.
template <int kBytes>
using Word = std::conditional_t<
    kBytes == 1, uint8_t,
    std::conditional_t<
        kBytes == 2, uint16_t,
        std::conditional_t<kBytes == 4, uint32_t, std::conditional_t<kBytes == 8, uint2, uint4>>>>;

__host__ __device__ inline bool is_aligned(const void* address, size_t bytes) {
  return reinterpret_cast<uintptr_t>(address) % bytes == 0;
}

template <class To, class From>
__host__ __device__ To cast_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

/// Loads a `Value` of up to 16 bytes in one instruction, from an address that is a multiple of its
/// size. A larger value is loaded 16 bytes at a time.
template <class Value>
__device__ Value load(const void* from) {
  constexpr int kPartBytes = sizeof(Value) < kPackBytes ? sizeof(Value) : kPackBytes;
  constexpr int kParts = sizeof(Value) / kPartBytes;
  assert(is_aligned(from, kPartBytes));
  Pack<Word<kPartBytes>, kParts> parts;
  POOLKIT_UNROLL
  for (int i = 0; i < kParts; ++i) parts[i] = static_cast<const Word<kPartBytes>*>(from)[i];
  return cast_bits<Value>(parts);
}

/// `load` from global memory that no thread writes during the kernel. The compiler may then move
/// it ahead of stores.
template <class Value>
__device__ Value load_input(const void* from) {
  assert(is_aligned(from, sizeof(Value)));
  return cast_bits<Value>(__ldg(static_cast<const Word<sizeof(Value)>*>(from)));
}

/// Stores a value, with the alignment and the instructions of `load`.
template <class Value>
__device__ void store(void* to, const Value& value) {
  constexpr int kPartBytes = sizeof(Value) < kPackBytes ? sizeof(Value) : kPackBytes;
  constexpr int kParts = sizeof(Value) / kPartBytes;
  assert(is_aligned(to, kPartBytes));
  const auto parts = cast_bits<Pack<Word<kPartBytes>, kParts>>(value);
  POOLKIT_UNROLL
  for (int i = 0; i < kParts; ++i) static_cast<Word<kPartBytes>*>(to)[i] = parts[i];
}

/// The floating type that arithmetic on `T` is done in.
template <class T>
using ComputeType = std::conditional_t<std::is_same_v<T, double>, double, float>;

/// Converts between any two floating or integer types. A floating result is rounded once, to
/// nearest even.
template <class To, class From>
__device__ To convert(From value) {
  constexpr bool kFromDouble = std::is_same_v<From, double>;
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<From, Half>) {
    return convert<To>(__half2float(value));
  } else if constexpr (std::is_same_v<From, BFloat16>) {
    return convert<To>(__bfloat162float(value));
  } else if constexpr (std::is_same_v<To, Half>) {
    return kFromDouble ? __double2half(value) : __float2half_rn(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return kFromDouble ? __double2bfloat16(value) : __float2bfloat16_rn(static_cast<float>(value));
  } else {
    return static_cast<To>(value);
  }
}

/// Whether `candidate` replaces `best` as the running maximum: it is greater or NaN, and `best` is
/// not NaN. So the first NaN is kept, or else the first maximum.
template <class Real>
__device__ bool replaces_max(Real candidate, Real best) {
  // This is two instructions. With `&&` or `isnan`, nvcc emits a branch or five instructions.
  return static_cast<int>(!(candidate <= best)) & static_cast<int>(best <= Real{INFINITY});
}

template <class T>
struct Tag {};

/// Calls `visit(Tag<T>())` with the type of a floating `dtype`.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Visit>
__host__ __device__ auto for_floating_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::float16: return visit(Tag<Half>());
    case DType::bfloat16: return visit(Tag<BFloat16>());
    case DType::float64: return visit(Tag<double>());
    default: return visit(Tag<float>());
  }
}

// The rest is for kernels that get their dtype at run time. All threads take the same branch.

/// Element `offset` of an input of a floating type.
template <class Real>
__device__ Real read_float(const void* data, DType dtype, int64_t offset) {
  return for_floating_type(dtype, [=]<class T>(Tag<T>) {
    return convert<Real>(load_input<T>(static_cast<const T*>(data) + offset));
  });
}

template <class Real>
__device__ void write_float(void* data, DType dtype, int64_t offset, Real value) {
  for_floating_type(dtype,
                    [=]<class T>(Tag<T>) { static_cast<T*>(data)[offset] = convert<T>(value); });
}

/// The zero-extended bits of element `offset` of an input. Elements are aligned and have up to 8
/// bytes.
__device__ inline uint64_t read_bits(const void* data, int bytes, int64_t offset) {
  const std::byte* from = static_cast<const std::byte*>(data) + offset * bytes;
  if (bytes == 4) return load_input<uint32_t>(from);
  if (bytes == 2) return load_input<uint16_t>(from);
  return bytes == 1 ? load_input<uint8_t>(from) : load_input<uint64_t>(from);
}

/// Writes the low `bytes` bytes of `bits` to element `offset`.
__device__ inline void write_bits(void* data, int bytes, int64_t offset, uint64_t bits) {
  std::byte* to = static_cast<std::byte*>(data) + offset * bytes;
  if (bytes == 4) return store(to, static_cast<uint32_t>(bits));
  if (bytes == 2) return store(to, static_cast<uint16_t>(bits));
  return bytes == 1 ? store(to, static_cast<uint8_t>(bits)) : store(to, bits);
}

/// Element `offset` of an input of int32 or int64.
__device__ inline int64_t read_index(const void* data, DType dtype, int64_t offset) {
  return dtype == DType::int32 ? load_input<int32_t>(static_cast<const int32_t*>(data) + offset)
                               : load_input<int64_t>(static_cast<const int64_t*>(data) + offset);
}

}  // namespace poolkit::cuda
