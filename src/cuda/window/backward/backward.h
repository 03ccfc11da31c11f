// What the window engine's backward kernels share on the host.
#pragma once

#include "cuda/window/call.h"

namespace poolkit::cuda {

/// Whether the call has this task, and any window.
bool is_kind(const WindowCall& call, WindowKind kind);

/// The `fit` of a task's general kernel.
template <WindowKind kKind>
Fit suits_kind(const Context& /*context*/, const WindowCall& call) {
  return is_kind(call, kKind) ? Fit::suits : Fit::cannot;
}

/// The axis whose window i holds the outputs that have element i in theirs. Neither side is empty.
WindowAxis transposed(const WindowAxis& axis);

/// Makes a tensor row-major over the axes' inputs or outputs, as scratch is.
void make_dense(LoweredAxes& axes, StrideOf tensor, int64_t WindowAxis::* extent);

/// A forward call that reduces, for each element, the terms of the windows over it. They are its x,
/// in dense scratch. Its y is the call's dx.
WindowCall transposed_call(const WindowCall& call, const WindowDesc& desc, DType dtype,
                           std::byte* terms);

/// `for_each_slice`, into parts that need little scratch at so many bytes a window and an element.
Status for_each_small_slice(const WindowCall& call, int window_bytes, int element_bytes,
                            const std::function<Status(const WindowCall&)>& body);

/// Runs `gather`, which does an `indices_grad` but finds only the indices that lie near their own
/// windows. If it meets another in the plane it sets the flag that it is given, and the whole call
/// is then redone on the device. The flag is null if there can be none.
Status gather_or_scatter(const Context& context, const WindowCall& call,
                         const std::function<Status(unsigned* misplaced)>& gather);

}  // namespace poolkit::cuda
