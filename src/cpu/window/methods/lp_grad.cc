// The gradient of Lp norms, in f64. The sum kernels find each window's share and spread it. A
// window whose share cannot be trusted is redone on its own, scaled by its largest element.

#include <algorithm>
#include <cmath>

#include "cpu/window/kernels/accumulators.h"
#include "cpu/window/kernels/blocks.h"
#include "cpu/window/methods/norms.h"
#include "cpu/window/methods/staging.h"
#include "cpu/window/simd/map.h"

namespace poolkit::cpu {
namespace {

// Of gradients, and of the factors that they are multiplied by.
constexpr double kSafeFactor = 0x1p300;

// The extents that hold a tile of dx and all elements of the windows over it.
Index max_elements_around(const WindowProblem& problem, const Index& elements) {
  Index around{};
  for (int i = 0; i < problem.rank(); ++i) {
    const Wide reach = problem.axes[i].span() - 1;
    around[i] = static_cast<int64_t>(std::min<Wide>(elements[i] + 2 * reach, problem.input[i]));
  }
  return around;
}

// dx = sign(x) |x|^(p - 1) times the sum, over the element's windows, of dy / y^(p - 1).
class LpGrad final : public WindowMethod {
 public:
  LpGrad(const WindowProblem& problem, const Index& elements, const Override& override)
      : problem_(problem),
        sums_(problem, kSumDesc, DType::float64, max_elements_around(problem, elements), override),
        spread_(problem, kSumGradDesc, DType::float64, max_outputs_over(problem, elements), {}) {
    const int64_t around = volume(problem.rank(), max_elements_around(problem, elements));
    const int64_t outputs = volume(problem.rank(), max_outputs_over(problem, elements));
    const Workload& forward = sums_.choice.schedule.workload;
    const Workload& backward = spread_.choice.schedule.workload;
    kernel = sums_.choice.name();
    tile = elements;
    workload = {forward.cycles + backward.cycles + 8 * staging_cycles(problem, tile, around),
                std::max(forward.scratch_bytes, backward.scratch_bytes) + staging_bytes(4, around) +
                    staging_bytes(3, outputs)};
  }

  void compute(const Box& box, const PerTensor<TypedPointer>& tensors, const StridedView& target,
               const StridedView& /*positions*/, std::byte* memory) const override {
    const int rank = problem_.rank();
    const Box outputs = problem_.outputs_over(box);
    const int64_t windows = volume(rank, outputs.count);
    if (windows == 0) {
      return fill_identity(Reducer::sum, rank, box.count, target);
    }
    Part part{box, outputs, enclosing(box, problem_.elements_under(outputs))};
    const int64_t count = volume(rank, part.read.count);
    Scratch scratch(memory);
    for (TypedPointer* pointer : {&part.x, &part.spare, &part.dx, &part.extra})
      *pointer = scratch.take(count, DType::float64);
    for (TypedPointer* pointer : {&part.dy, &part.sums, &part.shares})
      *pointer = scratch.take(windows, DType::float64);
    stage_floats(rank, part.read, {tensors.x, problem_.stride.x}, 1, part.x, part.spare.data);
    stage_floats(rank, outputs, {tensors.y, problem_.stride.y}, 1, part.dy, part.sums.data);
    const bool all_fit = find_shares(part, scratch.rest());
    if (!all_fit) scale_windows(part);
    spread_shares(part, scratch.rest());
    if (!all_fit) {
      crop(part, part.extra, part.spare);
      for (int64_t i = 0; i < volume(rank, box.count); ++i)
        part.dx.as<double>()[i] += part.spare.as<double>()[i];
    }
    store_sums(rank, box.count, part.dx, target);
  }

 private:
  // A tile in dense scratch: x and `extra` hold `read`, dx holds `box`, and the rest hold
  // `outputs`.
  struct Part {
    Box box;
    Box outputs;
    Box read;
    TypedPointer x{};
    TypedPointer spare{};
    TypedPointer dx{};
    TypedPointer extra{};
    TypedPointer dy{};
    TypedPointer sums{};
    TypedPointer shares{};
  };

  Box enclosing(const Box& box, const Box& other) const {
    Box both = box;
    for (int i = 0; i < problem_.rank() && volume(problem_.rank(), other.count) > 0; ++i) {
      both.begin[i] = std::min(box.begin[i], other.begin[i]);
      both.count[i] =
          std::max(box.begin[i] + box.count[i], other.begin[i] + other.count[i]) - both.begin[i];
    }
    return both;
  }

  // Copies the tile's own elements out of a buffer that holds `read`.
  void crop(const Part& part, const TypedPointer& from, const TypedPointer& to) const {
    const int rank = problem_.rank();
    convert(
        rank, part.box.count,
        dense_view(rank, from, part.read).from(rank, minus(rank, part.box.begin, part.read.begin)),
        dense_view(rank, to, part.box));
  }

  // Each window's dy / y^(p - 1). Returns whether all of them can be trusted.
  bool find_shares(const Part& part, std::byte* scratch) const {
    const int rank = problem_.rank();
    const double p = problem_.desc.p;
    const int64_t count = volume(rank, part.read.count);
    const int64_t windows = volume(rank, part.outputs.count);
    const auto* sums = part.sums.as<double>();
    const auto* dy = part.dy.as<double>();
    auto* shares = part.shares.as<double>();
    const bool fits = powers_fit(problem_, part.x, count);
    raise_elements(part.x.as<double>(), count, p, fits, part.spare.as<double>());
    sums_.solve(part.outputs, part.spare, part.read, dense_view(rank, part.sums, part.outputs), {},
                scratch);
    raise_magnitudes(sums, windows, (1 - p) / p, shares);
    // A window that is not finite gives NaN. One of zeros may too, since its elements get 0 anyway.
    for (int64_t i = 0; i < windows; ++i) shares[i] = dy[i] * shares[i] + sums[i] * 0;
    // A smaller p can make a share overflow although the elements fit.
    return p >= 0.5 && fits && magnitudes_within(dy, windows, kSafeFactor);
  }

  // Gives the windows whose shares cannot be trusted none, and puts their gradients in `extra`.
  void scale_windows(const Part& part) const {
    const int rank = problem_.rank();
    const double p = problem_.desc.p;
    const int64_t count = volume(rank, part.read.count);
    // Below 1, a subnormal element's own factor could overflow.
    const bool factors_fit = p >= 1 || magnitudes_within(part.x.as<double>(), count, 0x1p1000);
    const auto is_safe = [](double factor) {
      return std::abs(factor) >= 1 / kSafeFactor && std::abs(factor) <= kSafeFactor;
    };
    std::fill_n(part.extra.as<double>(), count, 0.0);
    for_each_window(
        problem_.axes, part.outputs, part.read.begin, dense_strides(rank, part.read.count),
        [&](const Offsets& at, const Nest& window) {
          const double dy = part.dy.as<double>()[at.target];
          const double sum = part.sums.as<double>()[at.target];
          double& share = part.shares.as<double>()[at.target];
          const bool share_fits = dy == 0 ? share == 0 : is_safe(dy) && is_safe(share);
          if (sum == 0 || std::isnan(sum) || (is_safe_sum(sum, p) && share_fits && factors_fit))
            return;
          share = 0;
          const double* x = part.x.as<double>() + at.source;
          double* dx = part.extra.as<double>() + at.source;
          const ScaledNorm norm = scaled_norm(x, window, p);
          for_each_point(window, [&](const Offsets& element) {
            if (x[element.source] != 0) dx[element.source] += norm.gradient(x[element.source], dy);
          });
        });
  }

  // Destroys x.
  void spread_shares(const Part& part, std::byte* scratch) const {
    const int rank = problem_.rank();
    const int64_t size = volume(rank, part.box.count);
    spread_.solve(part.box, part.shares, part.outputs, dense_view(rank, part.dx, part.box), {},
                  scratch);
    crop(part, part.x, part.spare);
    raise_magnitudes(part.spare.as<double>(), size, problem_.desc.p - 1, part.x.as<double>());
    multiply_signed(part.dx.as<double>(), size, part.x.as<double>(), part.spare.as<double>());
  }

  const WindowProblem& problem_;
  StagedProblem sums_;
  StagedProblem spread_;
};

}  // namespace

std::unique_ptr<WindowMethod> lp_grad_method(const WindowProblem& problem,
                                             const Override& override) {
  return std::make_unique<LpGrad>(
      problem, staging_tile(problem, 3 * sizeof(double), max_elements_around), override);
}

}  // namespace poolkit::cpu
