// The values of one run of a program, and what each step does to them.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/compiler/program.h"
#include "graph/runtime/workspace.h"
#include "poolkit/executor.h"
#include "poolkit/session.h"

namespace poolkit::graph {

class Run {
 public:
  struct Config {
    Device device;
    /// Where the results go.
    Device result_device;
    RunOptions options;
  };

  /// The feeds have been checked, and the program, the feeds and the pool outlive the run.
  Run(const Program& program, std::span<const Feed> feeds, BlockPool& pool, const Config& config);

  /// The step's inputs must be ready. Steps that do not depend on each other may run at once.
  Status execute(const Step& step);
  /// Frees the buffers that a finished step was the last to read. Call it from one thread at a
  /// time.
  void release_buffers(const Step& step);

  /// The results. Call it once, after all steps.
  Result<std::vector<Tensor>> collect();

 private:
  class Buffer;
  class Call;

  struct SlotState {
    const void* data = nullptr;
    /// Empty unless the slot's own shape has unknown extents.
    Shape found_shape{};
    /// Views share it. Null for memory that is not the run's.
    std::shared_ptr<Buffer> buffer{};
    int readers = 0;
    bool is_filled = false;
  };

  ConstTensorView view_of(int slot) const;
  Result<void*> allocate(int slot, const Shape& shape);
  void note_shape(int slot, const Shape& shape);

  Status take_feed(const Step& step);
  Status plan_and_call(const Step& step, std::vector<ConstTensorView> inputs);
  Status call(const Step& step, const Kernel& kernel, std::span<const ConstTensorView> inputs,
              const Types& outputs);

  const Program& program_;
  std::span<const Feed> feeds_;
  Config config_;
  // Buffers return their blocks to it when they are destroyed, so it is declared first.
  Workspace workspace_;
  std::vector<SlotState> states_;
};

/// Executes all steps, on as many of the pool's threads as the program can use. After an error no
/// step starts, and those under way end before this returns: early, if an `Interrupt` watches
/// the run. It is in schedule.cc.
Status execute_all(const Program& program, Run& run, ThreadPool& threads);

}  // namespace poolkit::graph
