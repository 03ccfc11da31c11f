// Row-major boxes of doubles in scratch, for the reductions that are staged in float64. These
// functions may use a vector of slack after each buffer.
#pragma once

#include "cpu/window/problem.h"

namespace poolkit::cpu {

/// From floats, or integers of up to 32 bits. `spare` has 4 bytes for each.
void load_doubles(int rank, const Box& box, const Region& source, double* target, std::byte* spare);

/// The reverse, where integers must be below 2⁵⁰. They are rounded in the current mode, and wrap.
void store_doubles(int rank, const Box& box, double* source, const Region& target,
                   std::byte* spare);

/// target = |source| to the power `exponent`. They may be the same place.
void raise_magnitudes(const double* source, int64_t count, double exponent, double* target);

/// values = values * factors * the sign of `signs`, or 0 where a value or a sign is 0.
void multiply_signed(double* values, int64_t count, const double* factors, const double* signs);

}  // namespace poolkit::cpu
