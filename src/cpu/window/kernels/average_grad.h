// The general kernel's gradient of an average: each window adds its share to its in-bounds
// elements.
#pragma once

#include "cpu/window/kernels/kernels.h"

namespace poolkit::cpu {

Schedule schedule_general_average_grad(const WindowProblem& problem);
void general_average_grad(const Tile& tile);

}  // namespace poolkit::cpu
