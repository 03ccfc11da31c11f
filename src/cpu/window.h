// The window engine on the CPU.
#pragma once

#include <optional>
#include <string_view>

#include "cpu/override.h"
#include "cpu/window_kernels.h"
#include "cpu/window_problem.h"
#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::cpu {

/// A problem with its kernel and schedule. It holds no data pointer.
class WindowProgram {
 public:
  /// With the kernel that is expected to be fastest. Empty only if `override` names a kernel
  /// that cannot do the problem.
  static std::optional<WindowProgram> create(const WindowProblem& problem,
                                             const Override& override);

  std::string_view kernel_name() const;

  /// `tensors` are the origins of tensors with the problem's steps. `stray_index` is set if an
  /// index was outside [-1, plane size); such an index is skipped.
  Status run(const PerTensor<Place>& tensors, Executor& executor, bool& stray_index) const;

 private:
  explicit WindowProgram(const WindowProblem& problem) : problem_(problem) {}

  WindowProblem problem_;
  /// Has no kernel if no window is looked at: there are indices, or no windows at all.
  Choice choice_;
};

}  // namespace poolkit::cpu
