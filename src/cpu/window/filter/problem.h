// A filter's geometry, lowered onto the memory of its tensors, and what a kernel for it must offer.
#pragma once

#include <cstdint>
#include <vector>

#include "core/geometry/filter_geometry.h"
#include "core/override.h"
#include "core/shape.h"
#include "cpu/base/view.h"
#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::cpu {

/// One value for each tensor of a filter. The mask has the shape of x, and is true where an element
/// is skipped.
template <class T>
struct FilterTensors {
  T x{};
  T mask{};
  T y{};

  bool operator==(const FilterTensors&) const = default;
};

/// Whether the output is simply the input along this axis.
inline bool is_untouched(const FilterAxis& axis) {
  return axis.window == 1 && axis.stride == 1 && axis.before == 0 && axis.output == axis.input;
}

/// The padded coordinates that so many neighbouring outputs take.
inline int64_t reach_of(const FilterAxis& axis, int64_t outputs) {
  return (outputs - 1) * axis.stride + axis.window;
}

/// Whether some window reaches beyond the input along this axis.
inline bool meets_border(const FilterAxis& axis) {
  return axis.before > 0 || reach_of(axis, axis.output) - axis.before > axis.input;
}

/// Moves `at` to the next point of the box's outermost `rank` axes, in row-major order. Returns
/// false after the last.
inline bool advance(int rank, const Box& box, Index& at) {
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (++at[axis] < box.begin[axis] + box.count[axis]) return true;
    at[axis] = box.begin[axis];
  }
  return false;
}

/// The axes run from the outermost in the memory of x to the innermost. Those of one element are
/// dropped and untouched neighbours are merged, but there is at least one.
struct FilterProblem {
  FilterProblem(const FilterGeometry& geometry, const FilterTensors<StrideArray>& strides,
                bool is_masked, const Override& overridden);

  int rank() const { return axes.size(); }
  /// Whether the override names the kernel, which must then take any problem that it can do.
  bool is_forced() const { return !override.kernel.empty(); }
  /// Whether an element in bounds may be skipped.
  bool skips_elements() const { return has_mask || desc.skips_nan || desc.sentinel.has_value(); }
  /// `reach_of` for each axis.
  Index reach(const Index& outputs) const;

  SmallVector<FilterAxis, kMaxRank> axes;
  FilterDesc desc;
  /// Row-major over `window`, with 1 for a tap and 0 for a hole. It is empty for a box.
  std::vector<uint8_t> footprint;
  /// The taps of a whole window. It saturates at INT64_MAX.
  int64_t taps = 1;
  /// The axes' extents again, as indices.
  Index input{};
  Index output{};
  Index window{};
  /// Those of the mask are 0 if there is none.
  FilterTensors<Index> stride;
  bool has_mask;
  /// The memory that the tensors take up, by which scratch is bounded.
  double tensor_bytes = 0;
  Override override;
};

/// One way to do a problem, which outlives it.
class FilterKernel {
 public:
  FilterKernel() = default;
  FilterKernel(const FilterKernel&) = delete;
  FilterKernel& operator=(const FilterKernel&) = delete;
  virtual ~FilterKernel() = default;

  virtual Status run(const FilterTensors<TypedPointer>& tensors, Executor& executor) const = 0;
};

inline bool is_extreme(const FilterDesc& desc) {
  return desc.statistic == Statistic::max || desc.statistic == Statistic::min;
}

/// The error of a run in which an integer result was out of range, or NaN.
Status result_does_not_fit(const FilterDesc& desc);

}  // namespace poolkit::cpu
