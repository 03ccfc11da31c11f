// What the box ops must give, sample by sample, in double precision.
#pragma once

#include "support/oracles/oracle.h"

namespace poolkit::testing {

struct BoxInputs {
  Values x{};
  Values dy{};
  Values boxes{};
  Values indices{};
};

/// The shape of a valid problem's crops.
Shape oracle_crop_shape(const Problem& problem);

/// Skips a box with a bad index or coordinate.
Expected oracle_boxes(const Problem& problem, const BoxInputs& inputs);

/// Sets dy to 0 wherever rounding could decide which sample wins.
void silence_close_calls(const Problem& problem, BoxInputs& inputs);

}  // namespace poolkit::testing
