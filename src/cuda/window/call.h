// A window op on its way to a kernel, and the engine's kernel list.
#pragma once

#include <cstddef>
#include <functional>

#include "core/geometry/window_lowering.h"
#include "cuda/runtime/kernel_list.h"

namespace poolkit::cuda {

/// One tensor's member of a `PerTensor` of strides.
using StrideOf = int64_t PerTensor<int64_t>::*;

/// The product of the axes' inputs or outputs.
int64_t count_over(const LoweredAxes& axes, int64_t WindowAxis::* extent);

/// The tensor that its task writes is not empty. Any other may be.
struct WindowCall {
  WindowDesc desc;
  /// Of x and dx.
  DType dtype;
  /// The same, unless an engine sends sums or norms to or from its own scratch.
  DType y_dtype;
  /// int64 where they are written.
  DType index_dtype;
  /// Argmax positions settle ties by the lower position, which `plane_stride` gives.
  LoweredAxes axes;
  /// With argmax positions, y may be null.
  PerTensor<std::byte*> data;
  /// Whether a forward call has made the indices, so that each lies in its own window.
  bool indices_are_argmax = false;

  int rank() const { return axes.size(); }
  int64_t input_count() const { return count_over(axes, &WindowAxis::input); }
  int64_t output_count() const { return count_over(axes, &WindowAxis::output); }

  /// A bound on all that a kernel counts: offsets, positions, the elements that it writes, and the
  /// coordinates of taps, padding included.
  int64_t largest_index() const;

  /// The same call on a range of an untouched axis. Positions then count from its first element.
  WindowCall slice(int axis, int64_t begin, int64_t count) const;
};

using WindowKernel = KernelEntry<WindowCall>;

/// The most in-bounds elements that a window has along an axis.
int64_t max_elements(const WindowAxis& axis);
/// And in all.
int64_t max_elements(const LoweredAxes& axes);

/// Halves a call along the untouched axes that positions do not count, from the outermost, until
/// each part `fits` or cannot be cut.
Status for_each_slice(const WindowCall& call, const std::function<bool(const WindowCall&)>& fits,
                      const std::function<Status(const WindowCall&)>& body);

/// Runs a call that another kernel has made, on the kernel that suits it.
Status run_inner_call(const Context& context, const WindowCall& call);

/// For all tasks but `extreme`, `average`, `argmax` and `lp`.
KernelList<WindowCall> backward_window_kernels();

/// The forward kernels or the backward ones. No name is in both lists.
KernelList<WindowCall> window_kernels_for(const WindowDesc& desc);

}  // namespace poolkit::cuda
