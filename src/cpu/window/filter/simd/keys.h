// The micro-kernels between elements and keys.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/base/nest.h"
#include "cpu/window/filter/numbers.h"

namespace poolkit::cpu {

/// These keep the contract in nest.h, and read no more than the nest. The first returns whether it
/// met a NaN. It keeps -0 apart from +0.
bool encode_keys(const ElementFormat& format, const std::byte* elements, std::byte* keys,
                 const Nest& nest);
void decode_keys(const ElementFormat& format, const std::byte* keys, std::byte* elements,
                 const Nest& nest);

struct ScreenCall {
  const ElementFormat& format;
  int64_t count;
  std::byte* keys;
  /// What a skipped key becomes.
  uint64_t skipped_key;
  /// Whether `marks` is set on entry, to other than 0 for a key that is masked or ignored.
  bool has_marks;
  /// On return, 1 for a key that is valid.
  uint8_t* marks;
  /// Unless it is null, set to 1 for a NaN that is valid.
  uint8_t* nans;
};

struct Screened {
  bool any_skipped = false;
  bool any_nan = false;
};

/// Replaces the keys to skip, gives other NaNs the highest key, and merges the zeros if the format
/// does. It may overrun its arrays by a vector.
Screened screen_keys(const ScreenCall& call);

/// Whether `average_keys` can give results of `dtype`. They always fit.
bool can_average_keys(const FilterDesc& desc, DType dtype);
/// Stores the means of the elements whose keys are `low` and `high`, which may be the same.
/// It may overrun all three by a vector.
void average_keys(const FilterDesc& desc, const std::byte* low, const std::byte* high,
                  const TypedPointer& results, int64_t count);

/// Stores `bits` in the results whose count is in [first, end).
void overwrite_by_count(const uint32_t* counts, uint32_t first, uint32_t end, uint64_t bits,
                        const TypedPointer& results, int64_t count);

}  // namespace poolkit::cpu
