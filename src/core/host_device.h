// For the arithmetic that CUDA's kernels share with the CPU.
#pragma once

#ifdef __CUDACC__
#define POOLKIT_HOST_DEVICE __host__ __device__
#else
#define POOLKIT_HOST_DEVICE
#endif

namespace poolkit {

/// A product that no compiler may fuse with a sum, so that all back ends round it alike.
POOLKIT_HOST_DEVICE inline double unfused_product(double a, double b) {
#ifdef __CUDA_ARCH__
  return __dmul_rn(a, b);
#else
  const volatile double product = a * b;
  return product;
#endif
}

POOLKIT_HOST_DEVICE inline float unfused_product(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(a, b);
#else
  const volatile float product = a * b;
  return product;
#endif
}

}  // namespace poolkit
