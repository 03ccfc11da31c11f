// The method of the tasks that a kernel does on the caller's own data.

#include "cpu/base/scratch.h"
#include "cpu/window/methods/method.h"

namespace poolkit::cpu {
namespace {

class Native final : public WindowMethod {
 public:
  Native(const WindowProblem& problem, const Override& override)
      : problem_(problem),
        choice_(choose_window_kernel(problem, override.kernel)),
        discards_values_(problem.finds_winners() && problem.job.task != WindowTask::winners) {
    kernel = choice_.name();
    tile = choice_.schedule.tile;
    workload = choice_.schedule.workload;
    if (discards_values_) {
      workload.scratch_bytes += scratch_bytes(volume(problem.rank(), tile), problem.dtype);
    }
  }

  void compute(const Box& box, const PerTensor<Place>& tensors, const Grid& target,
               const Grid& positions, std::byte* memory) const override {
    const int rank = problem_.rank();
    Scratch scratch(memory);
    const Grid values =
        discards_values_
            ? dense_grid(rank, scratch.take(volume(rank, box.count), problem_.dtype), box)
            : target;
    const Grid source =
        problem_.gathers_dx() ? Grid{tensors.y, problem_.step.y} : Grid{tensors.x, problem_.step.x};
    choice_.kernel->compute(
        {problem_, choice_.schedule, box, {source}, values, positions, scratch.rest()});
  }

 private:
  const WindowProblem& problem_;
  Choice choice_;
  bool discards_values_;
};

}  // namespace

std::unique_ptr<WindowMethod> native_method(const WindowProblem& problem,
                                            const Override& override) {
  return std::make_unique<Native>(problem, override);
}

}  // namespace poolkit::cpu
