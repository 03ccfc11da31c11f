// The checked geometry of `window_filter`, `rolling` and `block_reduce`. Having one proves that its
// shapes passed `check_shape`, and that its options fit them and the dtypes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/shape.h"
#include "core/small_vector.h"
#include "poolkit/dtype.h"
#include "poolkit/options.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// Output i takes `window` padded coordinates, from i * stride - before on. Blocks have a stride
/// equal to their window and `Border::ignore`, and all other windows a stride of 1.
struct FilterAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t window = 1;
  int64_t stride = 1;
  int64_t before = 0;
  Border border = Border::ignore;
};

/// The element that a padded coordinate stands for, or -1 for a constant or ignored one.
int64_t source_coordinate(const FilterAxis& axis, int64_t padded);

/// What is computed of each window. Values are held as their bits, in the low end of a word.
struct FilterDesc {
  Statistic statistic = Statistic::max;
  /// Among a window's valid elements. A negative one counts from the top.
  int64_t rank = 0;
  int64_t ddof = 0;
  int64_t min_count = 1;
  DType dtype = DType::float32;
  DType result_dtype = DType::float32;
  bool skips_nan = false;
  /// The value to skip, in `dtype`. Unset if `missing` is NaN, or if no element can equal it.
  std::optional<uint64_t> sentinel{};
  /// In `dtype`.
  uint64_t fill = 0;
  /// What a window with too few valid elements gives, in `result_dtype`.
  uint64_t short_result = 0;
};

/// A window with fewer valid elements than this is short, and gives `short_result`.
int64_t min_valid_elements(const FilterDesc& desc);

/// Checks that a footprint has a valid shape, and one value for each element of that.
Status check_footprint(const Footprint& footprint);

class FilterGeometry {
 public:
  static Result<FilterGeometry> create(const Shape& input, DType dtype,
                                       const WindowFilterOptions& options);
  static Result<FilterGeometry> create(const Shape& input, DType dtype,
                                       const RollingOptions& options);
  static Result<FilterGeometry> create(const Shape& input, DType dtype,
                                       const BlockReduceOptions& options);

  /// One for each axis of the input. Where the border is ignored, a box's window is clipped to
  /// what can be in bounds.
  const SmallVector<FilterAxis, kMaxRank>& axes() const { return axes_; }
  const FilterDesc& desc() const { return desc_; }
  /// 0 or 1 for each tap, row-major over the axes' windows. Empty for a box, which an all-true
  /// footprint is too.
  std::span<const uint8_t> footprint() const { return footprint_; }
  Shape input_shape() const;
  Shape output_shape() const;

 private:
  FilterGeometry() = default;

  template <class Struct>
  static Result<FilterGeometry> lower(const Shape& input, DType dtype, const Struct& options);

  SmallVector<FilterAxis, kMaxRank> axes_;
  FilterDesc desc_;
  std::vector<uint8_t> footprint_;
};

}  // namespace poolkit
