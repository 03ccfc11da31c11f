// The steps of the general backward kernels that go element by element.
#pragma once

#include "cuda/device/nest.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/window/backward/backward.h"

namespace poolkit::cuda {

/// Calls `step(number, offset)` for each element of a tensor. Scratch is in the order of the
/// numbers.
template <class Step>
struct EachElement {
  static constexpr std::string_view kName = Step::kName;
  static constexpr int kThreads = 256;

  __device__ void operator()(int64_t block) const {
    const int64_t number = block * kThreads + thread_index();
    if (number < count) step(number, nest.at(number));
  }

  Step step;
  Nest<int64_t, Step::kTensors> nest;
  int64_t count;
};

/// Over the call's cells or windows, with an offset into each of `tensors`.
template <class Step>
Status for_each_element(const Context& context, const WindowCall& call,
                        int64_t WindowAxis::* extent,
                        const std::array<StepOf, Step::kTensors>& tensors, const Step& step) {
  Loops<Step::kTensors> loops;
  for (const LoweredAxis& lowered : call.axes) {
    loops.push_back({lowered.axis.*extent, {}});
    for (int i = 0; i < Step::kTensors; ++i) loops.back().step[i] = lowered.step.*tensors[i];
  }
  const EachElement<Step> kernel{step, Nest<int64_t, Step::kTensors>(merged(loops)),
                                 point_count(loops)};
  return launch(context, kernel, ceil_divide<int64_t>(kernel.count, kernel.kThreads));
}

}  // namespace poolkit::cuda
