// Filters, rolling windows and block reductions on the CPU.
#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "cpu/window/filter/problem.h"

namespace poolkit::cpu {

/// The names that a program reports and that an override can ask for, in the order in which they
/// are tried. The last can do any problem.
inline constexpr auto kFilterKernels = std::to_array<std::string_view>({
    "pool",
    "block_sums",
    "moments",
    "chords",
    "van_herk",
    "blocks",
    "modes",
    "small_median",
    "network",
    "histogram",
    "ordinal",
    "general",
});

/// A problem with its kernel, for the current SIMD target. It holds no data pointer.
class FilterProgram {
 public:
  /// The result must not be empty.
  FilterProgram(const FilterGeometry& geometry, const FilterTensors<StrideArray>& strides,
                bool has_mask, const Override& override);
  // Its kernel refers to its problem.
  FilterProgram(const FilterProgram&) = delete;
  FilterProgram& operator=(const FilterProgram&) = delete;
  ~FilterProgram() = default;

  std::string_view kernel_name() const { return kernel_name_; }

  /// `tensors` are the origins of tensors with the problem's strides. Unsupported if the override
  /// named a kernel that cannot do the problem.
  Status run(const FilterTensors<TypedPointer>& tensors, Executor& executor) const;

 private:
  FilterProblem problem_;
  std::unique_ptr<FilterKernel> kernel_;
  std::string_view kernel_name_ = "none";
};

}  // namespace poolkit::cpu
