#pragma once

#include <vector>

#include "graph/base/node.h"

namespace poolkit::graph {

/// Constant-folds the nodes of one program, within a budget of memory.
class ConstantFolder {
 public:
  ConstantFolder(Device device, Executor* executor) : device_(device), executor_(executor) {}

  /// A constant for each output of the node, if it reads only constants and known shapes, and all
  /// of them are small. Otherwise none. If computing the node fails, the error is left for the run.
  std::vector<Node> fold(const Node& node);

 private:
  bool is_large(const TensorType& type) const;

  Device device_;
  Executor* executor_;
  int64_t spent_bytes_ = 0;
};

}  // namespace poolkit::graph
