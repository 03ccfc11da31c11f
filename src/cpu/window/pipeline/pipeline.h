// Runs a task tile by tile, on any number of threads.
#pragma once

#include "cpu/base/tiling.h"
#include "cpu/window/pipeline/schedule.h"

namespace poolkit::cpu {

struct View;

class Pipeline {
 public:
  explicit Pipeline(WindowTask task);

  const WindowTask& task() const { return task_; }
  const Schedule& schedule() const { return schedule_; }

  /// Computes a box of the task's outputs. The tensors have the task's strides.
  Status run(const Box& outputs, const PerOperand<Region>& tensors, Executor& executor) const;

 private:
  struct ThreadState;

  void run_tile(Tile& tile, ThreadState& state, std::byte* scratch) const;
  void reduce(Tile& tile, ThreadState& state, std::byte* scratch) const;
  void pace(Prefetcher& prefetcher, const Tile& tile, const View& source, const View& target) const;
  bool can_read_in_place(const Tile& tile) const;
  bool repeats(const Box& last, const Box& outputs) const;

  WindowTask task_;
  Schedule schedule_;
  /// The bytes by which the source and the target advance with each tile, if they are prefetched.
  std::array<int64_t, 2> advance_{};
};

}  // namespace poolkit::cpu
