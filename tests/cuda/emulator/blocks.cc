// Running a block's threads. A fiber takes one thread after another, and only when a thread has to
// wait at a barrier does the next need another fiber.

#include "blocks.h"

#include <cuda_pipeline_primitives.h>
#include <cuda_runtime.h>
#include <sanitizer/common_interface_defs.h>

#include <array>
#include <boost/context/fiber.hpp>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <memory>
#include <vector>

namespace emulator {
namespace {

constexpr unsigned kWarp = 32;

[[noreturn]] void fail(const char* message) {
  std::fprintf(stderr, "emulator: in block %u, %s\n", blockIdx.x, message);
  std::abort();
}

struct Copy {
  void* target;
  const void* source;
  size_t bytes;
  size_t batch;
};

class Fiber {
 public:
  /// `work` is called once for each `resume` that does not continue a `suspend`.
  explicit Fiber(void (*work)()) {
    fiber_ = {std::allocator_arg, Stack{&stack_}, [this, work](boost::context::fiber&& caller) {
                arrive(nullptr, &caller_bottom_, &caller_bytes_);
                caller_ = std::move(caller);
                for (;; suspend()) work();
                return std::move(caller_);
              }};
  }

  void resume() {
    void* saved = nullptr;
    leave(&saved, static_cast<char*>(stack_.sp) - stack_.size, stack_.size);
    fiber_ = std::move(fiber_).resume();
    arrive(saved, nullptr, nullptr);
  }

  void suspend() {
    void* saved = nullptr;
    leave(&saved, caller_bottom_, caller_bytes_);
    caller_ = std::move(caller_).resume();
    arrive(saved, &caller_bottom_, &caller_bytes_);
  }

  // Of the thread that it is running.
  unsigned thread = 0;
  std::vector<Copy> copies;
  size_t batches = 0;

 private:
  struct Stack {
    boost::context::stack_context allocate() const {
      return *kept = boost::context::fixedsize_stack(256 << 10).allocate();
    }
    // Fibers last as long as the process.
    void deallocate(boost::context::stack_context& /*stack*/) const {}

    boost::context::stack_context* kept;
  };

  // AddressSanitizer has to be told of each change of stack.
#ifdef POOLKIT_TEST_ADDRESS_SANITIZER
  static constexpr auto leave = __sanitizer_start_switch_fiber;
  static constexpr auto arrive = __sanitizer_finish_switch_fiber;
#else
  static void leave(void** /*saved*/, const void* /*bottom*/, size_t /*bytes*/) {}
  static void arrive(void* /*saved*/, const void** /*bottom*/, size_t* /*bytes*/) {}
#endif

  boost::context::stack_context stack_;
  boost::context::fiber fiber_;
  boost::context::fiber caller_;
  const void* caller_bottom_ = nullptr;
  size_t caller_bytes_ = 0;
};

// The values exchanged at a barrier are double-buffered, because the first thread to leave may
// reach the next barrier before the last has read this one's.
struct Barrier {
  std::vector<Fiber*> waiting;
  unsigned round = 0;
  std::array<std::array<uint64_t, kWarp>, 2> values{};
  std::array<int, 2> votes{};
};

struct Scheduler {
  Grid grid{};
  const std::function<void()>* body = nullptr;
  void* shared = nullptr;
  unsigned started = 0;
  unsigned finished = 0;

  std::deque<Fiber> fibers;
  std::vector<Fiber*> idle;
  std::vector<Fiber*> ready;
  Fiber* running = nullptr;
  Barrier block;
  std::array<Barrier, kWarp> warps;
};

// Never destroyed, since that would unwind the fibers.
Scheduler& scheduler() {
  static Scheduler& instance = *new Scheduler;
  return instance;
}

void run_new_threads() {
  Scheduler& all = scheduler();
  Fiber& self = *all.running;
  while (all.started < all.grid.threads && all.ready.empty()) {
    const unsigned turn = all.started++;
    threadIdx.x = self.thread = all.grid.backwards ? all.grid.threads - 1 - turn : turn;
    self.batches = 0;
    (*all.body)();
    if (!self.copies.empty()) fail("a thread ended without waiting for its copies");
    ++all.finished;
  }
  all.idle.push_back(&self);
}

// Threads that can go on do so before new ones start, which lets warps drift as far apart as the
// kernel's barriers allow.
void run_block() {
  Scheduler& all = scheduler();
  all.started = all.finished = 0;
  while (all.finished < all.grid.threads) {
    if (all.ready.empty() && all.started == all.grid.threads) {
      fail("some threads wait at a barrier that the others never reach");
    }
    if (all.ready.empty() && all.idle.empty()) {
      all.idle.push_back(&all.fibers.emplace_back(run_new_threads));
    }
    std::vector<Fiber*>& source = all.ready.empty() ? all.idle : all.ready;
    all.running = source.back();
    source.pop_back();
    threadIdx.x = all.running->thread;
    all.running->resume();
  }
}

void meet(Barrier& barrier, unsigned threads) {
  Scheduler& all = scheduler();
  barrier.waiting.push_back(all.running);
  if (barrier.waiting.size() == threads) {
    all.ready.insert(all.ready.end(), barrier.waiting.rbegin(), barrier.waiting.rend());
    barrier.waiting.clear();
    ++barrier.round;
  }
  all.running->suspend();
}

}  // namespace

void run_grid(const Grid& grid, const std::function<void()>& thread) {
  Scheduler& all = scheduler();
  all.grid = grid;
  all.body = &thread;
  // No more aligned than CUDA promises, where the allocator allows.
  const std::unique_ptr<char[]> shared(new char[grid.shared_bytes]);
  all.shared = shared.get();
  for (unsigned turn = 0; turn < grid.blocks; ++turn) {
    blockIdx.x = grid.backwards ? grid.blocks - 1 - turn : turn;
    std::memset(all.shared, 0x7D, grid.shared_bytes);
    run_block();
  }
}

void* block_memory() { return scheduler().shared; }

int meet_block(bool vote) {
  Barrier& barrier = scheduler().block;
  int& votes = barrier.votes[barrier.round % 2];
  votes = (barrier.waiting.empty() ? 0 : votes) + (vote ? 1 : 0);
  meet(barrier, scheduler().grid.threads);
  return votes;
}

const uint64_t* meet_warp(unsigned mask, uint64_t value) {
  if (mask != ~0U) fail("a warp function names only some lanes, which is not emulated");
  Barrier& barrier = scheduler().warps[threadIdx.x / kWarp];
  auto& values = barrier.values[barrier.round % 2];
  values[lane()] = value;
  meet(barrier, kWarp);
  return values.data();
}

}  // namespace emulator

// NOLINTBEGIN(bugprone-reserved-identifier)
void __pipeline_memcpy_async(void* target, const void* source, size_t bytes) {
  if ((bytes != 4 && bytes != 8 && bytes != 16) ||
      (reinterpret_cast<uintptr_t>(target) | reinterpret_cast<uintptr_t>(source)) % bytes != 0) {
    emulator::fail("an asynchronous copy is misaligned or has a wrong size");
  }
  emulator::Fiber& self = *emulator::scheduler().running;
  self.copies.push_back({target, source, bytes, self.batches});
}

void __pipeline_commit() { ++emulator::scheduler().running->batches; }

void __pipeline_wait_prior(size_t pending) {
  emulator::Fiber& self = *emulator::scheduler().running;
  std::erase_if(self.copies, [&](const emulator::Copy& copy) {
    const bool lands = copy.batch + pending < self.batches;
    if (lands) std::memcpy(copy.target, copy.source, copy.bytes);
    return lands;
  });
}
// NOLINTEND(bugprone-reserved-identifier)
