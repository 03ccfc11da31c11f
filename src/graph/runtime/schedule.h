#pragma once

#include "graph/runtime/run.h"
#include "poolkit/executor.h"

namespace poolkit::graph {

/// Performs all steps, on as many of the pool's threads as the program can use. After an error no
/// step starts, and those under way finish before this returns.
Status perform_all(const Program& program, Run& run, ThreadPool& threads);

}  // namespace poolkit::graph
