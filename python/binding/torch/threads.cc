#include "torch/threads.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <limits>
#include <mutex>
#include <sstream>
#include <string>
#include <thread>

#include "poolkit/interrupt.h"
#include "torch/abi/symbols.h"

namespace poolkit::pytorch {
namespace {

struct Functions {
  using Body = void (*)(int64_t begin, int64_t end, void* context);

  // PyTorch's. Each returns 0 for success, and lets no exception out.
  int32_t (*get_num_threads)(uint32_t* threads) = nullptr;
  int32_t (*parallel_for)(int64_t begin, int64_t end, int64_t grain, Body, void* context) = nullptr;
  // Null if PyTorch was built without OpenMP, and the second also before OpenMP 5.
  void (*omp_set_num_threads)(int threads) = nullptr;
  int (*omp_pause_resource_all)(int kind) = nullptr;
};

Functions functions;
// Null where PyTorch's threads are safe. It is never destroyed, since ops may run during exit.
ThreadPool* own_threads = nullptr;

// Whether no team can have been inherited, because the process has called `exec` since its fork.
bool is_fresh_process() {
  constexpr unsigned kForkedWithoutExec = 0x40;  // PF_FORKNOEXEC
  std::ifstream file("/proc/self/stat");
  const std::string text(std::istreambuf_iterator<char>(file), {});
  // The flags are the seventh field after the program's name, which may hold any character.
  std::istringstream fields(text.substr(text.rfind(')') + 1));
  std::string skipped;
  for (int field = 0; field < 6; ++field) fields >> skipped;
  unsigned flags = 0;
  fields >> flags;
  // Some sandboxes report no flags at all.
  return flags != 0 && (flags & kForkedWithoutExec) == 0;
}

// Ends the team of the thread that forks. Parent and child each start a new one when they need it.
void release_team() {
  constexpr int kPauseSoft = 1;  // omp_pause_soft, which keeps the thread count.
  functions.omp_pause_resource_all(kPauseSoft);
}

Status choose_threads(void* library) {
  if (!find(library, "torch_get_num_threads", functions.get_num_threads) ||
      !find(library, "torch_parallel_for", functions.parallel_for)) {
    return {StatusCode::unsupported, "this PyTorch lacks the stable C ABI of release 2.10"};
  }
  find(library, "omp_set_num_threads", functions.omp_set_num_threads);
  // An inherited team can be neither used nor released.
  const bool is_safe = find(library, "omp_pause_resource_all", functions.omp_pause_resource_all) &&
                       is_fresh_process() && pthread_atfork(release_team, nullptr, nullptr) == 0;
  // The pool starts only as many threads as a call asks for.
  if (!is_safe) own_threads = new ThreadPool(std::numeric_limits<int>::max());
  return {};
}

// PyTorch cuts a range into equal parts, so its threads take tasks from this instead, and a slow
// thread holds up no more than one task.
class Queue {
 public:
  Queue(int count, const std::function<void(int)>& task) : count_(count), task_(task) {}

  void drain() {
    for (int64_t index = next_++; index < count_; index = next_++) {
      task_(static_cast<int>(index));
      if (++finished_ < count_) continue;
      const std::lock_guard lock(mutex_);
      all_finished_.notify_one();
    }
    if (std::this_thread::get_id() == caller_) wait_for_others();
  }

 private:
  // At the barrier that ends PyTorch's loop, the caller could not poll for Ctrl-C. It spins first,
  // as that barrier does.
  void wait_for_others() {
    const auto ready = [&] { return finished_ == count_; };
    if (ready()) return;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
    while (std::chrono::steady_clock::now() < deadline) {
      if (ready()) return;
      std::this_thread::yield();
    }
    std::unique_lock lock(mutex_);
    detail::Interrupt::wait(all_finished_, lock, ready);
  }

  int count_;
  const std::function<void(int)>& task_;
  std::thread::id caller_ = std::this_thread::get_id();
  std::atomic<int64_t> next_{0};
  std::atomic<int> finished_{0};
  std::mutex mutex_;
  std::condition_variable all_finished_;
};

class IntraOpThreads final : public Executor {
 public:
  int concurrency() const override {
    uint32_t threads = 1;
    return functions.get_num_threads(&threads) == 0 ? std::max(static_cast<int>(threads), 1) : 1;
  }

  void parallel_for(int count, const std::function<void(int)>& task) override {
    Queue queue(count, task);
    const auto drain = [](int64_t, int64_t, void* tasks) { static_cast<Queue*>(tasks)->drain(); };
    const int threads = std::min(count, concurrency());
    if (own_threads != nullptr) {
      own_threads->parallel_for(threads, [&](int) { queue.drain(); });
    } else if (threads > 1) {
      functions.parallel_for(0, threads, 1, drain, &queue);
    }
    // If PyTorch failed to start its threads, the tasks are still there.
    queue.drain();
  }
};

}  // namespace

Status connect_threads(void* library) {
  static const Status status = choose_threads(library);
  return status;
}

Executor& intra_op_threads() {
  static IntraOpThreads threads;
  return threads;
}

int exchange_team_size(int threads) {
  // This comes first, since PyTorch sets the size itself when a thread first asks for it.
  const int before = intra_op_threads().concurrency();
  if (functions.omp_set_num_threads != nullptr) functions.omp_set_num_threads(threads);
  return before;
}

}  // namespace poolkit::pytorch
