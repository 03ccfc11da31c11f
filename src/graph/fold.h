#pragma once

#include <vector>

#include "graph/node.h"

namespace poolkit::graph {

/// A constant for each output of a settled node, if it reads only constants and known shapes, and
/// all are small. None if it fails: the run then reports that.
std::vector<Node> fold(const Node& node, Device device);

}  // namespace poolkit::graph
