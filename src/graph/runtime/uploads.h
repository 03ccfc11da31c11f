#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "graph/compiler/program.h"

namespace poolkit::graph {

/// The copies of constants on a session's device. Its programs share them, and own them.
class Uploads {
 public:
  /// Replaces each constant of the program by its copy.
  Status move_constants(Program& program, Device device, void* stream);

 private:
  struct Upload {
    /// Kept alive so that no other tensor gets its address, which is the key.
    std::shared_ptr<const Tensor> original;
    Tensor copy;
  };

  std::mutex mutex_;
  std::map<const Tensor*, std::weak_ptr<const Upload>> uploads_;
};

}  // namespace poolkit::graph
