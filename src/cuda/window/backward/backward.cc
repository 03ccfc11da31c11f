// The list of backward window kernels, and the transposed calls that the general ones make.

#include "cuda/window/backward/backward.h"

#include <array>

#include "core/arithmetic.h"

namespace poolkit::cuda {

extern const WindowKernel kZerosKernel;
extern const WindowKernel kGlobalFillKernel;
extern const WindowKernel kDisjointKernel;
extern const WindowKernel kAvgGradSlidingRowsKernel;
extern const WindowKernel kColouredScatterKernel;
extern const WindowKernel kArgmaxTilesKernel;
extern const WindowKernel kAvgGradStripsKernel;
extern const WindowKernel kGatherGradKernel;
extern const WindowKernel kAtomicScatterKernel;
extern const WindowKernel kRecomputeArgmaxKernel;
extern const WindowKernel kGeneralAvgGradKernel;
extern const WindowKernel kGeneralLpGradKernel;

// The list ends in the general kernels, one for each `WindowKind`.
KernelList<WindowCall> backward_window_kernels() {
  static constexpr std::array kKernels{&kZerosKernel,           &kGlobalFillKernel,
                                       &kDisjointKernel,        &kAvgGradSlidingRowsKernel,
                                       &kColouredScatterKernel, &kArgmaxTilesKernel,
                                       &kAvgGradStripsKernel,   &kGatherGradKernel,
                                       &kAtomicScatterKernel,   &kRecomputeArgmaxKernel,
                                       &kGeneralAvgGradKernel,  &kGeneralLpGradKernel};
  return kKernels;
}

bool is_kind(const WindowCall& call, WindowKind kind) {
  return call.desc.kind == kind && call.output_count() > 0;
}

WindowAxis transposed(const WindowAxis& axis) {
  if (axis.adaptive) return WindowAxis::bins(axis.output, axis.input);
  return {.input = axis.output,
          .output = axis.input,
          .window = axis.window,
          .dilation = axis.dilation,
          .before = axis.span() - 1 - axis.before,
          .base_dilation = axis.stride};
}

void make_dense(LoweredAxes& axes, StrideOf tensor, int64_t WindowAxis::* extent) {
  int64_t stride = 1;
  for (int i = axes.size() - 1; i >= 0; --i) {
    axes[i].stride.*tensor = stride;
    stride *= axes[i].axis.*extent;
  }
}

WindowCall transposed_call(const WindowCall& call, const WindowDesc& desc, DType dtype,
                           std::byte* terms) {
  WindowCall result{desc, dtype, call.dtype, DType::int64, {}, {.x = terms, .y = call.data.dx}};
  for (const LoweredAxis& lowered : call.axes) {
    result.axes.push_back(
        {transposed(lowered.axis), {.y = lowered.stride.dx}, 0, lowered.dimension});
  }
  make_dense(result.axes, &PerTensor<int64_t>::x, &WindowAxis::input);
  return result;
}

Status for_each_small_slice(const WindowCall& call, int window_bytes, int element_bytes,
                            const std::function<Status(const WindowCall&)>& body) {
  constexpr int64_t kScratchBytes = 64 << 20;
  const auto fits = [&](const WindowCall& part) {
    return Wide{part.output_count()} * window_bytes + Wide{part.input_count()} * element_bytes <=
           kScratchBytes;
  };
  return for_each_slice(call, fits, body);
}

}  // namespace poolkit::cuda
