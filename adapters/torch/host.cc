#include "torch/host.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>

#include "poolkit/device.h"

namespace poolkit::pytorch {
namespace {

// Each returns 0 for success, and lets no exception out.
struct Functions {
  using Body = void (*)(int64_t begin, int64_t end, void* context);

  int32_t (*get_num_threads)(uint32_t* threads) = nullptr;
  int32_t (*parallel_for)(int64_t begin, int64_t end, int64_t grain, Body, void* context) = nullptr;
  // Null if PyTorch was built without CUDA.
  int32_t (*get_current_cuda_stream)(int32_t device, void** stream) = nullptr;
};

Functions functions;

template <class Function>
bool find(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr;
}

// PyTorch cuts a range into equal parts, so its threads take tasks from this instead, and a slow
// thread holds up no more than one task.
class Queue {
 public:
  Queue(int count, const std::function<void(int)>& task) : count_(count), task_(task) {}

  void drain() {
    for (int64_t index = next_++; index < count_; index = next_++) task_(static_cast<int>(index));
  }

 private:
  int count_;
  const std::function<void(int)>& task_;
  std::atomic<int64_t> next_{0};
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
    if (const int threads = std::min(count, concurrency()); threads > 1) {
      functions.parallel_for(0, threads, 1, drain, &queue);
    }
    // If PyTorch failed to start its threads, the tasks are still there.
    queue.drain();
  }
};

}  // namespace

Status connect(const char* library) {
  // The handle is never closed, since the functions must stay.
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return {StatusCode::unsupported, std::string(library) + " is not loaded"};
  if (!find(handle, "torch_get_num_threads", functions.get_num_threads) ||
      !find(handle, "torch_parallel_for", functions.parallel_for)) {
    return {StatusCode::unsupported, "this PyTorch lacks the stable C ABI of release 2.10"};
  }
  find(handle, "aoti_torch_get_current_cuda_stream", functions.get_current_cuda_stream);
  return {};
}

Executor& intra_op_threads() {
  static IntraOpThreads threads;
  return threads;
}

Result<void*> current_stream(int device) {
  void* stream = nullptr;
  if (functions.get_current_cuda_stream == nullptr ||
      functions.get_current_cuda_stream(device, &stream) != 0) {
    return Status(StatusCode::device_error,
                  "PyTorch gives no current stream for " + to_string(Device::cuda(device)));
  }
  return stream;
}

}  // namespace poolkit::pytorch
