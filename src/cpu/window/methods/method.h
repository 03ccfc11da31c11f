// How the tiles of a problem are computed. Where the kernels cannot do a task on the caller's data,
// its method maps each tile's elements to floats in scratch, has a kernel solve a related problem
// there, and maps the result back.
#pragma once

#include <memory>

#include "core/override.h"
#include "cpu/window/kernels/kernels.h"

namespace poolkit::cpu {

class WindowMethod {
 public:
  WindowMethod() = default;
  WindowMethod(const WindowMethod&) = delete;
  WindowMethod& operator=(const WindowMethod&) = delete;
  virtual ~WindowMethod() = default;

  /// Computes a box no larger than `tile`. `target` and `positions` have their origins at its
  /// corner. The gradients of argmax positions need only the positions, and give no target.
  virtual void compute(const Box& box, const PerTensor<TypedPointer>& tensors,
                       const StridedView& target, const StridedView& positions,
                       std::byte* scratch) const = 0;

  /// The kernel that does most of the work, or empty if an override names one that cannot.
  std::string_view kernel;
  /// Over `WindowProblem::tiled`.
  Index tile{};
  Workload workload{};
};

/// A method refers to its problem, which must outlive it.
using MethodFactory = std::unique_ptr<WindowMethod>(const WindowProblem& problem,
                                                    const Override& override);

/// The kernels alone.
MethodFactory native_method;
/// Argmax positions of integers, and the smallest ones of any type.
MethodFactory keyed_argmax_method;
/// Sums and averages of integers.
MethodFactory integer_average_method;
/// Averages of floats whose sums may be out of their range.
MethodFactory wide_average_method;
/// The gradient of an average with adaptive windows.
MethodFactory adaptive_spread_method;
MethodFactory lp_method;
MethodFactory lp_grad_method;
/// Stands in for the keyed, integer, wide and Lp methods where their copies would be too large.
MethodFactory single_window_method;

/// It uses no kernel of the list, and goes by this name among them.
inline constexpr std::string_view kSingleKernel = "single";
double single_window_cycles(const WindowProblem& problem);

}  // namespace poolkit::cpu
