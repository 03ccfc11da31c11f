// The box ops' gradient with respect to the image. Each sum belongs to one tile, and takes its
// terms in the boxes' order.

#include <algorithm>
#include <cstring>

#include "cpu/sample/context.h"

namespace poolkit::cpu {
namespace {

using Workspace = SampleContext::Workspace;

// Any number of boxes may overlap, so sums are float64. Smaller tiles would suit the cache better
// but read dy in shorter pieces, which measures worse.
constexpr int64_t kTileSums = 128 << 10;
// Each tile that a bin touches repeats the search for its argmax, so these tiles are large.
constexpr int64_t kArgmaxTileSums = 1 << 20;
constexpr int64_t kArgmaxBlock = 16;
// Fewer rows than this would have each tile cut through most of its bins.
constexpr int64_t kMinRows = 8;

// The axes are images, channels, rows and columns.
Index tile_of_image(const SampleContext& context) {
  const SampleGeometry& geometry = context.geometry;
  const bool searches = context.problem.reads_image();
  const int64_t block = searches ? std::min(context.block, kArgmaxBlock) : context.block;
  // Each tile that a bin touches may list all its taps, and in a search reads all its pixels. For
  // time to stay linear, tiles grow with the bins.
  const int64_t pixels =
      std::max(searches ? kArgmaxTileSums : kTileSums, context.row_taps + context.column_taps) /
      pitch_of(block);
  const int64_t min_rows = std::max(kMinRows, searches ? (context.row_taps + 1) / 2 : 1);
  const int64_t min_columns = searches ? (context.column_taps + 1) / 2 : 1;
  const int64_t rows = geometry.rows().pixels;
  const int64_t columns = even_part(geometry.columns().pixels,
                                    std::max(pixels / std::min(rows, min_rows), min_columns));
  return {1, block, context.limited(even_part(rows, std::max(pixels / columns, min_rows))),
          context.limited(columns)};
}

// How many tiles an average box meets.
double visits_of(const SampleContext& context, const Index& tile) {
  double visits = 0;
  for (const SampleBox& box : context.boxes) {
    const auto along = [](const Span& bounds, int64_t extent) {
      return 1 + static_cast<double>(bounds.size()) / static_cast<double>(extent);
    };
    visits += along(box.bounds.rows, tile[2]) * along(box.bounds.columns, tile[3]);
  }
  return visits * static_cast<double>(ceil_divide(context.geometry.channels(), tile[1])) /
         std::max(static_cast<double>(context.boxes.size()), 1.0);
}

}  // namespace

Status sample_image_grad(SampleContext& context) {
  const SampleGeometry& geometry = context.geometry;
  const Index extent{geometry.images(), geometry.channels(), geometry.rows().pixels,
                     geometry.columns().pixels};
  const Index tile = tile_of_image(context);
  context.expect_visits(visits_of(context, tile));
  // The max rules add to one channel at a time, so their sums, which can be many, need no padding.
  const auto pitch_for = [&](int64_t channels) {
    return context.problem.reads_image() ? channels : pitch_of(channels);
  };
  const int64_t max_sums = pitch_for(tile[1]) * tile[2] * tile[3];
  const Workload workload{.cycles = 3 * context.cycles() + static_cast<double>(volume(4, extent)),
                          .scratch_bytes = scratch_bytes(max_sums, DType::float64),
                          .allocated_bytes = context.tap_bytes(tile[2] / context.row_taps + 2,
                                                               tile[3] / context.column_taps + 2)};

  return context.run(
      Tiling(4, {{}, extent}, tile), workload, [&](const Box& at, Workspace& workspace) {
        const int64_t image = at.begin[0];
        const Span channels = span_of(at, 1);
        const Rectangle part{span_of(at, 2), span_of(at, 3)};
        const int64_t pitch = pitch_for(channels.size());
        const Pixels sums =
            scratch_pixels(workspace.own.take(max_sums, DType::float64), part, pitch);
        std::memset(sums.pointer.data, 0, part.area() * pitch * sizeof(double));

        for (const BoxGroup& group :
             std::ranges::equal_range(context.groups, image, {}, &BoxGroup::image)) {
          if (!group.bounds.meets(part)) continue;
          const Pixels pixels = context.image_of(group, channels, workspace);
          for (int64_t index = group.boxes.begin; index < group.boxes.end; ++index) {
            const SampleBox& box = context.boxes[index];
            if (!box.bounds.meets(part)) continue;
            if (workspace.poller.stops_after(kStepsPerBox)) return;
            context.for_each_gradient(
                box, context.bins.touching(index, part, workspace.spare), pixels, channels,
                workspace, [&](const SampleCall& call) { add_image_grad(call, sums, part); });
          }
        }
        unpack_pixels(sums, context.problem.pixels(context.problem.gradient, image, channels), part,
                      channels.size());
      });
}

}  // namespace poolkit::cpu
