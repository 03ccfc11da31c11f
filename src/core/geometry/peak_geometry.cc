// Lowers a max pool's window to offsets in row-major memory.

#include "core/geometry/peak_geometry.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/shape.h"

namespace poolkit {

PeakGeometry::PeakGeometry(const WindowGeometry& geometry)
    : shape(geometry.input_shape()), dtype(geometry.dtype()), elements(element_count(shape)) {
  if (elements == 0) return;
  int64_t inner = 1;
  for (int i = geometry.axes().size() - 1; i >= 0; --i) {
    const WindowAxis& axis = geometry.axes()[i];
    const int64_t max_shift = axis.input - 1;
    const int64_t first = std::max<int64_t>(ceil_divide(axis.before - max_shift, axis.dilation), 0);
    const int64_t last =
        std::min(floor_divide(axis.before + max_shift, axis.dilation), axis.window - 1);
    PeakAxis lowered{inner * axis.input, std::max<int64_t>(last - first + 1, 0)};
    if (lowered.taps > 0) lowered.first = (first * axis.dilation - axis.before) * inner;
    if (lowered.taps > 1) lowered.stride = axis.dilation * inner;
    if (lowered.taps != 1 || lowered.first != 0) axes.push_back(lowered);
    holds_centre = holds_centre && axis.before >= 0 && axis.before < axis.span() &&
                   axis.before % axis.dilation == 0;
    inner = lowered.period;
  }
}

}  // namespace poolkit
