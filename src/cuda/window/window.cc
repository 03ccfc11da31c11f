// The window engine on CUDA: lowering a call, and choosing its kernel.

#include <array>

#include "cuda/engines.h"
#include "cuda/window/call.h"

namespace poolkit::cuda {

extern const WindowKernel kStripsKernel;
extern const WindowKernel kColumnsKernel;
extern const WindowKernel kUnpaddedKernel;
extern const WindowKernel kWideKernel;
extern const WindowKernel kBandsKernel;
extern const WindowKernel kDirectKernel;
extern const WindowKernel kAxiswiseKernel;

namespace {

KernelList<WindowCall> forward_window_kernels() {
  static constexpr std::array kKernels{&kStripsKernel,   &kColumnsKernel, &kWideKernel,
                                       &kUnpaddedKernel, &kBandsKernel,   &kDirectKernel,
                                       &kAxiswiseKernel};
  return kKernels;
}

// The fast kernels count in 32 bits, so a larger call goes to them in slices if a few will do.
Status run_in_narrow_slices(Context& context, const WindowCall& call) {
  const auto run = [&](const WindowCall& part) {
    return run_chosen_kernel(context, window_kernels_for(part.desc), part);
  };
  const auto is_narrow = [&](const WindowCall& part) {
    return context.is_narrow(part.largest_index());
  };
  if (is_narrow(call)) return run(call);
  WindowCall least = call;
  for (LoweredAxis& lowered : least.axes) {
    if (lowered.axis.untouched() && lowered.plane_stride == 0) lowered.axis = {};
  }
  if (least.largest_index() > context.override.narrow_limit / 2) return run(call);
  return for_each_slice(call, is_narrow, run);
}

}  // namespace

KernelList<WindowCall> window_kernels_for(const WindowDesc& desc) {
  return desc.backward() || desc.kind == WindowKind::argmax_grad_grad ? backward_window_kernels()
                                                                      : forward_window_kernels();
}

Status run_inner_call(const Context& context, const WindowCall& call) {
  Context inner = context;
  inner.override.kernel = {};
  return run_in_narrow_slices(inner, call);
}

Status run_windows(Context& context, const WindowGeometry& geometry, const WindowDesc& desc,
                   const PerTensor<StridedData>& tensors) {
  const auto& [x, dx, y, indices] = tensors;
  return run_in_narrow_slices(
      context, {desc,
                geometry.dtype(),
                geometry.dtype(),
                indices.dtype,
                lower_axes(geometry, desc, {x.strides, dx.strides, y.strides, indices.strides}),
                {x.data, dx.data, y.data, indices.data}});
}

KernelNames window_kernel_names() {
  KernelNames names = names_in(forward_window_kernels());
  for (const std::string_view name : names_in(backward_window_kernels())) names.push_back(name);
  return names;
}

}  // namespace poolkit::cuda
