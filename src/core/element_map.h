// The little arithmetic that graphs need between ops, on dense tensors of one shape.
#pragma once

#include <array>

#include "core/small_vector.h"
#include "poolkit/dtype.h"

namespace poolkit {

inline constexpr int kMaxMapInputs = 3;

/// abs(v) to the power `exponent`, times the sign of v if `is_odd`. At v = 0 it is 0, unless the
/// exponent is 0 and it is not odd. So {1, true} is v itself.
struct Power {
  double exponent = 1;
  bool is_odd = true;
};

struct ElementMap {
  enum class Kind {
    /// One input, between any two of the floating types, the integer types and bool. A floating
    /// result is rounded once, to nearest even. From floating to integer it truncates and
    /// saturates, and NaN gives 0. Between integers it wraps. Anything but 0 is true, NaN included.
    cast,
    /// Two inputs and the result have one floating type. The sum is rounded once.
    add,
    /// `scale` times one power of each input. All are float64.
    power_product,
  };

  Kind kind = Kind::cast;
  DType source = DType::float32;
  DType target = DType::float32;
  double scale = 1;
  SmallVector<Power, kMaxMapInputs> powers{};
};

/// Those that a map does not use are null.
using MapInputs = std::array<const void*, kMaxMapInputs>;

}  // namespace poolkit
