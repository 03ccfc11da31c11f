// The strides of the general backward kernels that go element by element.
#pragma once

#include "cuda/device/nest.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/window/backward/backward.h"

namespace poolkit::cuda {

/// Calls `stride(number, offset)` for each element of a tensor. Scratch is in the order of the
/// numbers.
template <class Stride>
struct EachElement {
  static constexpr std::string_view kName = Stride::kName;
  static constexpr int kThreads = 256;

  __device__ void operator()(int64_t block) const {
    const int64_t number = block * kThreads + thread_index();
    if (number < count) stride(number, nest.at(number));
  }

  Stride stride;
  Nest<int64_t, Stride::kTensors> nest;
  int64_t count;
};

/// Over the call's elements or windows, with an offset into each of `tensors`.
template <class Stride>
Status for_each_element(const Context& context, const WindowCall& call,
                        int64_t WindowAxis::* extent,
                        const std::array<StrideOf, Stride::kTensors>& tensors,
                        const Stride& stride) {
  Loops<Stride::kTensors> loops;
  for (const LoweredAxis& lowered : call.axes) {
    loops.push_back({lowered.axis.*extent, {}});
    for (int i = 0; i < Stride::kTensors; ++i) loops.back().stride[i] = lowered.stride.*tensors[i];
  }
  const EachElement<Stride> kernel{stride, Nest<int64_t, Stride::kTensors>(merged(loops)),
                                   point_count(loops)};
  return launch(context, kernel, ceil_divide<int64_t>(kernel.count, kernel.kThreads));
}

}  // namespace poolkit::cuda
