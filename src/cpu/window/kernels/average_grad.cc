#include "cpu/window/kernels/average_grad.h"

#include <algorithm>

#include "cpu/base/scratch.h"
#include "cpu/window/cost.h"
#include "cpu/window/kernels/accumulators.h"
#include "cpu/window/kernels/blocks.h"

namespace poolkit::cpu {
namespace {

constexpr int64_t kGradTileElements = 4096;

// Adds the shares of the outputs in `box`, whose gradients are dense in `dy`.
template <class T>
void add_shares(const WindowDesc& desc, const Axes& axes, const Box& box, const T* dy, double* sums,
                const Index& sum_stride) {
  const int rank = axes.size();
  const Index dy_stride = dense_strides(rank, box.count);
  for_each_block(axes, box, [&](const Block& block) {
    if (block.elements() == 0) return;
    const T* from = dy + dot(rank, block.corner_in(box), dy_stride);
    double* to = sums + dot(rank, block.first_element(), sum_stride);
    const double share = 1 / block.divisor(desc);
    const Nest windows =
        copy_nest(rank, block.count(), dy_stride, block.window_strides(sum_stride));
    const Index tap_stride = block.tap_strides(sum_stride);
    Nest taps;
    for (int axis = 0; axis < rank; ++axis) taps.add(block[axis].taps.count, {0, tap_stride[axis]});
    for_each_point(taps, [&](const Offsets& tap) {
      for_each_point(windows, [&](const Offsets& at) {
        to[tap.target + at.target] += from[at.source] * share;
      });
    });
  });
}

}  // namespace

Schedule schedule_general_average_grad(const WindowProblem& problem) {
  const int rank = problem.rank();
  Index tile = fill_tile(rank, problem.input, kGradTileElements);
  // Every tile looks at all the windows that reach over it. If a dilated window could straddle
  // many tiles without touching them, that would take longer than the in-bounds elements.
  for (int i = 0; i < rank; ++i) {
    const Axis& axis = problem.axes[i];
    if (axis.dilation > 1) tile[i] = std::max(tile[i], std::min(axis.input, axis.dilation));
  }
  const double elements = tap_count(problem);
  const double cycles = real_volume(rank, problem.output) * (2 * elements + 1) +
                        2 * real_volume(rank, problem.input) + 30 * elements + kCallCycles;
  return {tile,
          {cycles, scratch_bytes(volume(rank, tile), DType::float64) +
                       scratch_bytes(kGradTileElements, DType::float64)}};
}

void general_average_grad(const Tile& tile) {
  const WindowProblem& problem = tile.problem;
  const int rank = problem.rank();
  const int64_t size = volume(rank, tile.box.count);
  const Index sum_stride = dense_strides(rank, tile.box.count);
  Scratch scratch(tile.scratch);
  const TypedPointer sums = scratch.take(size, DType::float64);
  const TypedPointer dy = scratch.take(kGradTileElements, problem.work());
  std::fill_n(sums.as<double>(), size, 0.0);

  Axes axes;
  for (int i = 0; i < rank; ++i) {
    axes.push_back(problem.axes[i].restricted({tile.box.begin[i], tile.box.count[i]}));
  }
  const Box outputs = problem.outputs_over(tile.box);
  if (volume(rank, outputs.count) > 0) {
    const Tiling parts(rank, outputs, fill_tile(rank, outputs.count, kGradTileElements));
    for (int64_t number = 0; number < parts.size(); ++number) {
      const Box part = parts[number];
      convert(rank, part.count, tile.source_from(part.begin),
              {dy, dense_strides(rank, part.count)});
      if (dy.dtype == DType::float64) {
        add_shares(problem.desc, axes, part, dy.as<double>(), sums.as<double>(), sum_stride);
      } else {
        add_shares(problem.desc, axes, part, dy.as<float>(), sums.as<double>(), sum_stride);
      }
    }
  }
  store_sums(rank, tile.box.count, sums, tile.target);
}

}  // namespace poolkit::cpu
