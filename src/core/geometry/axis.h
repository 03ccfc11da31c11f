#pragma once

#include <string>
#include <string_view>

#include "core/errors.h"

namespace poolkit {

/// An axis that may count from the end, as one that does not.
inline Result<int> axis_within(std::string_view argument, int64_t axis, int64_t rank) {
  if (axis >= -rank && axis < rank) return static_cast<int>(axis < 0 ? axis + rank : axis);
  return invalid(
      {std::string(argument), {}, axis},
      "must be in the range [" + std::to_string(-rank) + ", " + std::to_string(rank) + ")");
}

}  // namespace poolkit
