// The window engine on the CPU.
#pragma once

#include <memory>
#include <string_view>

#include "core/override.h"
#include "cpu/window/methods/method.h"
#include "cpu/window/problem.h"
#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::cpu {

/// A problem with its kernel and schedule. It holds no data pointer.
class WindowProgram {
 public:
  /// With the kernel that is expected to be fastest.
  WindowProgram(const WindowGeometry& geometry, const WindowDesc& desc,
                const PerTensor<StrideArray>& strides, const Override& override);
  // Its method refers to its problem.
  WindowProgram(const WindowProgram&) = delete;
  WindowProgram& operator=(const WindowProgram&) = delete;
  ~WindowProgram() = default;

  std::string_view kernel_name() const;

  /// `tensors` are the origins of tensors with the problem's strides. `out_of_range` is set if an
  /// index was outside [-1, plane size), or a compact one was neither a tap nor `kNoTap`; such an
  /// index is skipped. Unsupported if the override named a kernel that cannot do the problem.
  Status run(const PerTensor<TypedPointer>& tensors, Executor& executor, bool& out_of_range) const;

 private:
  WindowProblem problem_;
  /// Null if no window is looked at: there are indices, or no windows at all.
  std::unique_ptr<WindowMethod> method_;
};

/// For a gradient from compact indices, posed as an `argmax_grad` with the method `search`.
std::unique_ptr<WindowMethod> saved_taps_method(const WindowProblem& problem,
                                                const WindowMethod& search);

/// Runs that gradient, or without `saved_taps` a compact `argmax`, whose `position_stride` gives
/// tap numbers.
Status run_compact(const WindowProblem& problem, const WindowMethod* saved_taps,
                   PerTensor<TypedPointer> tensors, Executor& executor, bool& out_of_range);

/// Runs a forward task on a geometry with base dilation, as one program for each phase.
Status run_by_phases(const WindowGeometry& geometry, const WindowDesc& desc,
                     const PerTensor<StrideArray>& strides, const PerTensor<TypedPointer>& tensors,
                     const Override& override, Executor& executor);

}  // namespace poolkit::cpu
