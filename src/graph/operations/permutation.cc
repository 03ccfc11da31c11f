#include "graph/operations/permutation.h"

#include <algorithm>

#include "graph/base/copies.h"

namespace poolkit::graph {
namespace {

// The fewest equivalent loops, ordered from the target's innermost. None if there is no element.
std::vector<CopyLoop> merged(std::vector<CopyLoop> loops) {
  if (std::ranges::count(loops, 0, &CopyLoop::count) > 0) return {};
  std::erase_if(loops, [](const CopyLoop& loop) { return loop.count == 1; });
  std::ranges::sort(loops, {}, &CopyLoop::target_stride);
  std::vector<CopyLoop> result;
  for (const CopyLoop& loop : loops) {
    if (!result.empty() &&
        loop.source_stride == result.back().source_stride * result.back().count) {
      result.back().count *= loop.count;
    } else {
      result.push_back(loop);
    }
  }
  return result;
}

std::vector<CopyLoop> merged(const CopyLoops& loops) {
  return merged(std::vector(loops.begin(), loops.end()));
}

void advance(CopyLoop& loop, int64_t count) {
  loop = {loop.count / count, loop.source_stride * count, loop.target_stride * count};
}

}  // namespace

std::optional<CopyLoops> compose(const CopyLoops& first, const CopyLoops& second) {
  if (moves_nothing(first)) return second;
  if (moves_nothing(second)) return first;
  std::vector<CopyLoop> writes = merged(first);
  std::vector<CopyLoop> reads = merged(second);
  std::ranges::sort(reads, {}, &CopyLoop::source_stride);

  std::vector<CopyLoop> factors;
  auto read = reads.begin();
  for (auto write = writes.begin(); write != writes.end();) {
    const int64_t count = std::min(write->count, read->count);
    if (std::max(write->count, read->count) % count != 0) return {};
    factors.push_back({count, write->source_stride, read->target_stride});
    advance(*write, count);
    advance(*read, count);
    if (write->count == 1) ++write;
    if (read->count == 1) ++read;
  }
  factors = merged(std::move(factors));
  if (factors.size() > kMaxRank) return {};
  CopyLoops loops;
  for (const CopyLoop& factor : factors) loops.push_back(factor);
  return loops;
}

bool moves_nothing(const CopyLoops& loops) { return merged(loops).size() <= 1; }

Kernel permutation_kernel(const CopyLoops& loops) {
  return moves_nothing(loops) ? Kernel::view() : copy_kernel(loops);
}

}  // namespace poolkit::graph
