// Lp norms, in f64. Each cell is raised to its power once, and the sum kernels do the rest. A
// window whose sum overflowed or underflowed is then redone on its own, scaled by its largest cell.

#include "cpu/window/kernels/accumulators.h"
#include "cpu/window/kernels/blocks.h"
#include "cpu/window/methods/norms.h"
#include "cpu/window/methods/staging.h"
#include "cpu/window/simd/map.h"

namespace poolkit::cpu {
namespace {

// A sum is NaN only if a cell is.
bool needs_scaling(double sum, double p) { return !is_safe_sum(sum, p) && sum > 0; }

class Lp final : public StagedMethod {
 public:
  Lp(const WindowProblem& problem, const Index& outputs, const Override& override)
      : StagedMethod(problem, kSumJob, DType::float64, outputs, override) {
    add_staging(4, 2, 2);
  }

  void compute(const Box& box, const PerTensor<Place>& tensors, const Grid& target,
               const Grid& /*positions*/, std::byte* memory) const override {
    const int rank = problem_.rank();
    const double p = problem_.job.p;
    const Box read = problem_.cells_under(box);
    const int64_t count = volume(rank, read.count);
    const int64_t size = volume(rank, box.count);
    Scratch scratch(memory);
    const Place cells = scratch.take(count, DType::float64);
    const Place powers = scratch.take(count, DType::float64);
    const Place sums = scratch.take(size, DType::float64);
    const Place norms = scratch.take(size, DType::float64);
    stage_floats(rank, read, {tensors.x, problem_.step.x}, 1, cells, powers.data);
    const bool fits = powers_fit(problem_, cells, count);
    // In place where the cells are not needed again, which spares the cache.
    const Place& terms = fits ? cells : powers;
    raise_cells(cells.as<double>(), count, p, fits, terms.as<double>());
    staged_.solve(box, terms, read, dense_grid(rank, sums, box), {}, scratch.rest());
    raise_magnitudes(sums.as<double>(), size, 1 / p, norms.as<double>());
    if (!fits) {
      for_each_window(problem_.axes, box, read.begin, dense_steps(rank, read.count),
                      [&](const Offsets& at, const Nest& window) {
                        if (!needs_scaling(sums.as<double>()[at.target], p)) return;
                        norms.as<double>()[at.target] =
                            scaled_norm(cells.as<double>() + at.source, window, p).norm();
                      });
    }
    store_sums(rank, box.count, norms, target);
  }
};

}  // namespace

std::unique_ptr<WindowMethod> lp_method(const WindowProblem& problem, const Override& override) {
  return std::make_unique<Lp>(problem, staging_tile(problem, sizeof(double), most_cells_under),
                              override);
}

}  // namespace poolkit::cpu
