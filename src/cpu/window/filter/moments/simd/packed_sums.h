// Sums of 8 and 16-bit integers in 32-bit words, whose high bits count the valid elements.
#pragma once

#include "cpu/window/filter/moments/simd/moment_loops.h"
#include "cpu/window/filter/numbers.h"

namespace poolkit::cpu {

struct PackedFormat {
  ElementFormat elements;
  DType dtype;
  /// The bits of a sum. Signed elements are added with a bias that makes them unsigned.
  int count_shift;
};

/// Adds a row of elements to `sums`.
void add_packed_row(const PackedFormat& format, const std::byte* row, int64_t length,
                    uint32_t* sums);

/// Adds up each window's rows of `sums`, and finishes them. It destroys those, and half as many
/// and a vector after them.
void finish_packed_row(const PackedFormat& format, const RowWindows& windows, const Finish& finish,
                       uint32_t* sums, double* results);

}  // namespace poolkit::cpu
