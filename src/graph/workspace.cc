#include "graph/workspace.h"

#include <algorithm>

namespace poolkit::graph {
namespace {

constexpr int64_t kSmallestBlock = 256;
constexpr int64_t kIdleRuns = 16;

// The smallest that fits, unless more than half of it would be wasted.
Blocks::node_type best_fit(Blocks& blocks, int64_t bytes) {
  const auto found = blocks.lower_bound(bytes);
  if (found == blocks.end() || found->first / 2 > bytes) return {};
  return blocks.extract(found);
}

}  // namespace

Blocks::node_type BlockPool::take(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  return best_fit(blocks_, bytes);
}

// Freeing CUDA memory waits for the device, so here and below it happens outside the lock.
void BlockPool::end_run(Blocks& blocks) {
  Blocks idle;
  const std::lock_guard lock(mutex_);
  ++runs_;
  for (auto next = blocks_.begin(); next != blocks_.end();) {
    const auto entry = next++;
    if (runs_ - entry->second.last_run >= kIdleRuns) idle.insert(blocks_.extract(entry));
  }
  // In front of their equals, so that the same blocks are taken again and spare ones grow old.
  while (!blocks.empty()) {
    Blocks::node_type block = blocks.extract(blocks.begin());
    block.mapped().last_run = runs_;
    const auto place = blocks_.lower_bound(block.key());
    blocks_.insert(place, std::move(block));
  }
}

void BlockPool::clear() {
  Blocks idle;
  const std::lock_guard lock(mutex_);
  idle.swap(blocks_);
}

int64_t BlockPool::bytes() const {
  const std::lock_guard lock(mutex_);
  int64_t total = 0;
  for (const auto& [size, block] : blocks_) total += size;
  return total;
}

Result<Blocks::node_type> Workspace::take(int64_t bytes) {
  bytes = std::max(bytes, kSmallestBlock);
  {
    const std::lock_guard lock(mutex_);
    if (auto block = best_fit(free_, bytes)) return block;
  }
  if (auto block = pool_.take(bytes)) return block;
  auto memory = allocate(DType::uint8, {bytes});
  if (!memory.ok()) return std::move(memory).status();
  Blocks fresh;
  return fresh.extract(fresh.emplace(bytes, Block{std::move(memory).value()}));
}

void Workspace::give_back(Blocks::node_type block) {
  const std::lock_guard lock(mutex_);
  free_.insert(std::move(block));
}

Result<Tensor> Workspace::allocate(DType dtype, const Shape& shape) {
  auto tensor = Tensor::allocate(dtype, shape, device_);
  if (tensor.status().code() != StatusCode::out_of_memory) return tensor;
  {
    Blocks idle;
    const std::lock_guard lock(mutex_);
    idle.swap(free_);
  }
  pool_.clear();
  return Tensor::allocate(dtype, shape, device_);
}

}  // namespace poolkit::graph
