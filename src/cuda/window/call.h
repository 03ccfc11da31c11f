// The lowered call that every window kernel takes, and the engine's kernel lists.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "core/geometry/window_lowering.h"
#include "cuda/runtime/kernel_list.h"

namespace poolkit::cuda {

/// One tensor's member of a `PerTensor` of strides.
using StrideOf = int64_t PerTensor<int64_t>::*;

/// The product of the axes' inputs or outputs.
int64_t count_over(const LoweredAxes& axes, int64_t WindowAxis::* extent);

/// The tensor that the call writes is not empty. Any other may be.
struct WindowCall {
  WindowDesc desc;
  /// The dtype of x and dx.
  DType dtype;
  /// The dtype of y. It equals `dtype`, unless a kernel passes sums or norms through its own
  /// scratch.
  DType y_dtype;
  /// The dtype of the indices: uint8 if they are compact, and otherwise int64 whenever the call
  /// writes them.
  DType index_dtype;
  /// An element's position is its index in the plane, which `plane_stride` gives. An argmax breaks
  /// ties in favour of the lower position. With compact indices, tap numbers take their place.
  LoweredAxes axes;
  /// y may be null if the call writes argmax positions.
  PerTensor<std::byte*> data;
  /// Whether each index is known to lie in its own window, as compact ones and those of a forward
  /// call do.
  bool indices_in_windows = false;

  int rank() const { return axes.size(); }
  int64_t input_count() const { return count_over(axes, &WindowAxis::input); }
  int64_t output_count() const { return count_over(axes, &WindowAxis::output); }

  /// An upper bound on every index that a kernel computes: offsets, positions, the number of
  /// elements that it writes, and the coordinates of taps, padding included.
  int64_t largest_index() const;

  /// The same call on a range of an untouched axis. Positions then count from its first element.
  WindowCall slice(int axis, int64_t begin, int64_t count) const;
};

using WindowKernel = KernelEntry<WindowCall>;

/// The maximum number of in-bounds elements in a window, along one axis.
int64_t max_elements(const WindowAxis& axis);
/// The same over all axes.
int64_t max_elements(std::span<const LoweredAxis> axes);

/// What moving from one tap to the next along an axis adds to an index.
inline int64_t index_stride_of_taps(const WindowDesc& desc, const LoweredAxis& lowered) {
  return desc.compact ? lowered.tap_stride : lowered.axis.dilation * lowered.plane_stride;
}

/// The axes that windows cross, in the order that breaks ties.
SmallVector<int, kMaxRank> crossed_axes(const WindowCall& call);

/// The same call, with positions that count row-major over those axes.
WindowCall with_positions(WindowCall call);

/// Halves a call until each part `fits` or cannot be cut, and calls `body` on each. It cuts only
/// untouched axes that do not contribute to positions, from the outermost.
Status for_each_slice(const WindowCall& call, const std::function<bool(const WindowCall&)>& fits,
                      const std::function<Status(const WindowCall&)>& body);

/// Runs a call that another kernel has made, on the kernel that suits it.
Status run_inner_call(const Context& context, const WindowCall& call);

/// For every `WindowKind` except `min_max`, `average`, `argmax` and `lp`.
KernelList<WindowCall> backward_window_kernels();

/// The forward kernels or the backward ones. No name is in both lists.
KernelList<WindowCall> window_kernels_for(const WindowDesc& desc);

}  // namespace poolkit::cuda
