// For the arithmetic that CUDA's kernels share with the CPU.
#pragma once

#ifdef __CUDACC__
#define POOLKIT_HOST_DEVICE __host__ __device__
#else
#define POOLKIT_HOST_DEVICE
#endif

namespace poolkit {

/// A product that is not fused with a sum, so that both back ends round it alike. nvcc fuses
/// whatever it can, and the host's compiler is told to fuse nothing.
POOLKIT_HOST_DEVICE inline double unfused_product(double a, double b) {
#ifdef __CUDA_ARCH__
  return __dmul_rn(a, b);
#else
  return a * b;
#endif
}

POOLKIT_HOST_DEVICE inline float unfused_product(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(a, b);
#else
  return a * b;
#endif
}

}  // namespace poolkit
