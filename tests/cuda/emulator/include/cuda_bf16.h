// The emulator's stand-in for CUDA's header of this name.
#pragma once

#include "halves.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
using __nv_bfloat16 = emulator::Float16<7>;
using __nv_bfloat162 = emulator::Float16Pair<7>;

inline float __bfloat162float(__nv_bfloat16 value) { return widened(value); }
inline __nv_bfloat16 __float2bfloat16_rn(float value) { return emulator::narrowed<7>(value); }
inline __nv_bfloat16 __double2bfloat16(double value) { return emulator::narrowed<7>(value); }
// NOLINTEND(bugprone-reserved-identifier)
