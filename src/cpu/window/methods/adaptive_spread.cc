// The gradient of an adaptive average. The bins of n elements to m that hold an element are that
// element's bin of m to n, so once dy is divided by its counts, dx is an adaptive sum of it.

#include <utility>

#include "cpu/window/divide.h"
#include "cpu/window/methods/staging.h"

namespace poolkit::cpu {
namespace {

WindowProblem transposed(WindowProblem problem) {
  problem.desc = kSumDesc;
  std::swap(problem.input, problem.output);
  for (Axis& axis : problem.axes) {
    axis = {WindowAxis::bins(axis.output, axis.input), {0, axis.output}};
  }
  return problem;
}

class AdaptiveSpread final : public WindowMethod {
 public:
  AdaptiveSpread(const WindowProblem& problem, const WindowProblem& transpose,
                 const Index& elements, const Override& override)
      : problem_(problem),
        sums_(transpose, kSumDesc, problem.work(), max_elements_under(transpose, elements),
              override) {
    const int64_t outputs = volume(problem.rank(), max_elements_under(transpose, elements));
    kernel = sums_.choice.name();
    tile = elements;
    workload = sums_.choice.schedule.workload;
    workload.cycles += staging_cycles(problem, tile, outputs);
    workload.scratch_bytes += staging_bytes(2, outputs);
    if (is_half(problem.dtype))
      workload.scratch_bytes += staging_bytes(1, volume(problem.rank(), tile));
  }

  void compute(const Box& box, const PerTensor<TypedPointer>& tensors, const StridedView& target,
               const StridedView& /*positions*/, std::byte* memory) const override {
    const int rank = problem_.rank();
    const Box read = sums_.problem.elements_under(box);
    Scratch scratch(memory);
    const TypedPointer shares = scratch.take(volume(rank, read.count), problem_.work());
    const TypedPointer table = scratch.take(volume(rank, read.count), problem_.work());
    divide_by_counts(problem_, read,
                     StridedView{tensors.y, problem_.stride.y}.from(rank, read.begin),
                     dense_view(rank, shares, read), table);
    if (!is_half(problem_.dtype)) return sums_.solve(box, shares, read, target, {}, scratch.rest());
    const StridedView wide =
        dense_view(rank, scratch.take(volume(rank, box.count), shares.dtype), box);
    sums_.solve(box, shares, read, wide, {}, scratch.rest());
    convert(rank, box.count, wide, target);
  }

 private:
  const WindowProblem& problem_;
  StagedProblem sums_;
};

}  // namespace

std::unique_ptr<WindowMethod> adaptive_spread_method(const WindowProblem& problem,
                                                     const Override& override) {
  const WindowProblem transpose = transposed(problem);
  return std::make_unique<AdaptiveSpread>(
      problem, transpose, staging_tile(transpose, size_of(problem.work()), max_elements_under),
      override);
}

}  // namespace poolkit::cpu
