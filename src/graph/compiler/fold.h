#pragma once

#include <vector>

#include "graph/base/node.h"

namespace poolkit::graph {

/// Folds the nodes of one program, within a budget of memory.
class Folder {
 public:
  Folder(Device device, Executor* executor) : device_(device), executor_(executor) {}

  /// A constant for each output of a settled node, if it reads only constants and known shapes, and
  /// all are small. None if it fails: the run then reports that.
  std::vector<Node> fold(const Node& node);

 private:
  bool is_large(const TensorType& type) const;

  Device device_;
  Executor* executor_;
  int64_t spent_bytes_ = 0;
};

}  // namespace poolkit::graph
