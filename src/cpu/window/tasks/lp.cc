// Lp norms and their gradients, as sums of powers. They are tried in float64 first. A window whose
// sum cannot be trusted there gives NaN and raises the overflow flag, and is redone in extended
// floats.
//
// dx = sign(x) |x|^(p - 1) times the sum, over the element's windows, of the share dy / y^(p - 1).

#include <cfenv>
#include <cstring>
#include <limits>

#include "cpu/simd/convert.h"
#include "cpu/window/simd/doubles.h"
#include "cpu/window/simd/extended_float.h"
#include "cpu/window/tasks/tasks.h"

namespace poolkit::cpu {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

double* as_doubles(std::byte* memory) { return reinterpret_cast<double*>(memory); }

// Loads a box into the start of `scratch`, which has 12 bytes for each element.
double* load_into(std::byte* scratch, int rank, const Box& box, const Region& source) {
  load_doubles(rank, box, source, as_doubles(scratch),
               scratch + volume(rank, box.count) * sizeof(double));
  return as_doubles(scratch);
}
constexpr int kLoadedBytes = sizeof(double) + sizeof(float);

// In float64.

// Whether a plain sum of powers gives a window's norm: none overflowed, those that underflowed do
// not matter, and the root does not magnify the rounding too much. A sum is 0 or NaN only if the
// norm is.
bool is_trusted(double sum, double p) {
  return !(sum > 0) || (p >= 0x1p-10 && sum >= 0x1p-700 && sum <= 0x1p700);
}

class Powers : public Staging {
 public:
  Powers(const WindowProblem& problem, int output_bytes)
      : Staging(kLoadedBytes, output_bytes), rank_(problem.rank()), p_(problem.desc.p) {}

  void load(const Tile& tile, const Box& piece, std::byte* lanes) const final {
    const int64_t count = volume(rank_, piece.count);
    const double* x = load_into(tile.per_element, rank_, piece, tile.tensors.source);
    double* powers = as_doubles(lanes);
    raise_magnitudes(x, count, p_, powers);
    for (int64_t i = 0; i < count; ++i) {
      const double least = x[i] != 0 ? std::numeric_limits<double>::min() : 0;
      powers[i] = powers[i] < least ? least : powers[i];
    }
  }

 protected:
  int rank_;
  double p_;
};

class Norms final : public Powers {
 public:
  explicit Norms(const WindowProblem& problem) : Powers(problem, sizeof(float)) {}

  void store(const Tile& tile, std::byte* lanes) const override {
    const int64_t count = volume(rank_, tile.outputs.count);
    double* sums = as_doubles(lanes);
    for (int64_t i = 0; i < count; ++i) {
      if (is_trusted(sums[i], p_)) continue;
      sums[i] = kNan;
      std::feraiseexcept(FE_OVERFLOW);
    }
    raise_magnitudes(sums, count, 1 / p_, sums);
    store_doubles(rank_, tile.outputs, sums, tile.tensors.target, tile.per_output);
  }
};

class Shares final : public Powers {
 public:
  explicit Shares(const WindowProblem& problem) : Powers(problem, sizeof(double) + kLoadedBytes) {}

  void store(const Tile& tile, std::byte* lanes) const override {
    const auto is_moderate = [](double factor) {
      return std::abs(factor) >= 0x1p-300 && std::abs(factor) <= 0x1p300;
    };
    const int64_t count = volume(rank_, tile.outputs.count);
    const double* sums = as_doubles(lanes);
    double* shares = as_doubles(tile.per_output);
    raise_magnitudes(sums, count, (1 - p_) / p_, shares);
    const double* dy = load_into(tile.per_output + count * sizeof(double), rank_, tile.outputs,
                                 tile.tensors.other);
    bool all_trusted = true;
    for (int64_t i = 0; i < count; ++i) {
      const double share = sums[i] == 0 ? 0 : dy[i] * shares[i] + sums[i] * 0;
      const bool trusted =
          !(sums[i] > 0) || (is_trusted(sums[i], p_) &&
                             (dy[i] == 0 ? share == 0 : is_moderate(dy[i]) && is_moderate(share)));
      shares[i] = trusted ? share : kNan;
      all_trusted = all_trusted && trusted;
    }
    if (!all_trusted) std::feraiseexcept(FE_OVERFLOW);
    store_doubles(rank_, tile.outputs, shares, tile.tensors.target, nullptr);
  }
};

class Gradients final : public Staging {
 public:
  explicit Gradients(const WindowProblem& problem)
      : Staging(0, 2 * sizeof(double)), rank_(problem.rank()), p_(problem.desc.p) {}

  void load(const Tile& tile, const Box& piece, std::byte* lanes) const override {
    load_doubles(rank_, piece, tile.tensors.source, as_doubles(lanes), nullptr);
  }

  void store(const Tile& tile, std::byte* lanes) const override {
    const int64_t count = volume(rank_, tile.outputs.count);
    double* x = load_into(tile.per_output, rank_, tile.outputs, tile.tensors.other);
    raise_magnitudes(x, count, p_ - 1, x + count);
    multiply_signed(as_doubles(lanes), count, x + count, x);
    store_doubles(rank_, tile.outputs, as_doubles(lanes), tile.tensors.target, tile.per_output);
  }

 private:
  int rank_;
  double p_;
};

// In extended floats, where the share is dy y / y^p and an element's factor is |x|^p / x.

// Below this range the norm of two elements overflows, and above it a norm is its largest element.
double bounded(double p) { return std::clamp(p, 0x1p-12, 0x1p40); }

const ExtendedFloat& lane_at(const std::byte* lanes, int64_t i) {
  return reinterpret_cast<const ExtendedFloat*>(lanes)[i];
}

void load_extended_powers(const WindowProblem& problem, const Tile& tile, const Box& piece,
                          std::byte* lanes) {
  const double* x = load_into(tile.per_element, problem.rank(), piece, tile.tensors.source);
  std::transform(x, x + volume(problem.rank(), piece.count),
                 reinterpret_cast<ExtendedFloat*>(lanes),
                 [p = bounded(problem.desc.p)](double value) {
                   return ExtendedFloat::of(value).raised(p, false);
                 });
}

class ExtendedNorms final : public Replacing {
 public:
  explicit ExtendedNorms(const WindowProblem& problem) : Replacing(problem, kLoadedBytes) {}

  void load(const Tile& tile, const Box& piece, std::byte* lanes) const override {
    load_extended_powers(problem_, tile, piece, lanes);
  }

 private:
  double value(const Tile& /*tile*/, const std::byte* lanes, int64_t i,
               const Index& /*at*/) const override {
    return lane_at(lanes, i).raised(bounded(problem_.desc.p), true).rounded();
  }
};

class ExtendedShares final : public Staging {
 public:
  explicit ExtendedShares(const WindowProblem& problem)
      : Staging(kLoadedBytes, kLoadedBytes), problem_(problem) {}

  void load(const Tile& tile, const Box& piece, std::byte* lanes) const override {
    load_extended_powers(problem_, tile, piece, lanes);
  }

  void store(const Tile& tile, std::byte* lanes) const override {
    const int rank = problem_.rank();
    const double* dy = load_into(tile.per_output, rank, tile.outputs, tile.tensors.other);
    for_each_coordinate(rank, tile.outputs, [&](int64_t i, const Index& output) {
      const ExtendedFloat& sum = lane_at(lanes, i);
      *tile.tensors.target.from(rank, output).origin.as<ExtendedFloat>() =
          sum.mantissa == 0
              ? sum
              : ExtendedFloat::of(dy[i]) * sum.raised(bounded(problem_.desc.p), true) / sum;
    });
  }

 private:
  const WindowProblem& problem_;
};

class ExtendedGradients final : public Replacing {
 public:
  explicit ExtendedGradients(const WindowProblem& problem) : Replacing(problem, 0) {}

  void load(const Tile& tile, const Box& piece, std::byte* lanes) const override {
    for_each_coordinate(problem_.rank(), piece, [&](int64_t i, const Index& at) {
      std::memcpy(lanes + i * sizeof(ExtendedFloat),
                  tile.tensors.source.from(problem_.rank(), at).origin.data, sizeof(ExtendedFloat));
    });
  }

 private:
  double value(const Tile& tile, const std::byte* lanes, int64_t i,
               const Index& at) const override {
    // Room for one element, and the slack of a vector.
    alignas(double) std::array<std::byte, 128> memory{};
    Box element{at, {}};
    element.count.fill(1);
    const double x = *load_into(memory.data(), problem_.rank(), element, tile.tensors.other);
    if (x == 0 || lane_at(lanes, i).mantissa == 0) return 0;
    const ExtendedFloat extended = ExtendedFloat::of(x);
    return (lane_at(lanes, i) * extended.raised(bounded(problem_.desc.p), false) / extended)
        .rounded();
  }
};

template <class Native, class Extended>
Pipeline staged_sum(const WindowProblem& problem, const Axes& axes, NumberRange range) {
  WindowTask task{problem, axes, {}, {}};
  if (range == NumberRange::native) {
    task.reduction = float_sum_of(DType::float64);
    task.staging = std::make_unique<Native>(problem);
  } else {
    task.reduction = sum_of_extended_floats();
    task.staging = std::make_unique<Extended>(problem);
  }
  return Pipeline(std::move(task));
}

}  // namespace

Pipeline lp_pipeline(const WindowProblem& problem, NumberRange range) {
  return staged_sum<Norms, ExtendedNorms>(problem, problem.axes, range);
}

Pipeline lp_shares_pipeline(const WindowProblem& problem, NumberRange range) {
  return staged_sum<Shares, ExtendedShares>(problem, problem.axes, range);
}

Pipeline lp_grad_pipeline(const WindowProblem& problem, NumberRange range) {
  return staged_sum<Gradients, ExtendedGradients>(problem, transposed(problem.axes), range);
}

}  // namespace poolkit::cpu
