// The permute engine on the CPU.
#pragma once

#include <optional>
#include <string_view>

#include "core/override.h"
#include "cpu/permute/kernels.h"
#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::cpu {

/// A problem with its kernel and tile. It holds no data pointer.
class PermuteProgram {
 public:
  /// Takes the first kernel that applies. Empty only if `override` names one that does not.
  static std::optional<PermuteProgram> create(const PermuteProblem& problem,
                                              const Override& override);

  std::string_view kernel_name() const { return kernel_->name; }

  Status run(const void* source, void* target, Executor& executor) const;
  void run_on_this_thread(const std::byte* source, std::byte* target) const;

 private:
  PermuteProgram(const PermuteKernel& kernel, const PermuteSchedule& schedule,
                 const Override& override);

  Tiling tiling() const { return {schedule_.loops.size(), {{}, extent_}, tile_}; }
  void move_tile(const Box& box, const std::byte* source, std::byte* target) const;

  const PermuteKernel* kernel_;
  PermuteSchedule schedule_;
  /// Along the schedule's loops.
  Index extent_{};
  Index tile_{};
  double cycles_ = 0;
};

/// Copies elements of `size` along loops in bytes, on this thread. Other engines pack tiles with
/// it.
void copy_strided(const LoopSet& loops, int64_t size, const std::byte* source, std::byte* target);

}  // namespace poolkit::cpu
