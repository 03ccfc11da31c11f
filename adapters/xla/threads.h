#pragma once

#include <functional>

#include "poolkit/executor.h"
#include "xla/ffi.h"

namespace poolkit::xla {

/// XLA's own thread pool, for the length of one call. Without a pool, the caller does everything.
class LentThreads final : public Executor {
 public:
  explicit LentThreads(const ffi::CallFrame& frame) : api_(*frame.api), context_(frame.context) {}

  int concurrency() const override;
  void parallel_for(int count, const std::function<void(int)>& task) override;

 private:
  const ffi::Api& api_;
  ffi::Context* context_;
};

}  // namespace poolkit::xla
