// What all kernels share: their plans and threads.
#pragma once

#include <initializer_list>
#include <mutex>
#include <vector>

#include "poolkit/plan.h"
#include "tensorflow/node.h"

namespace poolkit::tensorflow {

/// One node. A constructor reads and checks its attributes.
class Kernel {
 public:
  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  /// May run on several threads at once.
  virtual void compute(const Call& call) const = 0;

 protected:
  /// Caches several plans, since in eager mode all layers with equal attributes share a kernel.
  Plan plan_for(const Problem& problem) const;

 private:
  mutable std::mutex mutex_;
  mutable std::vector<Plan> plans_;
};

/// Caps the threads of poolkit's default executor that one kernel uses. 0 means no cap.
void limit_threads(int threads);

/// Skips an index that is out of range, as stock does.
void run(const Plan& plan, std::initializer_list<ConstTensorView> inputs,
         std::initializer_list<TensorView> outputs);

}  // namespace poolkit::tensorflow
