// Pragmas and intrinsics that differ between nvcc and the host compiler, which builds the kernels
// for the emulator.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
/// Before a loop with a constant count, so that the arrays it indexes stay in registers.
#define POOLKIT_UNROLL _Pragma("unroll")
/// Before a loop with a variable count, to keep the loads of four iterations in flight at once.
#define POOLKIT_UNROLL_FOUR _Pragma("unroll 4")
#define POOLKIT_UNROLL_TWO _Pragma("unroll 2")
#define POOLKIT_NO_UNROLL _Pragma("unroll 1")
#else
#define POOLKIT_UNROLL
#define POOLKIT_UNROLL_FOUR
#define POOLKIT_UNROLL_TWO
#define POOLKIT_NO_UNROLL
#endif

namespace poolkit::cuda {

/// Whether device code is being compiled for sm_75. Nothing that the host sees may depend on it.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
inline constexpr bool kBeforeSm80 = true;
#else
inline constexpr bool kBeforeSm80 = false;
#endif

/// The block's dynamic shared memory, of the `shared_bytes` given to `launch`. It is aligned to 16
/// bytes.
template <class T>
__device__ T* shared_memory() {
#ifdef __CUDACC__
  extern __shared__ uint4 block_memory[];
  return reinterpret_cast<T*>(block_memory);
#else
  return static_cast<T*>(emulator::block_memory());
#endif
}

/// The thread's number in its block.
__device__ inline int thread_index() { return static_cast<int>(threadIdx.x); }

/// Whether `value` is in [0, end), in one comparison.
__device__ inline bool is_below(int value, int end) {
  return static_cast<unsigned>(value) < static_cast<unsigned>(end);
}

/// Whether an index is in [0, extent).
__device__ inline bool is_within(int64_t index, int64_t extent) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(extent);
}

/// 1 / value in one instruction. For magnitudes from 1 to 2^64 it is within two units in the last
/// place.
__device__ inline float approx_reciprocal(float value) {
#ifdef __CUDA_ARCH__
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
  return result;
#else
  return __fdividef(1, value);
#endif
}

/// For the result of float32 arithmetic. A GPU returns one canonical NaN whatever the operands'
/// payloads, so the order of a sum never changes a NaN's bits. The emulator must do the same.
template <class Real>
__device__ Real with_canonical_nan(Real result) {
#ifdef __CUDA_ARCH__
  return result;
#else
  return std::isnan(result) ? NAN : result;
#endif
}

/// a * b + c.
__device__ inline float multiply_add(float a, float b, float c) {
  return with_canonical_nan(std::fma(a, b, c));
}

/// The maximum, or NaN if either operand is NaN. +0 is greater than -0, so the order of the
/// operands never matters.
__device__ inline float max_or_nan(float a, float b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  float result;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
#elif defined(__CUDA_ARCH__)
  return isnan(a) | isnan(b) ? __uint_as_float(0x7FFFFFFF) : fmaxf(a, b);
#else
  if (std::isnan(a) || std::isnan(b)) return NAN;
  return a > b || (a == b && std::signbit(b)) ? a : b;
#endif
}

}  // namespace poolkit::cuda
