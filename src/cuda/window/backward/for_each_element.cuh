// The element-wise passes of the general backward kernels.
#pragma once

#include "cuda/device/loop_nest.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/window/backward/backward.h"

namespace poolkit::cuda {

/// Calls `functor(number, offsets)` for each element of a tensor. `number` is the row-major index,
/// which is also the offset into dense scratch.
template <class Functor>
struct EachElement {
  static constexpr std::string_view kName = Functor::kName;
  static constexpr int kThreads = 256;

  __device__ void operator()(int64_t block) const {
    const int64_t number = block * kThreads + thread_index();
    if (number < count) functor(number, nest.at(number));
  }

  Functor functor;
  LoopNest<int64_t, Functor::kTensors> nest;
  int64_t count;
};

/// Runs `functor` over the call's inputs or outputs, as `extent` selects, with an offset into each
/// of `tensors`.
template <class Functor>
Status for_each_element(const Context& context, const WindowCall& call,
                        int64_t WindowAxis::* extent,
                        const std::array<StrideOf, Functor::kTensors>& tensors,
                        const Functor& functor) {
  Loops<Functor::kTensors> loops;
  for (const LoweredAxis& lowered : call.axes) {
    loops.push_back({lowered.axis.*extent, {}});
    for (int i = 0; i < Functor::kTensors; ++i) loops.back().stride[i] = lowered.stride.*tensors[i];
  }
  const EachElement<Functor> kernel{functor, LoopNest<int64_t, Functor::kTensors>(merged(loops)),
                                    point_count(loops)};
  return launch(context, kernel, ceil_divide<int64_t>(kernel.count, kernel.kThreads));
}

}  // namespace poolkit::cuda
