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
        discards_values_(problem.finds_argmax() && problem.desc.kind != WindowKind::argmax) {
    kernel = choice_.name();
    tile = choice_.schedule.tile;
    workload = choice_.schedule.workload;
    if (discards_values_) {
      workload.scratch_bytes += scratch_bytes(volume(problem.rank(), tile), problem.dtype);
    }
  }

  void compute(const Box& box, const PerTensor<TypedPointer>& tensors, const StridedView& target,
               const StridedView& positions, std::byte* memory) const override {
    const int rank = problem_.rank();
    Scratch scratch(memory);
    const StridedView values =
        discards_values_
            ? dense_view(rank, scratch.take(volume(rank, box.count), problem_.dtype), box)
            : target;
    const StridedView source = problem_.gathers_dx() ? StridedView{tensors.y, problem_.stride.y}
                                                     : StridedView{tensors.x, problem_.stride.x};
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
