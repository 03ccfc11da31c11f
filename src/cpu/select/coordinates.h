// Turning row-major numbers into rows of coordinates, for `where` and for peaks.
#pragma once

#include <cstdint>
#include <span>

#include "core/shape.h"

namespace poolkit::cpu {

/// Writes the coordinates of the elements `first + positions[i]` into consecutive rows. The
/// positions ascend, and the shape has at least one axis.
void write_coordinates(const Shape& shape, int64_t first, std::span<const uint16_t> positions,
                       int64_t* row, const StrideArray& strides);

}  // namespace poolkit::cpu
