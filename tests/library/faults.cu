// Kernels with the faults that test_machine_code.py looks for, to show that it would find them.

#include <cuda_runtime.h>

// Two such blocks on one multiprocessor leave a thread 32 registers.
__global__ void __launch_bounds__(1024, 2) spills(volatile float* values) {
  float held[48];
#pragma unroll
  for (int i = 0; i < 48; ++i) held[i] = values[i];
#pragma unroll
  for (int i = 0; i < 48; ++i) values[i] = held[47 - i];
}

// An array that is indexed at run time is no spill, but is on the stack too.
__global__ void indexes_its_stack(int* values) {
  int held[48];
  for (int i = 0; i < 48; ++i) held[values[i]] = i;
  values[0] = held[values[48]];
}

__global__ void adds_floats_in_global_memory(float* sum) { atomicAdd(sum, 1.0F); }

__global__ void adds_floats_in_shared_memory(float* sum) {
  __shared__ float sums[32];
  atomicAdd(&sums[threadIdx.x / 32], 1.0F);
  *sum = sums[0];
}

__global__ void adds_integers(int* sum) { atomicAdd(sum, 1); }

__global__ void loads_wide(const uint4* from, unsigned* to) {
  const uint4 words = from[threadIdx.x];
  to[threadIdx.x] = words.x + words.y + words.z + words.w;
}

__global__ void stores_wide(const unsigned* from, uint4* to) {
  const unsigned word = from[threadIdx.x];
  to[threadIdx.x] = {word, word + 1, word + 2, word + 3};
}
