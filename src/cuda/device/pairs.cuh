// Two 16-bit lanes in one register, on which most instructions work as on one number.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cuda/device/numbers.cuh"

namespace poolkit::cuda {

/// `T` is `Half` or `BFloat16`.
template <class T>
using PairOf = std::conditional_t<std::is_same_v<T, Half>, __half2, __nv_bfloat162>;

/// Whether the GPU has no arithmetic for `T`. That of bfloat16, which is the top half of a
/// float32, came with sm_80.
template <class T>
inline constexpr bool kGoesThroughFloat32 = kBeforeSm80 && std::is_same_v<T, BFloat16>;

/// `max_or_nan` of two halves. Its NaN is 0x7FFF.
template <class T>
__device__ T max_of_halves(T a, T b) {
  if constexpr (kGoesThroughFloat32<T>) {
    // What `__hmax_nan` does instead would make the sign of a zero depend on the operands' order.
    return cast_bits<Pack<T, 2>>(max_or_nan(convert<float>(a), convert<float>(b)))[1];
  } else {
    return __hmax_nan(a, b);
  }
}

template <class T>
__device__ uint32_t max_of_pairs(uint32_t a, uint32_t b) {
  if constexpr (kGoesThroughFloat32<T>) {
    const auto left = cast_bits<Pack<T, 2>>(a);
    const auto right = cast_bits<Pack<T, 2>>(b);
    return cast_bits<uint32_t>(
        Pack<T, 2>{max_of_halves(left[0], right[0]), max_of_halves(left[1], right[1])});
  } else {
    return cast_bits<uint32_t>(__hmax2_nan(cast_bits<PairOf<T>>(a), cast_bits<PairOf<T>>(b)));
  }
}

/// `pair * signs + 0`, where each lane of `signs` is 1 or -1. The result is exact, and a zero in it
/// is positive.
template <class T>
__device__ uint32_t times_signs(uint32_t pair, uint32_t signs) {
  if constexpr (kGoesThroughFloat32<T>) {
    const auto lane = [](uint32_t value, uint32_t sign) {
      return cast_bits<uint32_t>(multiply_add(cast_bits<float>(value), cast_bits<float>(sign), 0));
    };
    return __byte_perm(lane(pair << 16, signs << 16), lane(pair & 0xFFFF0000, signs & 0xFFFF0000),
                       0x7632);
  } else {
    using Pair = PairOf<T>;
    return cast_bits<uint32_t>(
        __hfma2(cast_bits<Pair>(pair), cast_bits<Pair>(signs), cast_bits<Pair>(0)));
  }
}

/// All ones in each lane whose top bit is set, and zero in the others.
__device__ inline uint32_t sign_masks(uint32_t pair) {
#ifdef __CUDA_ARCH__
  // `__byte_perm` ignores the selectors' top bits, which ask for a byte's sign.
  uint32_t masks;
  asm("prmt.b32 %0, %1, 0, 0xBB99;" : "=r"(masks) : "r"(pair));
  return masks;
#else
  return (pair >> 15 & 0x00010001) * 0xFFFF;
#endif
}

/// The maxima of lanes that each hold a byte. No instruction does that for four bytes, but as
/// float16 these are subnormal numbers, which are in the same order.
__device__ inline uint32_t max_of_byte_pairs(uint32_t a, uint32_t b) {
  if (!kBeforeSm80) return max_of_pairs<Half>(a, b);
  // A lane keeps the top bit that it is given unless its `a` is the greater.
  const uint32_t takes_b = sign_masks(b + 0x80008000 - a);
  return (b & takes_b) | (a & ~takes_b);
}

}  // namespace poolkit::cuda
