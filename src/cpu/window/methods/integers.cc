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

// How many bits adding up a window's cells adds to theirs.
int growth_bits(const WindowProblem& problem) {
  return std::bit_width(static_cast<uint64_t>(problem.window_cells()));
}

// One pass, in which the kernel also divides.
class ShortSums final : public StagedMethod {
 public:
  ShortSums(const WindowProblem& problem, DType dtype, const Index& outputs,
            const Override& override)
      : StagedMethod(problem, problem.job, dtype, outputs, override) {
    add_staging(1, 2, 2);
  }

  void compute(const Box& box, const PerTensor<Place>& tensors, const Grid& target,
               const Grid& /*positions*/, std::byte* memory) const override {
    const int rank = problem_.rank();
    const Box read = problem_.cells_under(box);
    const int64_t size = volume(rank, box.count);
    Scratch scratch(memory);
    const Place cells = scratch.take(volume(rank, read.count), staged_.problem.dtype);
    const Place averages = scratch.take(size, cells.dtype);
    const Place rounded = scratch.take(size, problem_.dtype);
    stage_floats(rank, read, {tensors.x, problem_.step.x}, 1, cells, scratch.rest());
    staged_.solve(box, cells, read, dense_grid(rank, averages, box), {}, scratch.rest());
    round_to_integers(averages, size, rounded);
    convert(rank, box.count, dense_grid(rank, rounded, box), target);
  }
};

// One pass for each digit, whose sums are put together in 128 bits.
class LongSums final : public StagedMethod {
 public:
  LongSums(const WindowProblem& problem, const Index& outputs, const Override& override)
      : StagedMethod(problem, kSumJob, DType::float64, outputs, override),
        digit_bits_(std::max(kDoubleSumBits - growth_bits(problem), 1)) {
    workload.cycles *= 2;
    add_staging(8, 2, 3);
  }

  void compute(const Box& box, const PerTensor<Place>& tensors, const Grid& target,
               const Grid& /*positions*/, std::byte* memory) const override {
    const int rank = problem_.rank();
    const Box read = problem_.cells_under(box);
    const int64_t count = volume(rank, read.count);
    const int64_t size = volume(rank, box.count);
    Scratch scratch(memory);
    const Place cells = scratch.take(count, DType::int64);
    const Place digits = scratch.take(count, DType::float64);
    const Place sums = scratch.take(size, DType::float64);
    Wide* totals = scratch.take(size, DType::bytes16).as<Wide>();
    stage_integers(rank, read, {tensors.x, problem_.step.x}, cells);
    std::fill_n(totals, size, 0);

    // The last digit has the sign, and the others are not negative.
    const int bits = 8 * size_of(problem_.dtype);
    for (int shift = 0; shift < bits; shift += digit_bits_) {
      const bool is_signed = shift + digit_bits_ >= bits && is_signed_integer(problem_.dtype);
      const uint64_t mask = (uint64_t{1} << digit_bits_) - 1;
      for (int64_t i = 0; i < count; ++i) {
        const int64_t cell = cells.as<int64_t>()[i];
        digits.as<double>()[i] = static_cast<double>(
            is_signed ? cell >> shift
                      : static_cast<int64_t>(static_cast<uint64_t>(cell) >> shift & mask));
      }
      staged_.solve(box, digits, read, dense_grid(rank, sums, box), {}, scratch.rest());
      for (int64_t i = 0; i < size; ++i) {
        totals[i] += static_cast<int64_t>(sums.as<double>()[i]) * (Wide{1} << shift);
      }
    }

    const Place results{sums.data, DType::int64, sums.end};
    const Tiling outputs(rank, box, fill_tile(rank, box.count, 1));
    const bool has_divisor = problem_.job.divisor != 0;
    for (int64_t i = 0; i < size; ++i) {
      results.as<int64_t>()[i] =
          integer_average(totals[i], problem_, has_divisor ? Index{} : outputs[i].begin);
    }
    convert(rank, box.count, dense_grid(rank, results, box), target);
  }

 private:
  int digit_bits_;
};

}  // namespace

std::unique_ptr<WindowMethod> integer_average_method(const WindowProblem& problem,
                                                     const Override& override) {
  const int sum_bits = 8 * size_of(problem.dtype) + growth_bits(problem);
  const DType dtype = sum_bits <= kFloatSumBits ? DType::float32 : DType::float64;
  const Index tile = staging_tile(problem, size_of(dtype), most_cells_under);
  if (sum_bits > kDoubleSumBits) return std::make_unique<LongSums>(problem, tile, override);
  return std::make_unique<ShortSums>(problem, dtype, tile, override);
}

}  // namespace poolkit::cpu
