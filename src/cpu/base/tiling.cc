// The loop in which threads claim tiles and run them.

#include "cpu/base/tiling.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cstring>

#include "core/errors.h"
#include "core/float_environment.h"
#include "core/memory.h"
#include "core/threads/interrupt.h"

namespace poolkit::cpu {
namespace {

// Waking another thread pays only beyond this much work.
constexpr double kCyclesPerThread = 40'000;
// Threads claim tiles in runs, which keeps their memory streams long and still evens out the load.
constexpr int64_t kRunsPerThread = 8;
// Scratch may exceed the size of the tensors by 64 MB. The rest of that is for an op's own tables.
constexpr double kSpareScratchBytes = 48e6;

int thread_count(const Tiling& tiling, const Workload& workload, const Executor& executor) {
  double threads = std::min(workload.cycles / kCyclesPerThread, static_cast<double>(tiling.size()));
  if (threads < 2) return 1;
  const double bytes = static_cast<double>(workload.scratch_bytes) + workload.allocated_bytes;
  if (bytes > 0) threads = std::min(threads, (kSpareScratchBytes + workload.tensor_bytes) / bytes);
  return std::max(1, static_cast<int>(std::min<double>(threads, executor.concurrency())));
}

// Kernels load past what they wrote, and an uninitialized NaN or subnormal there would cost time.
void clear_scratch(std::byte* scratch, size_t bytes) {
  constexpr size_t kPieceBytes = 16 << 20;
  for (size_t done = 0; done < bytes && !stop_requested(); done += kPieceBytes) {
    std::memset(scratch + done, 0, std::min(kPieceBytes, bytes - done));
  }
}

}  // namespace

bool stop_requested() { return Interrupt::stop_requested(); }

Tiling::Tiling(int rank, const Box& whole, const Index& tile)
    : rank_(rank), whole_(whole), tile_(tile) {
  for (int axis = 0; axis < rank; ++axis) {
    tiles_[axis] = ceil_divide(whole.count[axis], tile[axis]);
    size_ *= tiles_[axis];
  }
}

Box Tiling::operator[](int64_t number) const {
  Box box = whole_;
  for (int axis = rank_ - 1; axis >= 0; --axis) {
    if (tiles_[axis] == 1) continue;
    const int64_t skipped = number % tiles_[axis] * tile_[axis];
    number /= tiles_[axis];
    box.begin[axis] += skipped;
    box.count[axis] = std::min(tile_[axis], whole_.count[axis] - skipped);
  }
  return box;
}

Index fill_tile(int rank, const Index& extent, double budget) {
  Index tile{};
  for (int axis = rank - 1; axis >= 0; --axis) {
    const auto max_extent = static_cast<int64_t>(std::clamp(budget, 1.0, 0x1p62));
    tile[axis] = even_part(extent[axis], max_extent);
    budget = tile[axis] < extent[axis] ? 1 : budget / static_cast<double>(tile[axis]);
  }
  return tile;
}

Status run_tiles(const Tiling& tiling, const Workload& workload, Executor& executor,
                 const TileWork& work) {
  const int threads = thread_count(tiling, workload, executor);
  const int64_t run = ceil_divide(tiling.size(), threads * kRunsPerThread);

  // A thread that gets no scratch claims nothing, and leaves the tiles to those that did.
  std::atomic<int64_t> next{0};
  const auto claim_tiles = [&] {
    if (next >= tiling.size()) return;
    Memory scratch{nullptr, nullptr};
    if (workload.scratch_bytes > 0) {
      scratch = allocate_memory(workload.scratch_bytes);
      if (!scratch) return;
      clear_scratch(static_cast<std::byte*>(scratch.get()), workload.scratch_bytes);
    }
    const auto after = [&](int64_t number) {
      return (number + 1) % run != 0 ? number + 1 : next.fetch_add(run);
    };
    for (int64_t number = next.fetch_add(run); number < tiling.size(); number = after(number)) {
      if (stop_requested()) return;
      work.visit(work.context, tiling[number], static_cast<std::byte*>(scratch.get()));
    }
  };

  if (threads == 1) {
    claim_tiles();
  } else {
    std::fenv_t environment;
    std::fegetenv(&environment);
    Interrupt* interrupt = current_interrupt();
    std::atomic<bool> overflowed = false;
    executor.parallel_for(threads, [&](int) {
      const BorrowedFloatEnvironment borrowed(environment);
      const BorrowedInterrupt watched(interrupt);
      claim_tiles();
      if (std::fetestexcept(FE_OVERFLOW) != 0) overflowed = true;
    });
    if (overflowed) std::feraiseexcept(FE_OVERFLOW);
  }
  Status status = check_interrupt();
  if (status.ok() && next < tiling.size()) status = out_of_memory();
  return status;
}

}  // namespace poolkit::cpu
