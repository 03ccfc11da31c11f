// The window engine on the CPU.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "cpu/window/pipeline/pipeline.h"
#include "cpu/window/tasks/max_grad.h"
#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::cpu {

/// The names that a program reports and that an override can ask for. The last can do any problem.
inline constexpr std::array<std::string_view, 5> kWindowKernels{"direct", "rows", "scan", "fold",
                                                                "pieces"};

/// A problem with its pipelines, for the current SIMD target. It holds no data pointer.
class WindowProgram {
 public:
  /// The result must not be empty.
  WindowProgram(const WindowGeometry& geometry, const WindowDesc& desc,
                const PerTensor<StrideArray>& strides, const Override& override);
  // Its pipelines refer to its problem.
  WindowProgram(const WindowProgram&) = delete;
  WindowProgram& operator=(const WindowProgram&) = delete;
  ~WindowProgram() = default;

  std::string_view kernel_name() const;

  /// `origins` are those of tensors with the problem's strides. `check` is set if an index
  /// was out of range; such an index is skipped. Unsupported if the override named a kernel that
  /// cannot do the problem.
  Status run(const PerTensor<TypedPointer>& origins, Executor& executor, BoundsCheck& check) const;

 private:
  /// Gradients that need a forward pass keep its result for one slab of dx at a time.
  struct Slabs {
    Index extents{};
    /// Of the kept result, whose memory serves each slab in turn.
    Index stride{};
    int64_t outputs = 0;
    /// The type of kept indices. A share of an Lp norm has the size of the widest.
    DType kept = DType::int64;
  };

  void choose_slabs();
  template <class Visit>
  Status for_each_slab(DType kept, const Visit& visit) const;
  Status run_lp_grad(const Pipeline& shares, const Pipeline& gradients, DType share_type,
                     const PerTensor<Region>& tensors, Executor& executor) const;
  Status run_max_grad_grad(const PerTensor<Region>& tensors, Executor& executor) const;

  WindowProblem problem_;
  Slabs slabs_;
  /// The pipeline that reduces the windows. There is none with given indices, or with no windows.
  std::optional<Pipeline> pipeline_;
  std::optional<Pipeline> lp_gradients_;
  std::optional<MaxGrad> max_grad_;
};

}  // namespace poolkit::cpu
