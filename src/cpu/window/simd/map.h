// Micro-kernels that map a dense run of elements. They let the window kernels, which know only
// maxima and sums of floats, serve other problems.
#pragma once

#include "cpu/base/view.h"

namespace poolkit::cpu {

/// target = sign * source, from f32, f64, bool or an integer type of up to 32 bits to f32 or f64.
/// They may be the same place if they have one type.
void map_to_floats(const TypedPointer& source, int64_t count, int sign, const TypedPointer& target);

/// Rounds f32 below 2^21, or f64 below 2^50, half to even. The target's integers, of up to
/// 32 bits, wrap.
void round_to_integers(const TypedPointer& source, int64_t count, const TypedPointer& target);

// The rest work on scratch, and use its slack.

/// target = |source| to the power `exponent`. They may be the same place.
void raise_magnitudes(const double* source, int64_t count, double exponent, double* target);

/// Whether each value that is finite and not 0 has a magnitude between 1 / bound and bound.
bool magnitudes_within(const double* values, int64_t count, double bound);

/// values = values * factors * the sign of `signs`, or 0 where a value or a sign is 0.
void multiply_signed(double* values, int64_t count, const double* factors, const double* signs);

}  // namespace poolkit::cpu
