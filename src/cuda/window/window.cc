// The window engine on CUDA: lowering a call, and choosing its kernel.

#include <array>

#include "cuda/engines.h"
#include "cuda/window/call.h"

namespace poolkit::cuda {

extern const WindowKernel kStripsKernel;
extern const WindowKernel kSlidingRowsKernel;
extern const WindowKernel kUnpaddedKernel;
extern const WindowKernel kSeparableTilesKernel;
extern const WindowKernel kStagedKernel;
extern const WindowKernel kDirectKernel;
extern const WindowKernel kAxiswiseKernel;

namespace {

KernelList<WindowCall> forward_window_kernels() {
  static constexpr std::array kKernels{
      &kStripsKernel, &kSlidingRowsKernel, &kSeparableTilesKernel, &kUnpaddedKernel,
      &kStagedKernel, &kDirectKernel,      &kAxiswiseKernel};
  return kKernels;
}

// The tuned kernels use 32-bit indices, so a larger call is cut into slices for them if a few
// slices are enough.
Status run_in_int32_slices(Context& context, const WindowCall& call) {
  const auto run = [&](const WindowCall& part) {
    return run_chosen_kernel(context, window_kernels_for(part.desc), part);
  };
  const auto fits_int32 = [&](const WindowCall& part) {
    return context.fits_int32(part.largest_index());
  };
  if (fits_int32(call)) return run(call);
  WindowCall one_plane = call;
  for (LoweredAxis& lowered : one_plane.axes) {
    if (lowered.axis.untouched() && lowered.plane_stride == 0) lowered.axis = {};
  }
  if (one_plane.largest_index() > context.override.narrow_limit / 2) return run(call);
  return for_each_slice(call, fits_int32, run);
}

}  // namespace

KernelList<WindowCall> window_kernels_for(const WindowDesc& desc) {
  return desc.backward() || desc.kind == WindowKind::argmax_grad_grad ? backward_window_kernels()
                                                                      : forward_window_kernels();
}

Status run_inner_call(const Context& context, const WindowCall& call) {
  Context inner = context;
  inner.override.kernel = {};
  return run_in_int32_slices(inner, call);
}

Status run_windows(Context& context, const WindowGeometry& geometry, const WindowDesc& desc,
                   const PerTensor<StridedData>& tensors) {
  const auto& [x, dx, y, indices] = tensors;
  return run_in_int32_slices(
      context, {desc,
                geometry.dtype(),
                geometry.dtype(),
                indices.dtype,
                lower_axes(geometry, desc, {x.strides, dx.strides, y.strides, indices.strides}),
                {x.data, dx.data, y.data, indices.data},
                desc.compact || context.indices_from_forward});
}

KernelNames window_kernel_names() {
  KernelNames names = names_in(forward_window_kernels());
  for (const std::string_view name : names_in(backward_window_kernels())) names.push_back(name);
  return names;
}

}  // namespace poolkit::cuda
