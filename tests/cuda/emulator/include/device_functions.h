// CUDA's keywords and device functions, for a host compiler. Threads never run at the same time,
// so the atomics are plain. There is none for floats, on purpose.
#pragma once

#include <algorithm>
#include <bit>
#include <cassert>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

// NOLINTBEGIN(bugprone-reserved-identifier)
#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)

struct dim3 {
  constexpr dim3(unsigned along_x = 1) noexcept : x(along_x) {}

  unsigned x;
};

struct alignas(8) uint2 {
  unsigned x, y;
};

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

inline dim3 threadIdx;
inline dim3 blockIdx;

namespace emulator {

void* block_memory();
/// A barrier for the block. Returns how many of its threads voted true.
int meet_block(bool vote);
/// A barrier that every lane of the warp must reach. Returns the value that each lane passed.
const uint64_t* meet_warp(unsigned mask, uint64_t value);

template <class T>
T from_lane(unsigned mask, T value, unsigned lane) {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) >= 4 && sizeof(T) <= 8);
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  std::memcpy(&value, meet_warp(mask, bits) + lane, sizeof value);
  return value;
}

inline unsigned lane() { return threadIdx.x % 32; }

}  // namespace emulator

inline void __syncthreads() { emulator::meet_block(false); }
inline int __syncthreads_or(int vote) { return emulator::meet_block(vote != 0) > 0 ? 1 : 0; }
inline void __syncwarp(unsigned mask = ~0U) { emulator::meet_warp(mask, 0); }

inline unsigned __ballot_sync(unsigned mask, int vote) {
  const uint64_t* votes = emulator::meet_warp(mask, vote != 0 ? 1 : 0);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; ++lane) bits |= static_cast<unsigned>(votes[lane]) << lane;
  return bits;
}

template <class T>
T __shfl_sync(unsigned mask, T value, int lane) {
  return emulator::from_lane(mask, value, static_cast<unsigned>(lane) % 32);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
  const unsigned lane = emulator::lane();
  return emulator::from_lane(mask, value, lane >= distance ? lane - distance : lane);
}

template <class T>
T __ldg(const T* from) {
  return *from;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define POOLKIT_EMULATED_ATOMICS(T)                                                       \
  inline T atomicAdd(T* at, T value) {                                                    \
    return std::exchange(*at, static_cast<T>(static_cast<uint64_t>(*at) + value));        \
  }                                                                                       \
  inline T atomicMin(T* at, T value) { return std::exchange(*at, std::min(*at, value)); } \
  inline T atomicMax(T* at, T value) { return std::exchange(*at, std::max(*at, value)); } \
  inline T atomicOr(T* at, T value) { return std::exchange(*at, *at | value); }
POOLKIT_EMULATED_ATOMICS(int)
POOLKIT_EMULATED_ATOMICS(unsigned)
POOLKIT_EMULATED_ATOMICS(unsigned long long)
// NOLINTEND(bugprone-macro-parentheses)

inline unsigned long long atomicCAS(unsigned long long* at, unsigned long long expected,
                                    unsigned long long value) {
  return *at == expected ? std::exchange(*at, value) : *at;
}

inline int __popc(unsigned bits) { return std::popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __clzll(long long bits) { return std::countl_zero(static_cast<uint64_t>(bits)); }

inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  __extension__ using Product = unsigned __int128;
  return static_cast<uint64_t>(Product{a} * b >> 64);
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) {
    result |= static_cast<unsigned>(bytes >> 8 * (selectors >> 4 * i & 7) & 0xFF) << 8 * i;
  }
  return result;
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return static_cast<unsigned>((uint64_t{high} << 32 | low) >> shift % 32);
}

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return static_cast<unsigned>((uint64_t{high} << 32 | low) << std::min(shift, 32U) >> 32);
}

inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dmul_rn(double a, double b) { return a * b; }
/// Too small by two units in the last place, which is the largest error that CUDA allows.
inline float __fdividef(float a, float b) {
  return std::nextafter(std::nextafter(a / b, 0.0F), 0.0F);
}
// NOLINTEND(bugprone-reserved-identifier)
