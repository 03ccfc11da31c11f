// Recomputes bins whose weighted sums overflowed. Weights are rounded, so they can add up to a
// little more than 1, which takes a region of the largest or the lowest float out of range.

#include <cmath>

#include "core/mean_arithmetic.h"
#include "cpu/sample/context.h"

namespace poolkit::cpu {
namespace {

template <class T>
void redo_box(const SampleContext& context, const SampleBox& box, int64_t channel,
              StopPoller& poller) {
  const SampleGeometry& geometry = context.geometry;
  const Pixels x = context.problem.pixels(context.problem.x, box.image, {channel, channel + 1});
  const Pixels y = context.problem.pixels(context.problem.y, box.number, {channel, channel + 1});
  const AxisSamples down = geometry.samples(geometry.rows(), box.coordinates);
  const AxisSamples across = geometry.samples(geometry.columns(), box.coordinates);
  for (int64_t row = 0; row < geometry.rows().bins; ++row) {
    for (int64_t column = 0; column < geometry.columns().bins; ++column) {
      if (poller.stops_after(1)) return;
      T& result = y.pointer.as<T>()[y.at(row, column)];
      if (std::isfinite(result)) continue;
      double half = 0;
      down.for_each_tap_of<SampleRule::average>(row, [&](int64_t pixel_row, double row_weight) {
        if (poller.stops_after(box.bounds.columns.size())) return;
        double line = 0;
        across.for_each_tap_of<SampleRule::average>(column, [&](int64_t pixel, double weight) {
          line += weight / 2 * x.pointer.as<T>()[x.at(pixel_row, pixel)];
        });
        half += row_weight * line;
      });
      if (!std::isnan(half)) result = doubled_mean(static_cast<T>(half));
    }
  }
}

}  // namespace

Status redo_overflowed_bins(const SampleContext& context) {
  const SampleGeometry& geometry = context.geometry;
  const auto redo = geometry.dtype() == DType::float64 ? redo_box<double> : redo_box<float>;
  const Tiling tiling(1, {{}, {std::ssize(context.boxes)}}, {1});
  return context.run(tiling, {context.cycles()},
                     [&](const Box& at, SampleContext::Workspace& workspace) {
                       const SampleBox& box = context.boxes[at.begin[0]];
                       if (box.bounds.empty()) return;
                       for (int64_t channel = 0; channel < geometry.channels(); ++channel)
                         redo(context, box, channel, workspace.poller);
                     });
}

}  // namespace poolkit::cpu
