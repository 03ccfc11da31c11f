#include <cuda_runtime.h>

#include <span>
#include <string>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 750
#error "poolkit needs sm_75 or later in CMAKE_CUDA_ARCHITECTURES"
#endif

__global__ void clear(std::span<int> values) { values[threadIdx.x] = 0; }

int probe(const std::string& text) {
  cudaFuncAttributes attributes;
  return text.empty() ? cudaFuncGetAttributes(&attributes, clear) : 0;
}
