// Sums and means, in the narrowest lanes that keep their promises.

#include <cfenv>
#include <cmath>
#include <span>

#include "core/mean_arithmetic.h"
#include "core/types.h"
#include "cpu/simd/convert.h"
#include "cpu/window/pipeline/divisors.h"
#include "cpu/window/simd/doubles.h"
#include "cpu/window/tasks/tasks.h"

namespace poolkit::cpu {
namespace {

// In the other rounding modes a sum may stop at the largest float, and leave no trace.
bool is_sound(double result, bool rounds_to_nearest) {
  return rounds_to_nearest && std::isfinite(result);
}

// For floats, and for integers whose sums stay below 2^50. Their rounded quotient still shows on
// which side of a half the exact one lies.
class AsDoubles final : public Staging {
 public:
  static constexpr int kMaxSumBits = 50;

  explicit AsDoubles(int rank) : Staging(sizeof(int32_t), sizeof(int32_t)), rank_(rank) {}

  void load(const Tile& tile, const Box& piece, std::byte* lanes) const override {
    load_doubles(rank_, piece, tile.tensors.source, reinterpret_cast<double*>(lanes),
                 tile.per_element);
  }
  void store(const Tile& tile, std::byte* lanes) const override {
    store_doubles(rank_, tile.outputs, reinterpret_cast<double*>(lanes), tile.tensors.target,
                  tile.per_output);
  }

 private:
  int rank_;
};

class IntegersIn128Bits final : public Staging {
 public:
  explicit IntegersIn128Bits(const WindowProblem& problem)
      : Staging(sizeof(int64_t), sizeof(int64_t)), problem_(problem) {}

  void load(const Tile& tile, const Box& piece, std::byte* lanes) const override {
    const int rank = problem_.rank();
    const TypedPointer dense{tile.per_element, DType::int64};
    convert(rank, piece.count, tile.tensors.source.from(rank, piece.begin),
            dense_view(rank, dense, piece));
    const bool is_signed = is_signed_integer(problem_.dtype);
    std::transform(dense.as<int64_t>(), dense.as<int64_t>() + volume(rank, piece.count),
                   reinterpret_cast<Wide*>(lanes), [&](int64_t bits) {
                     return is_signed ? Wide{bits} : Wide{static_cast<uint64_t>(bits)};
                   });
  }

  void store(const Tile& tile, std::byte* lanes) const override {
    const int rank = problem_.rank();
    const Box& box = tile.outputs;
    const TypedPointer dense{tile.per_output, DType::int64,
                             tile.per_output + volume(rank, box.count) * sizeof(int64_t)};
    for_each_coordinate(rank, box, [&](int64_t i, const Index& output) {
      dense.as<int64_t>()[i] =
          static_cast<int64_t>(mean(reinterpret_cast<const Wide*>(lanes)[i], output));
    });
    convert(rank, box.count, dense_view(rank, dense, box),
            tile.tensors.target.from(rank, box.begin));
  }

 private:
  Wide mean(Wide sum, const Index& output) const {
    // Beyond twice any sum, all divisors give 0.
    constexpr Wide kVast = Wide{1} << 126;
    if (problem_.desc.divisor == 1) return sum;
    if (problem_.desc.divisor != 0) return divide_to_nearest_even(sum, problem_.desc.divisor);
    Wide divisor = 1;
    for (int i = 0; i < problem_.rank(); ++i) {
      const int64_t count = count_along(problem_, i, output[i]);
      if (divisor > INT64_MAX && divisor > kVast / count) return 0;
      divisor *= count;
    }
    return divide_to_nearest_even(sum, divisor);
  }

  const WindowProblem& problem_;
};

// Floats whose sums cannot overflow.
class SplitFloats final : public Replacing {
 public:
  explicit SplitFloats(const WindowProblem& problem)
      : Replacing(problem, sizeof(double) + sizeof(float)),
        sum_(static_cast<int64_t>(std::min(problem.max_elements(), 0x1p62)),
             problem.desc.divisor == 0) {}

  void load(const Tile& tile, const Box& piece, std::byte* lanes) const override {
    const int64_t count = volume(problem_.rank(), piece.count);
    auto* values = reinterpret_cast<double*>(tile.per_element);
    load_doubles(problem_.rank(), piece, tile.tensors.source, values,
                 tile.per_element + count * sizeof(double));
    std::transform(values, values + count, reinterpret_cast<SplitSum::Parts*>(lanes),
                   [&](double value) { return sum_.split(value); });
  }

 private:
  double value(const Tile& /*tile*/, const std::byte* lanes, int64_t i,
               const Index& output) const override {
    auto divisor = static_cast<double>(problem_.desc.divisor);
    if (divisor == 0) {
      divisor = 1;
      for (int axis = 0; axis < problem_.rank(); ++axis) {
        divisor *= static_cast<double>(count_along(problem_, axis, output[axis]));
      }
    }
    return sum_.join(reinterpret_cast<const SplitSum::Parts*>(lanes)[i] / divisor);
  }

  SplitSum sum_;
};

// The bytes of the lanes in which integers can be averaged as they are, or 0.
int integer_lane_bytes(const WindowProblem& problem) {
  const int size = size_of(problem.dtype);
  if (size > 2 || problem.desc.divisor != 0) return 0;
  // The bias of a signed element cancels only if the divisor counts just those that there are.
  const auto counts_others = [&](const Axis& axis) {
    return problem.desc.count_padding ? axis.has_borders() && !axis.adaptive
                                      : axis.may_have_empty_windows();
  };
  if (is_signed_integer(problem.dtype) && std::ranges::any_of(problem.axes, counts_others))
    return 0;
  const double divisor = problem.desc.count_padding ? problem.taps() : problem.max_elements();
  if (size == 1 && divisor <= 256) return 2;
  return std::ldexp(divisor, 8 * size) < 0x1p31 ? 4 : 0;
}

// Results of pieces are added up one after another, so float32 would lose too much over many.
Pipeline float_pipeline(WindowTask task) {
  const WindowProblem& problem = task.problem;
  if (problem.dtype != DType::float64 && Schedule(task).in_pieces) {
    task.reduction = float_sum_of(DType::float64);
    task.staging = std::make_unique<AsDoubles>(problem.rank());
  }
  return Pipeline(std::move(task));
}

}  // namespace

bool Replacing::skips(const Tile& tile) const {
  const std::span results(reinterpret_cast<double*>(tile.per_output),
                          volume(problem_.rank(), tile.outputs.count));
  // Other threads are writing the neighbouring tiles, so no vector may run past a row of this one.
  Region own = tile.tensors.target;
  Index lowest = tile.outputs.begin;
  for (int i = 0; i < problem_.rank(); ++i)
    lowest[i] += own.stride[i] < 0 ? tile.outputs.count[i] - 1 : 0;
  own.origin.end = own.from(problem_.rank(), lowest).origin.data;
  load_doubles(problem_.rank(), tile.outputs, own, results.data(),
               tile.per_output + results.size_bytes());
  const bool nearest = std::fegetround() == FE_TONEAREST;
  return std::ranges::all_of(results, [&](double result) { return is_sound(result, nearest); });
}

// `skips` has loaded the results so far.
void Replacing::store(const Tile& tile, std::byte* lanes) const {
  const std::span results(reinterpret_cast<double*>(tile.per_output),
                          volume(problem_.rank(), tile.outputs.count));
  const bool nearest = std::fegetround() == FE_TONEAREST;
  for_each_coordinate(problem_.rank(), tile.outputs, [&](int64_t i, const Index& coordinates) {
    if (is_sound(results[i], nearest)) return;
    const double redone = value(tile, lanes, i, coordinates);
    if (!std::isnan(redone) || !std::isnan(results[i])) results[i] = redone;
  });
  store_doubles(problem_.rank(), tile.outputs, results.data(), tile.tensors.target,
                tile.per_output + results.size_bytes());
}

Pipeline mean_pipeline(const WindowProblem& problem, NumberRange range) {
  WindowTask task{problem,
                  problem.axes,
                  {problem.stride.x, problem.stride.y},
                  {},
                  problem.desc.divisor == 1 ? Scaling::none : Scaling::outputs};
  const DType dtype = problem.dtype;
  if (range == NumberRange::extended) {
    task.reduction = sum_of_split_floats();
    task.scaling = Scaling::none;
    task.staging = std::make_unique<SplitFloats>(problem);
  } else if (is_floating(dtype)) {
    task.reduction = float_sum_of(dtype);
    return float_pipeline(std::move(task));
  } else if (const int lane_bytes = integer_lane_bytes(problem); lane_bytes > 0) {
    task.reduction = integer_mean_of(dtype, lane_bytes);
  } else if (size_of(dtype) <= 4 &&
             std::ldexp(problem.max_elements(), 8 * size_of(dtype) - AsDoubles::kMaxSumBits) <= 1) {
    task.reduction = float_sum_of(DType::float64);
    task.staging = std::make_unique<AsDoubles>(problem.rank());
  } else {
    task.reduction = sum_of_wide_integers();
    task.scaling = Scaling::none;
    task.staging = std::make_unique<IntegersIn128Bits>(problem);
  }
  return Pipeline(std::move(task));
}

Pipeline mean_grad_pipeline(const WindowProblem& problem) {
  WindowTask task{problem, transposed(problem.axes), {problem.stride.y, problem.stride.dx},
                  {},      Scaling::inputs,          TapUse::weight};
  task.along_rows = !problem.axes.back().untouched();
  task.reduction = weighted_sum_of(problem.dtype, task.along_rows);
  if (suits_direct(task)) return Pipeline(std::move(task));
  task.reduction = float_sum_of(problem.dtype);
  task.tap_use = TapUse::nothing;
  task.along_rows = false;
  if (problem.desc.divisor == 1) task.scaling = Scaling::none;
  return float_pipeline(std::move(task));
}

}  // namespace poolkit::cpu
