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
};

using MaximaKernel = void(const MaximaCall&);

MaximaKernel* maxima_kernel(int key_bytes);

}  // namespace poolkit::cpu
