#pragma once

#include "graph/compiler/program.h"
#include "poolkit/session.h"

namespace poolkit::graph {

Explanation explanation_of(const Program& program);

}  // namespace poolkit::graph
