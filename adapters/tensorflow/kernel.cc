#include "tensorflow/kernel.h"

#include <algorithm>
#include <atomic>

#include "poolkit/executor.h"
#include "tensorflow/refusal.h"

namespace poolkit::tensorflow {
namespace {

constexpr size_t kMaxPlans = 16;

constinit std::atomic<int> thread_limit{0};

// The C API lends no threads, so these are poolkit's own.
class LimitedExecutor final : public Executor {
 public:
  int concurrency() const override {
    const int limit = thread_limit.load(std::memory_order_relaxed);
    const int threads = default_executor().concurrency();
    return limit > 0 ? std::min(limit, threads) : threads;
  }

  void parallel_for(int count, const std::function<void(int)>& task) override {
    default_executor().parallel_for(count, task);
  }
};

}  // namespace

Plan Kernel::plan_for(const Problem& problem) const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(plans_, problem, &Plan::problem);
  if (found != plans_.end()) return *found;
  const Plan plan = checked(Plan::create(problem));
  if (plans_.size() == kMaxPlans) plans_.erase(plans_.begin());
  return plans_.emplace_back(plan);
}

void limit_threads(int threads) { thread_limit.store(threads, std::memory_order_relaxed); }

void run(const Plan& plan, std::initializer_list<ConstTensorView> inputs,
         std::initializer_list<TensorView> outputs) {
  LimitedExecutor executor;
  check(plan.run(inputs, outputs, {.executor = &executor, .check = false}));
}

}  // namespace poolkit::tensorflow
