// What the engines that follow indices have in common.
#pragma once

#include "core/strided_data.h"

namespace poolkit::cpu {

/// How a run ended that did all its work. The caller decides whether a stray index is an error.
enum class BoundsCheck { in_range, stray };

}  // namespace poolkit::cpu
