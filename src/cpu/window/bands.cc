#include "cpu/window/bands.h"

#include <algorithm>

#include "cpu/base/tiling.h"
#include "cpu/window/cost.h"

namespace poolkit::cpu {
namespace {

// Small planes share a band, which is zeroed at once and so should stay in the cache.
constexpr double kBandElements = 1 << 13;
// Windows on a band's edge are visited twice, so a band is many times as thick as they overlap,
// though less so where that would leave too few bands for the threads, or outgrow the cache.
constexpr int64_t kBestThickness = 24;
constexpr int64_t kLeastThickness = 4;
constexpr double kEnoughBands = 8;
constexpr double kCachedElements = 1 << 16;
// Beyond this, sums in scratch are also cut along the channels or samples inside the plane.
constexpr double kScratchElements = 1 << 19;
constexpr double kShortestRun = 32;

}  // namespace

Bands::Bands(const WindowProblem& problem, bool whole_planes) {
  const int rank = problem.rank();
  const bool by_indices = problem.desc.kind == WindowKind::indices_grad;
  const Index& counted = problem.position_stride;
  while (cut < rank - 1 && (by_indices ? counted[cut] == 0 : problem.axes[cut].untouched())) ++cut;
  last_counted = cut;
  while (last_counted < rank - 1 && counted[last_counted + 1] != 0) ++last_counted;
  whole = whole_planes && counted[cut] != 0;

  const double meetings =
      product_over(problem.axes, [](const Axis& axis) { return axis.max_windows(); });
  term_type = is_integer(problem.dtype) ? DType::int64 : problem.work();
  sum_type =
      term_type == DType::float32 && (whole || meetings > kMaxTaps) ? DType::float64 : term_type;
  const Index dense = dense_strides(rank, problem.input);
  in_place = sum_type == problem.dtype;
  for (int i = 0; i < rank; ++i) {
    in_place = in_place && (problem.input[i] == 1 || dense[i] == problem.stride.dx[i]);
  }

  const Axis& axis = problem.axes[cut];
  tile = fill_tile(cut + 1, problem.input, kBandElements / real(dense[cut]));
  std::copy(problem.input.begin() + cut + 1, problem.input.end(), tile.begin() + cut + 1);
  const Wide overlap =
      axis.output > 1 ? std::max<int64_t>(axis.span() - axis.stride, 0) : axis.input;
  const auto wanted = static_cast<Wide>(std::min(real_volume(cut + 1, problem.input) / kEnoughBands,
                                                 kCachedElements / real(dense[cut])));
  const Wide thickness =
      std::max<Wide>(whole ? axis.input : tile[cut],
                     std::clamp(wanted, kLeastThickness * overlap, kBestThickness * overlap));
  tile[cut] = static_cast<int64_t>(
      std::min<Wide>(ceil_divide<Wide>(thickness, axis.stride) * axis.stride, axis.input));

  if (in_place) return;
  Index inside = problem.input;
  std::fill_n(inside.begin(), last_counted + 1, 1);
  inside = fill_tile(
      rank, inside, std::max(kScratchElements / real_volume(last_counted + 1, tile), kShortestRun));
  std::copy(inside.begin() + last_counted + 1, inside.end(), tile.begin() + last_counted + 1);
}

Box Bands::outputs_over(const WindowProblem& problem, const Box& band) const {
  Box outputs{{}, problem.output};
  for (int i = 0; i < problem.rank(); ++i) {
    if (i >= (whole ? cut : cut + 1) && i <= last_counted) continue;
    const Range over = problem.axes[i].real_outputs_over({band.begin[i], band.count[i]});
    outputs.begin[i] = over.begin;
    outputs.count[i] = over.count;
  }
  return outputs;
}

int64_t Bands::rows_reached(const WindowProblem& problem, const Box& band, const Box& part) const {
  if (whole || volume(cut, band.count) > 1) return band.count[cut];
  const Axis& axis = problem.axes[cut];
  const int64_t last_element = axis.element(part.begin[cut] + part.count[cut] - 1, axis.window - 1);
  return std::min(last_element + 1 - band.begin[cut], band.count[cut]);
}

}  // namespace poolkit::cpu
