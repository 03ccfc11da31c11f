#pragma once

#include "cpu/scratch.h"
#include "cpu/window_kernels.h"

namespace poolkit::cpu {

/// Finds winners into scratch, for the gradients, which never store them all.
struct WinnerFinder {
  const WindowProblem& problem;
  const WindowKernel& kernel;
  const Schedule& schedule;
  Place x;

  Workload workload() const {
    const int64_t size = volume(problem.rank(), schedule.tile);
    return {schedule.workload.cycles, schedule.workload.scratch_bytes +
                                          scratch_bytes(size, DType::int64) +
                                          scratch_bytes(size, problem.dtype)};
  }

  /// The positions for a box no larger than the schedule's tile.
  Grid find(const Box& box, std::byte* memory) const {
    const int64_t size = volume(problem.rank(), box.count);
    const Index dense = dense_steps(problem.rank(), box.count);
    Scratch scratch(memory);
    const Grid positions{scratch.take(size, DType::int64), dense};
    const Grid values{scratch.take(size, problem.dtype), dense};
    kernel.compute(
        {problem, schedule, box, {x, problem.step.x}, values, positions, scratch.rest()});
    return positions;
  }
};

}  // namespace poolkit::cpu
