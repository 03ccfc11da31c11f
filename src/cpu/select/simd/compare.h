// The micro-kernel that compares. It keeps the contract in nest.h, and reads nothing outside its
// rows. Any byte but 0 is a true bool.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/geometry/select_geometry.h"
#include "cpu/base/nest.h"

namespace poolkit::cpu {

/// target = a <comparison> b, as bytes of 0 or 1. `a` follows the source stream and `b` the index
/// stream. Strides are in bytes, and nothing needs alignment.
struct CompareCall {
  Comparison comparison;
  DType dtype;
  const std::byte* a;
  const std::byte* b;
  std::byte* target;
  /// Where each row starts.
  const Nest& rows;
  /// Along a row the target is dense, and an operand is dense or has the stride 0.
  Loop lanes;
};

/// Rows at least this long are compared in place on every target.
inline constexpr int64_t kLongCompareRow = 64;

void compare_rows(const CompareCall& call);

}  // namespace poolkit::cpu
