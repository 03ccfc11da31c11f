// The emulator's stand-in for CUDA's header of this name.
#pragma once

#include "halves.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
using __half = emulator::Float16<10>;
using __half2 = emulator::Float16Pair<10>;

inline float __half2float(__half value) { return widened(value); }
inline __half __float2half_rn(float value) { return emulator::narrowed<10>(value); }
inline __half __double2half(double value) { return emulator::narrowed<10>(value); }
// NOLINTEND(bugprone-reserved-identifier)
