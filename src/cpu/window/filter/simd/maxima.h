// The micro-kernel that takes the maxima of rows of keys.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/window/filter/chord_plan.h"

namespace poolkit::cpu {

/// Step i stores its maxima at `target + i * target_pitch`. All distances are in bytes.
struct MaximaCall {
  std::span<const TableStep> steps;
  /// The rows of all steps, which start `shift` after these. A vector after each may be loaded.
  const std::byte* const* taps;
  int64_t shift;
  int64_t length;
  std::byte* target;
  int64_t target_pitch = 0;
  /// To store elements rather than keys, the bits to flip, and a float's bits below its sign.
  uint64_t flip = 0;
  uint64_t magnitude = 0;
};

using MaximaKernel = void(const MaximaCall&);

MaximaKernel* maxima_kernel(int key_bytes);

}  // namespace poolkit::cpu
