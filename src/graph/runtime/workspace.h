// Memory for intermediate values. It is reused within a run, and kept for the next ones.
#pragma once

#include <map>
#include <mutex>

#include "poolkit/tensor.h"

namespace poolkit::graph {

struct Block {
  Tensor memory;
  /// The number of the run that last used it.
  int64_t last_run = 0;
};

/// By size in bytes. Blocks move as map nodes, so giving one back allocates nothing.
using Blocks = std::multimap<int64_t, Block>;

/// Extracts a block for a size, or returns an empty node.
using BlockChoice = Blocks::node_type (*)(Blocks& blocks, int64_t bytes);

/// The blocks of a session that no run is using.
class BlockPool {
 public:
  Blocks::node_type take(BlockChoice choice, int64_t bytes);
  /// Takes back a run's blocks, and frees those that recent runs have not used.
  void end_run(Blocks& blocks);
  void clear();
  int64_t bytes() const;

 private:
  Blocks blocks_;
  int64_t runs_ = 0;
};

/// The blocks of one run. On CUDA a block that was given back may still have work queued on it, so
/// no other run gets it before this one ends.
class Workspace {
 public:
  Workspace(BlockPool& pool, Device device) : pool_(pool), device_(device) {}
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() { pool_.end_run(free_); }

  Result<Blocks::node_type> take(int64_t bytes);
  void give_back(Blocks::node_type block);

  /// Memory that does not return to the pool. If memory runs out, idle blocks are freed and it
  /// retries.
  Result<Tensor> allocate(DType dtype, const Shape& shape);

 private:
  Blocks::node_type take_idle(BlockChoice choice, int64_t bytes);

  BlockPool& pool_;
  Device device_;
  std::mutex mutex_;
  Blocks free_;
};

}  // namespace poolkit::graph
