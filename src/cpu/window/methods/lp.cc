// Lp norms, in f64. Each element is raised to its power once, and the sum kernels do the rest. A
// window whose sum overflowed or underflowed is then redone on its own, scaled by its largest
// element.

#include "cpu/window/kernels/accumulators.h"
#include "cpu/window/kernels/blocks.h"
#include "cpu/window/methods/norms.h"
#include "cpu/window/methods/staging.h"
#include "cpu/window/simd/map.h"

namespace poolkit::cpu {
namespace {

// A sum is NaN only if an element is.
bool needs_scaling(double sum, double p) { return !is_safe_sum(sum, p) && sum > 0; }

class Lp final : public StagedMethod {
 public:
  Lp(const WindowProblem& problem, const Index& outputs, const Override& override)
      : StagedMethod(problem, kSumDesc, DType::float64, outputs, override) {
    add_staging(4, 2, 2);
  }

  void compute(const Box& box, const PerTensor<TypedPointer>& tensors, const StridedView& target,
               const StridedView& /*positions*/, std::byte* memory) const override {
    const int rank = problem_.rank();
    const double p = problem_.desc.p;
    const Box read = problem_.elements_under(box);
    const int64_t count = volume(rank, read.count);
    const int64_t size = volume(rank, box.count);
    Scratch scratch(memory);
    const TypedPointer elements = scratch.take(count, DType::float64);
    const TypedPointer powers = scratch.take(count, DType::float64);
    const TypedPointer sums = scratch.take(size, DType::float64);
    const TypedPointer norms = scratch.take(size, DType::float64);
    stage_floats(rank, read, {tensors.x, problem_.stride.x}, 1, elements, powers.data);
    const bool fits = powers_fit(problem_, elements, count);
    // In place where the elements are not needed again, which spares the cache.
    const TypedPointer& terms = fits ? elements : powers;
    raise_elements(elements.as<double>(), count, p, fits, terms.as<double>());
    staged_.solve(box, terms, read, dense_view(rank, sums, box), {}, scratch.rest());
    raise_magnitudes(sums.as<double>(), size, 1 / p, norms.as<double>());
    if (!fits) {
      for_each_window(problem_.axes, box, read.begin, dense_strides(rank, read.count),
                      [&](const Offsets& at, const Nest& window) {
                        if (!needs_scaling(sums.as<double>()[at.target], p)) return;
                        norms.as<double>()[at.target] =
                            scaled_norm(elements.as<double>() + at.source, window, p).norm();
                      });
    }
    store_sums(rank, box.count, norms, target);
  }
};

}  // namespace

std::unique_ptr<WindowMethod> lp_method(const WindowProblem& problem, const Override& override) {
  return std::make_unique<Lp>(problem, staging_tile(problem, sizeof(double), max_elements_under),
                              override);
}

}  // namespace poolkit::cpu
