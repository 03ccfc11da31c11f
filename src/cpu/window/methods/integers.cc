// Exact sums and averages of integers. Floats add integers exactly while the sums stay small, so
// the float kernels do the adding, in one pass or in one for each digit of a long type.

#include <algorithm>
#include <bit>

#include "cpu/window/divide.h"
#include "cpu/window/methods/staging.h"
#include "cpu/window/simd/map.h"

namespace poolkit::cpu {
namespace {

// Below these a float sum is exact, and its rounded quotient still shows on which side of a half
// the exact one lies, in any rounding mode.
constexpr int kFloatSumBits = 21;
constexpr int kDoubleSumBits = 50;

// How many bits adding up a window's elements adds to theirs.
int growth_bits(const WindowProblem& problem) {
  return std::bit_width(static_cast<uint64_t>(problem.window_elements()));
}

// One pass, in which the kernel also divides.
class ShortSums final : public StagedMethod {
 public:
  ShortSums(const WindowProblem& problem, DType dtype, const Index& outputs,
            const Override& override)
      : StagedMethod(problem, problem.desc, dtype, outputs, override) {
    add_staging(1, 2, 2);
  }

  void compute(const Box& box, const PerTensor<TypedPointer>& tensors, const StridedView& target,
               const StridedView& /*positions*/, std::byte* memory) const override {
    const int rank = problem_.rank();
    const Box read = problem_.elements_under(box);
    const int64_t size = volume(rank, box.count);
    Scratch scratch(memory);
    const TypedPointer elements = scratch.take(volume(rank, read.count), staged_.problem.dtype);
    const TypedPointer averages = scratch.take(size, elements.dtype);
    const TypedPointer rounded = scratch.take(size, problem_.dtype);
    stage_floats(rank, read, {tensors.x, problem_.stride.x}, 1, elements, scratch.rest());
    staged_.solve(box, elements, read, dense_view(rank, averages, box), {}, scratch.rest());
    round_to_integers(averages, size, rounded);
    convert(rank, box.count, dense_view(rank, rounded, box), target);
  }
};

// One pass for each digit, whose sums are put together in 128 bits.
class LongSums final : public StagedMethod {
 public:
  LongSums(const WindowProblem& problem, const Index& outputs, const Override& override)
      : StagedMethod(problem, kSumDesc, DType::float64, outputs, override),
        digit_bits_(std::max(kDoubleSumBits - growth_bits(problem), 1)) {
    workload.cycles *= 2;
    add_staging(8, 2, 3);
  }

  void compute(const Box& box, const PerTensor<TypedPointer>& tensors, const StridedView& target,
               const StridedView& /*positions*/, std::byte* memory) const override {
    const int rank = problem_.rank();
    const Box read = problem_.elements_under(box);
    const int64_t count = volume(rank, read.count);
    const int64_t size = volume(rank, box.count);
    Scratch scratch(memory);
    const TypedPointer elements = scratch.take(count, DType::int64);
    const TypedPointer digits = scratch.take(count, DType::float64);
    const TypedPointer sums = scratch.take(size, DType::float64);
    Wide* totals = scratch.take(size, DType::bytes16).as<Wide>();
    stage_integers(rank, read, {tensors.x, problem_.stride.x}, elements);
    std::fill_n(totals, size, 0);

    // The last digit has the sign, and the others are not negative.
    const int bits = 8 * size_of(problem_.dtype);
    for (int shift = 0; shift < bits; shift += digit_bits_) {
      const bool is_signed = shift + digit_bits_ >= bits && is_signed_integer(problem_.dtype);
      const uint64_t mask = (uint64_t{1} << digit_bits_) - 1;
      for (int64_t i = 0; i < count; ++i) {
        const int64_t element = elements.as<int64_t>()[i];
        digits.as<double>()[i] = static_cast<double>(
            is_signed ? element >> shift
                      : static_cast<int64_t>(static_cast<uint64_t>(element) >> shift & mask));
      }
      staged_.solve(box, digits, read, dense_view(rank, sums, box), {}, scratch.rest());
      for (int64_t i = 0; i < size; ++i) {
        totals[i] += static_cast<int64_t>(sums.as<double>()[i]) * (Wide{1} << shift);
      }
    }

    const TypedPointer results{sums.data, DType::int64, sums.end};
    const Tiling outputs(rank, box, fill_tile(rank, box.count, 1));
    const bool has_divisor = problem_.desc.divisor != 0;
    for (int64_t i = 0; i < size; ++i) {
      results.as<int64_t>()[i] =
          integer_average(totals[i], problem_, has_divisor ? Index{} : outputs[i].begin);
    }
    convert(rank, box.count, dense_view(rank, results, box), target);
  }

 private:
  int digit_bits_;
};

}  // namespace

std::unique_ptr<WindowMethod> integer_average_method(const WindowProblem& problem,
                                                     const Override& override) {
  const int sum_bits = 8 * size_of(problem.dtype) + growth_bits(problem);
  const DType dtype = sum_bits <= kFloatSumBits ? DType::float32 : DType::float64;
  const Index tile = staging_tile(problem, size_of(dtype), max_elements_under);
  if (sum_bits > kDoubleSumBits) return std::make_unique<LongSums>(problem, tile, override);
  return std::make_unique<ShortSums>(problem, dtype, tile, override);
}

}  // namespace poolkit::cpu
