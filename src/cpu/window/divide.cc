#include "cpu/window/divide.h"

#include <algorithm>

#include "core/mean_arithmetic.h"
#include "cpu/window/cost.h"
#include "cpu/window/kernels/blocks.h"

namespace poolkit::cpu {
namespace {

// A run of channels shorter than this is joined to its neighbours by repeating their divisors.
constexpr int64_t kShortRun = 24;

int64_t counted_at(const Axis& axis, int64_t output) {
  return std::max<int64_t>(axis.taps_on(output, axis.counted).count, 1);
}

// Whole windows at both ends of a range mean whole windows between them.
bool is_uniform(const Axis& axis, Range outputs) {
  return outputs.count == 1 ||
         (!axis.adaptive && axis.taps_on(outputs.begin, axis.counted).count == axis.window &&
          axis.taps_on(outputs.end() - 1, axis.counted).count == axis.window);
}

template <class T>
void fill_table(const Axis& axis, Range outputs, int64_t repeats, T* table) {
  std::fill_n(table, outputs.count * repeats, static_cast<T>(axis.window));
  for (int64_t output = outputs.begin; output < outputs.end(); ++output) {
    if (output >= axis.interior.begin && output < axis.interior.end()) {
      output = axis.interior.end() - 1;
    } else {
      std::fill_n(table + (output - outputs.begin) * repeats, repeats,
                  static_cast<T>(counted_at(axis, output)));
    }
  }
}

}  // namespace

std::optional<double> uniform_divisor(const WindowProblem& problem, const Box& box) {
  if (problem.desc.divisor != 0) return real(problem.desc.divisor);
  double divisor = 1;
  for (int i = 0; i < problem.rank(); ++i) {
    if (!is_uniform(problem.axes[i], {box.begin[i], box.count[i]})) return std::nullopt;
    divisor *= real(counted_at(problem.axes[i], box.begin[i]));
  }
  return divisor;
}

void divide_by_counts(const WindowProblem& problem, const Box& box, const StridedView& source,
                      const StridedView& target, const TypedPointer& table) {
  const int rank = problem.rank();
  if (const auto divisor = uniform_divisor(problem, box)) {
    return convert({source.origin, target.origin,
                    copy_nest(rank, box.count, source.stride, target.stride), *divisor});
  }

  // The innermost axis whose count varies gets a table. Outer ones are cut into blocks.
  Axes cut = problem.axes;
  double factor = 1;
  int varying = -1;
  for (int i = rank - 1; i >= 0; --i) {
    const bool uniform = is_uniform(cut[i], {box.begin[i], box.count[i]});
    if (uniform) factor *= real(counted_at(cut[i], box.begin[i]));
    if (uniform || varying < 0) cut[i] = Axis(cut[i].output);
    if (!uniform && varying < 0) varying = i;
  }
  Index table_stride = dense_strides(rank, box.count);
  std::fill_n(table_stride.begin(), varying, 0);
  if (table_stride[varying] >= kShortRun) {
    table_stride = {};
    table_stride[varying] = 1;
  }
  const Range outputs{box.begin[varying], box.count[varying]};
  if (table.dtype == DType::float64) {
    fill_table(problem.axes[varying], outputs, table_stride[varying], table.as<double>());
  } else {
    fill_table(problem.axes[varying], outputs, table_stride[varying], table.as<float>());
  }

  for_each_block(cut, box, [&](const Block& block) {
    const Index corner = block.corner_in(box);
    Nest nest;
    for (int i = 0; i < rank; ++i) {
      nest.add(block[i].outputs.count, {source.stride[i], target.stride[i], table_stride[i]});
    }
    convert({source.from(rank, corner).origin, target.from(rank, corner).origin, nest,
             factor * block.divisor(problem.desc), table.data});
  });
}

int64_t integer_average(Wide sum, const WindowProblem& problem, const Index& output) {
  // Beyond twice any sum, all divisors give 0.
  constexpr Wide kVast = Wide{1} << 126;
  Wide divisor = problem.desc.divisor;
  if (divisor == 1 || sum == 0) return static_cast<int64_t>(sum);
  if (divisor == 0) {
    divisor = 1;
    for (int i = 0; i < problem.rank(); ++i) {
      const Axis& axis = problem.axes[i];
      const int64_t counted = axis.taps_on(output[i], axis.counted).count;
      if (divisor > INT64_MAX && divisor > kVast / counted) return 0;
      divisor *= counted;
    }
  }
  return static_cast<int64_t>(divide_to_nearest_even(sum, divisor));
}

}  // namespace poolkit::cpu
