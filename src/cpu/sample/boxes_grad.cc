// The gradient of a crop with respect to its box. A tile is a group of boxes.

#include <algorithm>
#include <array>
#include <vector>

#include "cpu/sample/context.h"

namespace poolkit::cpu {
namespace {

using Workspace = SampleContext::Workspace;

void store_box_gradient(const SampleContext& context, int64_t box, const SampleAxis& axis,
                        const std::array<double, 2>& sums) {
  const SampleTensor& gradient = context.problem.gradient;
  // How far a sample moves with one end of the box, for each bin of distance from the other end.
  const double rate = static_cast<double>(std::max<int64_t>(axis.pixels - 1, 0)) /
                      static_cast<double>(axis.bins == 1 ? 2 : axis.bins - 1);
  for (int end = 0; end < 2; ++end) {
    const int64_t at =
        box * gradient.strides[0] + (axis.coordinate + 2 * end) * gradient.strides[1];
    if (context.work == DType::float64) {
      gradient.pointer.as<double>()[at] = rate * sums[end];
    } else {
      gradient.pointer.as<float>()[at] = static_cast<float>(rate * sums[end]);
    }
  }
}

}  // namespace

Status sample_boxes_grad(SampleContext& context) {
  const SampleGeometry& geometry = context.geometry;
  const Rectangle all{{0, geometry.rows().bins}, {0, geometry.columns().bins}};
  // Nearest neighbours do not change with small moves of a box.
  const int64_t channels =
      geometry.sampling().rule == SampleRule::nearest ? 0 : geometry.channels();
  context.expect_visits(static_cast<double>(ceil_divide(channels, context.block)));
  std::vector<BoxGradSums> sums(context.boxes.size());

  const Tiling tiling(1, {{}, {std::ssize(context.groups)}}, {1});
  const Workload workload{.cycles = 3 * context.cycles(),
                          .allocated_bytes = context.tap_bytes(all.rows.end, all.columns.end)};
  return context.run(tiling, workload, [&](const Box& at, Workspace& workspace) {
    const BoxGroup& group = context.groups[at.begin[0]];
    for (Span block; block.end < channels && !group.bounds.empty(); block.begin = block.end) {
      block.end = block.begin + std::min(context.block, channels - block.begin);
      const Pixels image = context.image_of(group, block, workspace);
      for (int64_t index = group.boxes.begin; index < group.boxes.end; ++index) {
        const SampleBox& box = context.boxes[index];
        if (box.bounds.empty()) continue;
        if (workspace.poller.stops_after(kStepsPerBox)) return;
        context.for_each_gradient(box, context.bins.part(index, all, workspace.spare), image, block,
                                  workspace, [&](const SampleCall& call) {
                                    add_box_grad(call, all.rows.end, all.columns.end, sums[index]);
                                  });
      }
    }
    for (int64_t index = group.boxes.begin; index < group.boxes.end; ++index) {
      const int64_t number = context.boxes[index].number;
      store_box_gradient(context, number, geometry.rows(), sums[index].down);
      store_box_gradient(context, number, geometry.columns(), sums[index].across);
    }
  });
}

}  // namespace poolkit::cpu
