// The values of one run of a program, and what each step does to them.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/compiler/program.h"
#include "graph/runtime/workspace.h"
#include "poolkit/session.h"

namespace poolkit::graph {

class Run {
 public:
  struct Setting {
    Device device;
    /// Where the results go.
    Device result_device;
    RunOptions options;
  };

  /// The feeds have been checked, and all three outlive the run.
  Run(const Program& program, std::span<const Feed> feeds, BlockPool& pool, const Setting& setting);

  /// Its inputs must be there. Steps that do not depend on each other may run at once.
  Status perform(const Step& step);
  /// Lets go of what a finished step was the last to read. Call it from one thread at a time.
  void retire(const Step& step);

  /// Once, after all steps.
  Result<std::vector<Tensor>> collect();

 private:
  class Buffer;
  class Call;

  struct Held {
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
  Setting setting_;
  // Buffers go back to it, so it comes before them.
  Workspace workspace_;
  std::vector<Held> held_;
};

}  // namespace poolkit::graph
