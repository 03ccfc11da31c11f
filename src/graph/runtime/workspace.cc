#include "graph/runtime/workspace.h"

#include <algorithm>
#include <bit>
#include <iterator>

#include "core/fork.h"

namespace poolkit::graph {
namespace {

constexpr int64_t kMinBlockBytes = 256;
constexpr int64_t kIdleRuns = 16;

// There are eight sizes for each power of two, so that a size that varies a little from run to run
// finds its block again.
int64_t block_size(int64_t bytes) {
  const auto wanted = static_cast<uint64_t>(std::max(bytes, kMinBlockBytes));
  const uint64_t unit = std::max<uint64_t>(std::bit_floor(wanted), kMinBlockBytes) / 8;
  return static_cast<int64_t>(std::min<uint64_t>((wanted + unit - 1) / unit * unit, INT64_MAX));
}

// The smallest block that fits, unless more than half of it would be wasted.
Blocks::node_type best_fit(Blocks& blocks, int64_t bytes) {
  const auto found = blocks.lower_bound(bytes);
  if (found == blocks.end() || found->first / 2 > bytes) return {};
  return blocks.extract(found);
}

// The largest block that is too small but at least half this size, which the new block replaces. If
// it were kept, values that grow would leave a block of every size behind.
Blocks::node_type outgrown(Blocks& blocks, int64_t bytes) {
  const auto fitting = blocks.lower_bound(bytes);
  if (fitting == blocks.begin() || std::prev(fitting)->first < bytes / 2) return {};
  return blocks.extract(std::prev(fitting));
}

}  // namespace

Blocks::node_type BlockPool::take(BlockChoice choice, int64_t bytes) {
  const std::lock_guard lock(fork_safe_mutex(this));
  return choice(blocks_, bytes);
}

// Freeing CUDA memory waits for the device, so here and below it happens outside the lock.
void BlockPool::end_run(Blocks& blocks) {
  Blocks idle;
  const std::lock_guard lock(fork_safe_mutex(this));
  ++runs_;
  for (auto next = blocks_.begin(); next != blocks_.end();) {
    const auto entry = next++;
    if (runs_ - entry->second.last_run >= kIdleRuns) idle.insert(blocks_.extract(entry));
  }
  // Blocks go before others of their size, so that they are reused first and spare ones become
  // idle.
  while (!blocks.empty()) {
    Blocks::node_type block = blocks.extract(blocks.begin());
    block.mapped().last_run = runs_;
    const auto place = blocks_.lower_bound(block.key());
    blocks_.insert(place, std::move(block));
  }
}

void BlockPool::clear() {
  Blocks idle;
  const std::lock_guard lock(fork_safe_mutex(this));
  idle.swap(blocks_);
}

int64_t BlockPool::bytes() const {
  const std::lock_guard lock(fork_safe_mutex(this));
  int64_t total = 0;
  for (const auto& [size, block] : blocks_) total += size;
  return total;
}

Blocks::node_type Workspace::take_idle(BlockChoice choice, int64_t bytes) {
  {
    const std::lock_guard lock(mutex_);
    if (auto block = choice(free_, bytes)) return block;
  }
  return pool_.take(choice, bytes);
}

Result<Blocks::node_type> Workspace::take(int64_t bytes) {
  bytes = block_size(bytes);
  if (auto block = take_idle(best_fit, bytes)) return block;
  // The result is discarded, which frees that block.
  take_idle(outgrown, bytes);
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
