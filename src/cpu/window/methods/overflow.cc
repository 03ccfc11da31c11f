#include "cpu/window/methods/overflow.h"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <limits>
#include <span>

#include "cpu/window/kernels/accumulators.h"
#include "cpu/window/methods/staging.h"

namespace poolkit::cpu {
namespace {

// The kernels in float64, which holds any sum of narrower floats. Float64 data is split
// into two parts, which take a pass each.
class WideAverages final : public StagedMethod {
 public:
  WideAverages(const WindowProblem& problem, const Override& override)
      : StagedMethod(problem, problem.desc, DType::float64,
                     staging_tile(problem, sizeof(double), max_elements_under), override) {
    add_staging(2, 2, 2);
  }

  void compute(const Box& box, const PerTensor<TypedPointer>& tensors, const StridedView& target,
               const StridedView& /*positions*/, std::byte* memory) const override {
    const int rank = problem_.rank();
    const Box read = problem_.elements_under(box);
    const int64_t count = volume(rank, read.count);
    const int64_t size = volume(rank, box.count);
    Scratch scratch(memory);
    const TypedPointer elements = scratch.take(count, DType::float64);
    const TypedPointer means = scratch.take(size, DType::float64);
    const auto average = [&](const TypedPointer& source, const TypedPointer& result) {
      staged_.solve(box, source, read, dense_view(rank, result, box), {}, scratch.rest());
    };
    stage_floats(rank, read, {tensors.x, problem_.stride.x}, 1, elements, scratch.rest());
    if (problem_.dtype != DType::float64) {
      average(elements, means);
      return store_sums(rank, box.count, means, target);
    }

    const SplitSum sum = split_sum_of(problem_);
    const TypedPointer units = scratch.take(count, DType::float64);
    const TypedPointer mean_units = scratch.take(size, DType::float64);
    for (int64_t i = 0; i < count; ++i) {
      const SplitSum::Parts parts = sum.split(elements.as<double>()[i]);
      units.as<double>()[i] = parts.units;
      elements.as<double>()[i] = parts.remainder;
    }
    average(units, mean_units);
    average(elements, means);
    for (int64_t i = 0; i < size; ++i) {
      means.as<double>()[i] = sum.join({mean_units.as<double>()[i], means.as<double>()[i]});
    }
    store_sums(rank, box.count, means, target);
  }
};

// Floats are told apart by their bits, so that bfloat16 needs no conversion.
template <class Bits>
Status redo_tiles(const WindowProblem& problem, const WindowMethod& method,
                  const PerTensor<TypedPointer>& tensors, Executor& executor, Bits infinity) {
  const int rank = problem.rank();
  const auto magnitude = [](Bits bits) { return bits & std::numeric_limits<Bits>::max() >> 1; };
  // In the other rounding modes a sum may stop at the largest float, and leave no trace.
  const bool rounds_to_nearest = std::fegetround() == FE_TONEAREST;
  const auto is_sound = [&](Bits bits) { return rounds_to_nearest && magnitude(bits) < infinity; };

  Workload workload = method.workload;
  workload.scratch_bytes += staging_bytes(2, volume(rank, method.tile));
  const Tiling tiling(rank, {{}, problem.output}, method.tile);
  return for_each_tile(tiling, workload, executor, [&](const Box& box, std::byte* memory) {
    const int64_t size = volume(rank, box.count);
    Scratch scratch(memory);
    const StridedView y = StridedView{tensors.y, problem.stride.y}.from(rank, box.begin);
    const StridedView first = dense_view(rank, scratch.take(size, problem.dtype), box);
    const StridedView second = dense_view(rank, scratch.take(size, problem.dtype), box);
    const std::span results(first.origin.as<Bits>(), size);
    convert(rank, box.count, y, first);
    if (std::ranges::all_of(results, is_sound)) return;
    method.compute(box, tensors, second, {}, scratch.rest());
    for (int64_t i = 0; i < size; ++i) {
      const Bits redone = second.origin.as<Bits>()[i];
      const bool both_are_nan = magnitude(results[i]) > infinity && magnitude(redone) > infinity;
      if (!is_sound(results[i]) && !both_are_nan) results[i] = redone;
    }
    convert(rank, box.count, first, y);
  });
}

}  // namespace

std::unique_ptr<WindowMethod> wide_average_method(const WindowProblem& problem,
                                                  const Override& override) {
  return std::make_unique<WideAverages>(problem, override);
}

Status redo_overflowed(const WindowProblem& problem, const WindowMethod& method,
                       const PerTensor<TypedPointer>& tensors, Executor& executor) {
  const auto redo = [&](auto infinity) {
    return redo_tiles(problem, method, tensors, executor, infinity);
  };
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  switch (problem.dtype) {
    case DType::float64: return redo(std::bit_cast<uint64_t>(double{kInfinity}));
    case DType::float32: return redo(std::bit_cast<uint32_t>(kInfinity));
    default: return redo(infinity_bits(problem.dtype));
  }
}

}  // namespace poolkit::cpu
