// The gradient of an adaptive average. The bins of n cells to m that hold a cell are that cell's
// bin of m to n, so once dy is divided by its counts, dx is an adaptive sum of it.

#include <utility>

#include "cpu/window/divide.h"
#include "cpu/window/methods/staging.h"

namespace poolkit::cpu {
namespace {

WindowProblem transposed(WindowProblem problem) {
  problem.job = kSumJob;
  std::swap(problem.input, problem.output);
  for (Axis& axis : problem.axes) {
    axis = {WindowAxis::bins(axis.output, axis.input), {0, axis.output}};
  }
  return problem;
}

class AdaptiveSpread final : public WindowMethod {
 public:
  AdaptiveSpread(const WindowProblem& problem, const WindowProblem& transpose, const Index& cells,
                 const Override& override)
      : problem_(problem),
        sums_(transpose, kSumJob, problem.work(), most_cells_under(transpose, cells), override) {
    const int64_t outputs = volume(problem.rank(), most_cells_under(transpose, cells));
    kernel = sums_.choice.name();
    tile = cells;
    workload = sums_.choice.schedule.workload;
    workload.cycles += staging_cycles(problem, tile, outputs);
    workload.scratch_bytes += staging_bytes(2, outputs);
    if (is_half(problem.dtype))
      workload.scratch_bytes += staging_bytes(1, volume(problem.rank(), tile));
  }

  void compute(const Box& box, const PerTensor<Place>& tensors, const Grid& target,
               const Grid& /*positions*/, std::byte* memory) const override {
    const int rank = problem_.rank();
    const Box read = sums_.problem.cells_under(box);
    Scratch scratch(memory);
    const Place shares = scratch.take(volume(rank, read.count), problem_.work());
    const Place table = scratch.take(volume(rank, read.count), problem_.work());
    divide_by_counts(problem_, read, Grid{tensors.y, problem_.step.y}.from(rank, read.begin),
                     dense_grid(rank, shares, read), table);
    if (!is_half(problem_.dtype)) return sums_.solve(box, shares, read, target, {}, scratch.rest());
    const Grid wide = dense_grid(rank, scratch.take(volume(rank, box.count), shares.dtype), box);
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
      problem, transpose, staging_tile(transpose, size_of(problem.work()), most_cells_under),
      override);
}

}  // namespace poolkit::cpu
