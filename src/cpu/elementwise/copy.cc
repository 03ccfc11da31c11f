// Any strided copy, on the permute engine.

#include <algorithm>
#include <array>
#include <cstring>

#include "core/errors.h"
#include "core/memory.h"
#include "cpu/elementwise/elements.h"
#include "cpu/permute/permute.h"
#include "cpu/permute/simd/move.h"

namespace poolkit::cpu {
namespace {

// For a copy within these limits, choosing a kernel and a tile takes longer than it saves.
constexpr int64_t kMaxSmallRuns = 64;
constexpr int64_t kMaxSmallBytes = 16 << 10;
// A fill repeats a block of up to this size, rather than one element.
constexpr int64_t kFillBytes = 1024;

bool is_small(const PermuteProblem& problem) {
  const int64_t runs = volume(problem.rank, problem.extent);
  return runs <= kMaxSmallRuns && runs * problem.element_bytes <= kMaxSmallBytes;
}

Status copy(const PermuteProblem& problem, const std::byte* source, std::byte* target,
            Executor& executor) {
  if (!is_small(problem)) {
    return PermuteProgram::create(problem, {}).value().run(source, target, executor);
  }
  move_runs({source, target,
             copy_nest(problem.rank, problem.extent, problem.source_stride, problem.target_stride),
             problem.element_bytes});
  return {};
}

// Whether one short element is repeated along dense rows.
bool is_fill(const PermuteProblem& problem) {
  return problem.rank > 0 && problem.source_stride == Index{} &&
         problem.target_stride[problem.rank - 1] == problem.element_bytes &&
         problem.element_bytes < static_cast<int64_t>(kCacheLine);
}

Status fill(const PermuteProblem& problem, const std::byte* element, std::byte* target,
            Executor& executor) {
  const int last = problem.rank - 1;
  const int64_t size = problem.element_bytes;
  const int64_t row_bytes = problem.extent[last] * size;
  const int64_t block_bytes = std::min(row_bytes, kFillBytes / size * size);
  alignas(kCacheLine) std::array<std::byte, kFillBytes> block;
  std::memcpy(block.data(), element, size);
  for (int64_t done = size; done < block_bytes; done *= 2) {
    std::memcpy(&block[done], block.data(), std::min(done, block_bytes - done));
  }

  LoopSet loops;
  for (int axis = 0; axis < last; ++axis) {
    loops.push_back({problem.extent[axis], {0, problem.target_stride[axis]}});
  }
  if (const int64_t rest = row_bytes % block_bytes; rest > 0) {
    POOLKIT_RETURN_IF_ERROR(copy({loops, rest}, block.data(), target + row_bytes - rest, executor));
  }
  loops.push_back({row_bytes / block_bytes, {0, block_bytes}});
  return copy({loops, block_bytes}, block.data(), target, executor);
}

}  // namespace

Status copy_elements(const CopyLoops& loops, int64_t element_bytes, const std::byte* source,
                     std::byte* target, Executor& executor) {
  LoopSet in_bytes;
  for (const CopyLoop& loop : loops) {
    if (loop.count == 1) continue;
    in_bytes.push_back(
        {loop.count, Offsets{loop.source_stride, loop.target_stride} * element_bytes});
  }
  const PermuteProblem problem(in_bytes, element_bytes);
  return !is_small(problem) && is_fill(problem) ? fill(problem, source, target, executor)
                                                : copy(problem, source, target, executor);
}

}  // namespace poolkit::cpu
