// Shapes and strides: their checks, their defaults and their memory order.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "core/small_vector.h"
#include "poolkit/dtype.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// The largest window, stride, dilation, block or padding.
inline constexpr int64_t kMaxArgument = INT32_MAX;

/// One stride per axis, in elements, with nothing left implicit.
using StrideArray = std::array<int64_t, kMaxRank>;

/// Checks the dtype, the rank, and that the non-zero extents fit in 63 bits of bytes.
/// The functions below need a shape that passed.
Status check_shape(std::string_view argument, const Shape& shape, DType dtype);

/// Checks a view's dtype against the type that its data pointer had. Bytes may hold any type,
/// 16-bit integers may hold half floats, and floats may hold complex numbers.
Status check_pointee(std::string_view argument, std::optional<DType> pointee, DType dtype);

/// Checks that a window, stride, dilation or block is at least 1.
Status check_positive(std::string_view argument, std::optional<int> dimension, int64_t value);
/// Checks that a window, stride, dilation, block or padding is at most `kMaxArgument`.
Status check_limit(std::string_view argument, std::optional<int> dimension, int64_t value);

int64_t element_count(const Shape& shape);

StrideArray row_major_strides(const Shape& shape);

/// A view's strides. Those that mean nothing (of a unit axis, or of an empty tensor) are replaced
/// by row-major ones, so that equal memory layouts have equal strides.
StrideArray strides_of(const Shape& shape, const Strides& strides);

/// The axes from the outermost in memory to the innermost. Broadcast axes go first, and unit axes
/// keep their place.
SmallVector<int, kMaxRank> memory_order(const Shape& shape, const StrideArray& strides);

/// A tensor's memory, with strides in elements. The data of an empty one is null.
struct StridedData {
  std::byte* data = nullptr;
  DType dtype = DType::float32;
  StrideArray strides{};

  int64_t byte_stride(int axis) const { return strides[axis] * size_of(dtype); }
};

}  // namespace poolkit
