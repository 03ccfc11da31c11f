// Lp norms and their gradient, in f64. Each cell is raised to its power once, and the sum kernels
// do the rest. A tile in which that could overflow or underflow instead scales each window by its
// largest cell, one window at a time.

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/accumulators.h"
#include "cpu/micro_map.h"
#include "cpu/window_blocks.h"
#include "cpu/window_staging.h"

namespace poolkit::cpu {
namespace {

// The root of a smaller p would magnify the rounding of the sum too much.
constexpr double kLeastDirectP = 1.0 / 64;
// Powers of cells stay within 2^600 either way and gradients within 2^300, so their products fit.
constexpr double kPowerBits = 600;
constexpr double kGradientBound = 0x1p300;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

bool powers_fit(const WindowProblem& problem, const Place& cells, int64_t count) {
  constexpr double kFloatBits = 149;
  const double p = problem.job.p;
  if (p < kLeastDirectP) return false;
  if (problem.dtype != DType::float64 && p * kFloatBits <= kPowerBits) return true;
  return magnitudes_within(cells.as<double>(), count, std::exp2(kPowerBits / std::max(p, 2.0)));
}

// (a / b) to the power `exponent`, also where the quotient itself would underflow.
double power_of_ratio(double a, double b, double exponent) {
  const double ratio = a / b;
  if (ratio >= std::numeric_limits<double>::min() || a == 0) return std::pow(ratio, exponent);
  return std::exp(exponent * (std::log(a) - std::log(b)));
}

// A window's norm is `largest` times the p-th root of `sum`.
struct ScaledNorm {
  ScaledNorm(const double* first, const Nest& cells, double p) {
    for_each_point(cells, [&](const Offsets& cell) {
      const double size = std::abs(first[cell.source]);
      if (size > largest || std::isnan(size)) largest = size;
    });
    if (largest == 0 || !std::isfinite(largest)) return;
    sum = 0;
    for_each_point(cells, [&](const Offsets& cell) {
      sum += power_of_ratio(std::abs(first[cell.source]), largest, p);
    });
  }

  double largest = 0;
  double sum = 1;
};

class Lp final : public WindowMethod {
 public:
  Lp(const WindowProblem& problem, const Index& outputs, const Override& override)
      : problem_(problem),
        sums_(problem, kSumJob, DType::float64, most_cells_under(problem, outputs), override) {
    const int64_t cells = volume(problem.rank(), most_cells_under(problem, outputs));
    kernel = sums_.choice.kernel;
    tile = outputs;
    workload = sums_.choice.schedule.workload;
    workload.cycles += 4 * staging_cycles(problem, tile, cells);
    workload.scratch_bytes +=
        staging_bytes(2, cells) + staging_bytes(1, volume(problem.rank(), tile));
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
    const Place norms = scratch.take(size, DType::float64);
    auto* x = cells.as<double>();
    auto* y = norms.as<double>();
    stage_floats(rank, read, {tensors.x, problem_.step.x}, 1, cells, scratch.rest());
    if (powers_fit(problem_, cells, count)) {
      raise_magnitudes(x, count, p, x);
      sums_.solve(box, cells, read, dense_grid(rank, norms, box), {}, scratch.rest());
      raise_magnitudes(y, size, 1 / p, y);
    } else {
      std::fill_n(y, size, 0.0);
      for_each_window(problem_.axes, box, read.begin, dense_steps(rank, read.count),
                      [&](const Block&, const Offsets& at, const Nest& window) {
                        const ScaledNorm norm(x + at.source, window, p);
                        y[at.target] = norm.largest * std::pow(norm.sum, 1 / p);
                      });
    }
    store_sums(rank, box.count, norms, target);
  }

 private:
  const WindowProblem& problem_;
  StagedProblem sums_;
};

// The extents that hold a tile of dx and all cells of the windows over it.
Index most_cells_around(const WindowProblem& problem, const Index& cells) {
  Index around{};
  for (int i = 0; i < problem.rank(); ++i) {
    const Wide reach = problem.axes[i].span() - 1;
    around[i] = static_cast<int64_t>(std::min<Wide>(cells[i] + 2 * reach, problem.input[i]));
  }
  return around;
}

// dx = sign(x) |x|^(p - 1) times the sum, over the cell's windows, of dy / y^(p - 1).
class LpGrad final : public WindowMethod {
 public:
  LpGrad(const WindowProblem& problem, const Index& cells, const Override& override)
      : problem_(problem),
        sums_(problem, kSumJob, DType::float64, most_cells_around(problem, cells), override),
        spread_(problem, kSumGradJob, DType::float64, most_outputs_over(problem, cells), {}) {
    const int64_t around = volume(problem.rank(), most_cells_around(problem, cells));
    const int64_t outputs = volume(problem.rank(), most_outputs_over(problem, cells));
    const Workload& forward = sums_.choice.schedule.workload;
    const Workload& backward = spread_.choice.schedule.workload;
    kernel = sums_.choice.kernel;
    tile = cells;
    workload = {forward.cycles + backward.cycles + 8 * staging_cycles(problem, tile, around),
                std::max(forward.scratch_bytes, backward.scratch_bytes) + staging_bytes(3, around) +
                    staging_bytes(2, outputs)};
  }

  void compute(const Box& box, const PerTensor<Place>& tensors, const Grid& target,
               const Grid& /*positions*/, std::byte* memory) const override {
    const int rank = problem_.rank();
    const Box outputs = problem_.outputs_over(box);
    const int64_t windows = volume(rank, outputs.count);
    if (windows == 0) {
      return fill_identity(Reducer::sum, target.origin,
                           copy_nest(rank, box.count, {}, target.step));
    }
    Part part{box, outputs, enclosing(box, problem_.cells_under(outputs))};
    const int64_t count = volume(rank, part.read.count);
    Scratch scratch(memory);
    for (Place* place : {&part.x, &part.spare, &part.dx})
      *place = scratch.take(count, DType::float64);
    for (Place* place : {&part.dy, &part.sums}) *place = scratch.take(windows, DType::float64);
    stage_floats(rank, part.read, {tensors.x, problem_.step.x}, 1, part.x, part.spare.data);
    stage_floats(rank, outputs, {tensors.y, problem_.step.y}, 1, part.dy, part.sums.data);
    if (powers_fit(problem_, part.x, count) &&
        magnitudes_within(part.dy.as<double>(), windows, kGradientBound)) {
      by_powers(part, scratch.rest());
    } else {
      by_windows(part);
    }
    store_sums(rank, box.count, part.dx, target);
  }

 private:
  // A tile in dense scratch: x holds `read`, dy and the sums hold `outputs`, and dx holds `box`.
  struct Part {
    Box box;
    Box outputs;
    Box read;
    Place x{};
    Place spare{};
    Place dx{};
    Place dy{};
    Place sums{};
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

  // Copies the tile's own cells out of a buffer that holds `read`.
  void crop(const Part& part, const Place& from, const Place& to) const {
    const int rank = problem_.rank();
    convert(
        rank, part.box.count,
        dense_grid(rank, from, part.read).from(rank, minus(rank, part.box.begin, part.read.begin)),
        dense_grid(rank, to, part.box));
  }

  void by_powers(const Part& part, std::byte* scratch) const {
    const int rank = problem_.rank();
    const double p = problem_.job.p;
    const int64_t windows = volume(rank, part.outputs.count);
    const int64_t size = volume(rank, part.box.count);
    auto* spare = part.spare.as<double>();
    auto* sums = part.sums.as<double>();
    auto* shares = part.dy.as<double>();
    raise_magnitudes(part.x.as<double>(), volume(rank, part.read.count), p, spare);
    sums_.solve(part.outputs, part.spare, part.read, dense_grid(rank, part.sums, part.outputs), {},
                scratch);
    // A window of zeros gives its cells nothing whatever its share, and one that is not finite
    // gives them NaN.
    for (int64_t i = 0; i < windows; ++i) {
      shares[i] += sums[i] * 0;
      sums[i] += sums[i] == 0 ? 1 : 0;
    }
    raise_magnitudes(sums, windows, (1 - p) / p, sums);
    for (int64_t i = 0; i < windows; ++i) shares[i] *= sums[i];
    spread_.solve(part.box, part.dy, part.outputs, dense_grid(rank, part.dx, part.box), {},
                  scratch);

    crop(part, part.x, part.spare);
    raise_magnitudes(spare, size, p - 1, part.x.as<double>());
    multiply_signed(part.dx.as<double>(), size, part.x.as<double>(), spare);
  }

  void by_windows(const Part& part) const {
    const int rank = problem_.rank();
    const double p = problem_.job.p;
    std::fill_n(part.spare.as<double>(), volume(rank, part.read.count), 0.0);
    for_each_window(
        problem_.axes, part.outputs, part.read.begin, dense_steps(rank, part.read.count),
        [&](const Block&, const Offsets& at, const Nest& window) {
          const double* x = part.x.as<double>() + at.source;
          double* dx = part.spare.as<double>() + at.source;
          const ScaledNorm norm(x, window, p);
          const double share = std::isfinite(norm.largest) ? part.dy.as<double>()[at.target] *
                                                                 std::pow(norm.sum, (1 - p) / p)
                                                           : kNan;
          for_each_point(window, [&](const Offsets& cell) {
            const double value = x[cell.source];
            if (value == 0 || share == 0) return;
            dx[cell.source] +=
                share * std::copysign(power_of_ratio(std::abs(value), norm.largest, p - 1), value);
          });
        });
    crop(part, part.spare, part.dx);
  }

  const WindowProblem& problem_;
  StagedProblem sums_;
  StagedProblem spread_;
};

}  // namespace

std::unique_ptr<WindowMethod> lp_method(const WindowProblem& problem, const Override& override) {
  return std::make_unique<Lp>(problem, staging_tile(problem, sizeof(double), most_cells_under),
                              override);
}

std::unique_ptr<WindowMethod> lp_grad_method(const WindowProblem& problem,
                                             const Override& override) {
  return std::make_unique<LpGrad>(
      problem, staging_tile(problem, 3 * sizeof(double), most_cells_around), override);
}

}  // namespace poolkit::cpu
