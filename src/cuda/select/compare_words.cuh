// The comparisons, on elements whose type a kernel learns only when it runs.
#pragma once

#include "core/geometry/select_geometry.h"
#include "cuda/device/numbers.cuh"

namespace poolkit::cuda {

/// Any byte but 0 is true.
struct Truth {
  uint8_t byte;
};

template <class Real>
struct Complex {
  Real real;
  Real imaginary;
};

template <class T>
__device__ bool holds(Comparison comparison, T a, T b) {
  if constexpr (std::is_arithmetic_v<T>) {
    return comparison == Comparison::equal ? a == b : a > b;
  } else if constexpr (std::is_same_v<T, Truth>) {
    if (comparison == Comparison::logical_and) return a.byte != 0 && b.byte != 0;
    return holds(comparison, int{a.byte != 0}, int{b.byte != 0});
  } else if constexpr (sizeof(T) == 2) {
    return holds(comparison, convert<float>(a), convert<float>(b));
  } else {
    return a.real == b.real && a.imaginary == b.imaginary;
  }
}

/// Compares the elements of `kBytes` that fill two words, and gives a byte for each.
template <int kBytes, class Bits>
__device__ auto compare_words(Comparison comparison, DType dtype, Bits a, Bits b) {
  constexpr int kLength = sizeof(Bits) / kBytes;
  const auto as = [&]<class T>(Tag<T>) {
    const auto left = cast_bits<Pack<T, kLength>>(a);
    const auto right = cast_bits<Pack<T, kLength>>(b);
    Pack<uint8_t, kLength> results;
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i) results[i] = holds(comparison, left[i], right[i]) ? 1 : 0;
    return cast_bits<Word<kLength>>(results);
  };
  if constexpr (kBytes == 1) {
    if (dtype == DType::boolean) return as(Tag<Truth>());
    return dtype == DType::int8 ? as(Tag<int8_t>()) : as(Tag<uint8_t>());
  } else if constexpr (kBytes == 2) {
    if (dtype == DType::float16) return as(Tag<Half>());
    if (dtype == DType::bfloat16) return as(Tag<BrainHalf>());
    return dtype == DType::int16 ? as(Tag<int16_t>()) : as(Tag<uint16_t>());
  } else if constexpr (kBytes == 4) {
    if (dtype == DType::float32) return as(Tag<float>());
    return dtype == DType::int32 ? as(Tag<int32_t>()) : as(Tag<uint32_t>());
  } else if constexpr (kBytes == 8) {
    if (dtype == DType::float64) return as(Tag<double>());
    if (dtype == DType::complex64) return as(Tag<Complex<float>>());
    return dtype == DType::int64 ? as(Tag<int64_t>()) : as(Tag<uint64_t>());
  } else {
    return as(Tag<Complex<double>>());
  }
}

}  // namespace poolkit::cuda
