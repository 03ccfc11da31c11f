#include "cpu/window/pipeline/divisors.h"

#include <bit>
#include <cmath>
#include <tuple>

#include "core/types.h"

namespace poolkit::cpu {
namespace {

// Fills the table of one axis and those inside it. Neighbours mostly have the same count, so
// entries are made in runs and copied.
template <class Lane, class Encode>
void fill_table(const WindowProblem& problem, const Box& box, const Index& stride, int index,
                int last_varying, double divisor, const Encode& encode, Lane* table) {
  const Axis& axis = problem.axes[index];
  const Range all = range_of(box, index);
  const int64_t size = stride[index];
  for (int64_t at = all.begin, run = 0; at < all.end(); at += run) {
    Lane* first = table + (at - all.begin) * size;
    const bool is_interior = axis.interior.contains({at, 1});
    if (index == last_varying && !is_interior) {
      // A border, in loops that compilers vectorize.
      constexpr int64_t kBlock = 64;
      std::array<double, kBlock> counts;  // NOLINT(*-member-init)
      std::array<Lane, kBlock> lanes;     // NOLINT(*-member-init)
      run = std::min(
          kBlock,
          (at < axis.interior.begin ? std::min(axis.interior.begin, all.end()) : all.end()) - at);
      for (int64_t i = 0; i < run; ++i)
        counts[i] = static_cast<double>(count_along(problem, index, at + i));
      for (int64_t i = 0; i < run; ++i)
        (size == 1 ? first : lanes.data())[i] = encode(divisor * counts[i]);
      for (int64_t i = 0; i < run && size > 1; ++i) std::fill_n(first + i * size, size, lanes[i]);
      continue;
    }
    run = is_interior ? std::min(axis.interior.end(), all.end()) - at : 1;
    const double product = divisor * static_cast<double>(count_along(problem, index, at));
    if (index == last_varying) {
      std::fill_n(first, run * size, encode(product));
      continue;
    }
    fill_table(problem, box, stride, index + 1, last_varying, product, encode, first);
    for (int64_t copy = 1; copy < run; ++copy) std::copy_n(first, size, first + copy * size);
  }
}

}  // namespace

void set_divisor(Step& step, double divisor) {
  constexpr uint64_t kFraction = (uint64_t{1} << 52) - 1;
  step.divisor = divisor;
  if (divisor == 1) return;
  const bool is_power_of_two = (std::bit_cast<uint64_t>(divisor) & kFraction) == 0;
  step.division = is_power_of_two ? Division::by_power_of_two : Division::by_constant;
}

Divisors::Divisors(const WindowTask& task, int width, std::byte* scratch)
    : problem_(task.problem),
      row_axis_(innermost_window(task.axes)),
      width_(width),
      lane_bytes_(task.reduction.kernels->lane_bytes),
      has_integer_lanes_(is_integer(problem_.dtype) && !task.staging),
      scratch_(scratch),
      free_(scratch) {}

// Whole windows at both ends of a range mean whole windows between them.
bool Divisors::varies(int index, Range outputs) const {
  const Axis& axis = problem_.axes[index];
  const auto is_whole = [&](int64_t output) { return axis.counted_taps(output) == axis.window; };
  return outputs.count > 1 && !axis.interior.contains(outputs) &&
         (axis.adaptive || !is_whole(outputs.begin) || !is_whole(outputs.end() - 1));
}

bool Divisors::set(Step& step, const Box& outputs, std::byte*& table, Index& stride) {
  const WindowProblem& problem = problem_;
  if (problem.desc.divisor != 0) {
    set_divisor(step, static_cast<double>(problem.desc.divisor));
    return false;
  }
  int first_varying = -1;
  int last_varying = -1;
  for (int i = 0; i < problem.rank(); ++i) {
    if (!varies(i, range_of(outputs, i))) continue;
    if (first_varying < 0) first_varying = i;
    last_varying = i;
  }
  double constant = 1;
  for (int i = 0; i < problem.rank(); ++i) {
    if (i < first_varying || i > last_varying) {
      constant *= static_cast<double>(count_along(problem, i, outputs.begin[i]));
    }
  }
  if (first_varying < 0) {
    set_divisor(step, constant);
    return false;
  }

  stride = dense_strides(problem.rank(), outputs.count);
  std::fill_n(stride.begin(), first_varying, 0);
  step.division = Division::by_table;
  step.reciprocals_offset = stride[first_varying] * outputs.count[first_varying];
  const Made wanted{first_varying == last_varying ? first_varying : -1,
                    outputs.begin[first_varying], step.reciprocals_offset, constant, free_};
  for (const Made& made : std::span(recent_).first(std::min(made_, recent_.size()))) {
    table = made.table;
    if (made.axis >= 0 && std::tie(made.axis, made.begin, made.count, made.constant) ==
                              std::tie(wanted.axis, wanted.begin, wanted.count, wanted.constant)) {
      return true;
    }
  }
  recent_[made_++ % recent_.size()] = wanted;
  table = free_;
  free_ += wanted.count * lane_bytes_ * (has_integer_lanes_ ? 2 : 1);
  const auto fill = [&](int64_t offset, const auto& encode) {
    fill_table(problem, outputs, stride, first_varying, last_varying, constant, encode,
               reinterpret_cast<decltype(encode(1.0))*>(table) + offset);
  };
  if (lane_bytes_ == 8) {
    fill(0, [](double divisor) { return divisor; });
  } else if (!has_integer_lanes_) {
    fill(0, [](double divisor) { return static_cast<float>(divisor); });
  } else if (lane_bytes_ == 4) {
    fill(0, [](double divisor) { return static_cast<int32_t>(divisor); });
    fill(step.reciprocals_offset, [](double divisor) { return 1 / static_cast<float>(divisor); });
  } else {
    fill(0, [](double divisor) { return static_cast<uint16_t>(divisor); });
    fill(step.reciprocals_offset,
         [](double divisor) { return fixed_point_reciprocal(static_cast<uint32_t>(divisor)); });
  }
  return true;
}

}  // namespace poolkit::cpu
