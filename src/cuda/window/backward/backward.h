// The host code that the backward window kernels share.
#pragma once

#include "cuda/window/call.h"

namespace poolkit::cuda {

/// Whether the call is of this kind and has at least one window.
bool is_kind(const WindowCall& call, WindowKind kind);

/// The `fit` of the general kernel for one kind.
template <WindowKind kKind>
Fit suits_kind(const Context& /*context*/, const WindowCall& call) {
  return is_kind(call, kKind) ? Fit::suits : Fit::cannot;
}

/// The transposed axis, whose window i holds the outputs whose windows contain element i. The input
/// and the output must not be empty.
WindowAxis transposed(const WindowAxis& axis);

/// Makes a tensor row-major over the axes' inputs or outputs, as scratch is.
void make_dense(LoweredAxes& axes, StrideOf tensor, int64_t WindowAxis::* extent);

/// A forward call that reduces, for each element, the terms of the windows that contain it. Its x
/// is `terms`, in dense scratch, and its y is the call's dx.
WindowCall transposed_call(const WindowCall& call, const WindowDesc& desc, DType dtype,
                           std::byte* terms);

/// `for_each_slice`, into parts whose scratch is small, given the bytes that each window and each
/// element need.
Status for_each_small_slice(const WindowCall& call, int window_bytes, int element_bytes,
                            const std::function<Status(const WindowCall&)>& body);

/// Runs `gather`, a kernel for `indices_grad` that handles only indices in or near their own
/// windows. If it meets any other index of the plane, it sets the flag that it is given, and
/// `atomic_scatter` then redoes the whole call without waiting for the host. The flag is null if no
/// such index can occur.
Status gather_or_scatter(const Context& context, const WindowCall& call,
                         const std::function<Status(unsigned* outside_window)>& gather);

}  // namespace poolkit::cuda
