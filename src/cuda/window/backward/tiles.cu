// Cutting dx into tiles for the kernel in cuda/window/backward/tiles.cuh. The cut never shows in
// the result.

#include <cmath>

#include "cuda/runtime/launch.cuh"
#include "cuda/window/backward/square.cuh"
#include "cuda/window/backward/tiles.cuh"

namespace poolkit::cuda {
namespace {

// What the tiling needs to know of a kernel.
struct Needs {
  int lanes;
  int note_bytes;
  int stride;
  int earlier;
  int run;
  int threads;
};

// Into tiles of about the same length, which is at most `most` if it can be.
void cut_evenly(Tiling::Cut& cut, int64_t most) {
  const int64_t extent = cut.end - cut.first;
  const int64_t tiles = ceil_divide(extent, std::max<int64_t>(most, 1));
  cut.in_tile = static_cast<int>(ceil_divide(extent, tiles));
  cut.tiles = Divider<int>(tiles);
}

// The length that leaves the fewest threads idle, given that starting a strip costs a few groups.
int strip_groups_of(const Tiling& tiling, const Needs& needs) {
  const auto cost = [&](int groups) {
    const int items = tiling.planes.in_tile * ceil_divide(tiling.rows.in_tile, groups) *
                      tiling.line_elements.divisor();
    return ceil_divide(items, needs.threads) * (groups + needs.earlier + (needs.lanes > 1 ? 1 : 3));
  };
  int best = tiling.rows.in_tile;
  for (int strips = 2; strips <= std::min(tiling.rows.in_tile, 16); ++strips) {
    const int groups = ceil_divide(tiling.rows.in_tile, strips);
    if (cost(groups) < cost(best)) best = groups;
  }
  return best;
}

// Fills in all but the cuts' ends.
void shape_tiles(const Context& context, const Needs& needs, Tiling& tiling) {
  // Four blocks of the most leave half of the L1 cache for x. A small tensor is spread over several
  // blocks for each multiprocessor.
  constexpr int64_t kMaxBytes = 32 << 10;
  constexpr int64_t kMaxNotes = 4096;
  constexpr int64_t kBlocks = 1024;
  const int64_t limit = context.tile_limit();
  const int64_t width = tiling.columns.end - tiling.columns.first;
  const int64_t height = tiling.rows.end - tiling.rows.first;
  const int64_t room = std::clamp<int64_t>(
      tiling.planes.end * height * width * tiling.packs.end / kBlocks,
      int64_t{needs.threads} * needs.run, std::min(kMaxBytes / needs.note_bytes, kMaxNotes));

  // Fewer lanes leave room for more windows, of which fewer are then noted by two blocks.
  const int max_packs = needs.lanes == 1 ? kWarp : needs.earlier > 0 ? 4 : 8;
  const int packs = tiling.packs.end <= max_packs * 3 / 2 ? tiling.packs.end : max_packs;
  tiling.packs.in_tile = packs;
  tiling.packs.tiles = Divider<int>(ceil_divide(tiling.packs.end, packs));

  // Tiles are square, unless their rows would then be too short for whole lines of the cache.
  const int64_t windows = room / packs;
  const auto side = std::max<int64_t>(std::lround(std::sqrt(windows)), 128 / (packs * needs.lanes));
  cut_evenly(tiling.columns, std::min(width <= side * 3 / 2 ? width : side - needs.earlier, limit));
  const int line = tiling.columns.in_tile + needs.earlier;
  cut_evenly(tiling.rows, std::min(windows / line / needs.run * needs.run - needs.earlier, limit));
  const int runs = ceil_divide(tiling.rows.in_tile + needs.earlier, needs.run);
  cut_evenly(tiling.planes, std::min(windows / line / runs / needs.run, limit));

  tiling.pack_count = Divider<int>(packs);
  tiling.line_windows = Divider<int>(int64_t{line} * packs);
  tiling.line_elements = Divider<int>(int64_t{tiling.columns.in_tile} * needs.stride * packs);
  tiling.runs = Divider<int>(runs);
  tiling.strip_groups = strip_groups_of(tiling, needs);
  tiling.strips = Divider<int>(ceil_divide(tiling.rows.in_tile, tiling.strip_groups));
  tiling.notes = tiling.planes.in_tile * runs * needs.run * line * packs;
}

template <class T, int kLanes, class Shape>
Status launch_tiles(const Context& context, const WindowCall& call, const Frame& frame,
                    unsigned* misplaced) {
  using Kernel = ArgmaxTiles<T, kLanes, Shape>;
  constexpr int kNoteBytes = sizeof(typename Kernel::Elements) + sizeof(typename Kernel::Codes);
  const WindowAxis& rows = frame.axes[kRows].axis;
  const WindowAxis& columns = frame.axes[kColumns].axis;
  const auto groups_along = [](const WindowAxis& axis) {
    const int first = Shape::first_group(axis);
    return Tiling::Cut{first, first + static_cast<int>(Shape::group_count(axis))};
  };
  Tiling tiling{{0, static_cast<int>(frame.plane_count())},
                groups_along(rows),
                groups_along(columns),
                {0, static_cast<int>(frame.lane_count() / kLanes)}};
  shape_tiles(context,
              {kLanes, kNoteBytes, Shape::kStride, Shape::kEarlier, Kernel::kRun, Kernel::kThreads},
              tiling);
  const Kernel kernel{.frame = {frame, call},
                      .tiling = tiling,
                      .tensors = GradTensors<T>(call, misplaced),
                      .width = Divider<int>(columns.input),
                      .elements_in_plane = static_cast<int>(rows.input * columns.input)};
  int64_t blocks = 1;
  for (const Tiling::Cut& cut : {tiling.planes, tiling.rows, tiling.columns, tiling.packs}) {
    blocks *= cut.tiles.divisor();
  }
  return launch(context, kernel, blocks, static_cast<size_t>(tiling.notes) * kNoteBytes);
}

Fit fit_tiles(const Context& context, const WindowCall& call) {
  const bool has_indices = is_kind(call, WindowKind::indices_grad);
  if ((!has_indices && !is_kind(call, WindowKind::argmax_grad)) || !is_narrow_float(call.dtype)) {
    return Fit::cannot;
  }
  const auto frame = Frame::of(context, call);
  return frame && frame->is_common_square() && frame->goes_by_rows(call.desc.kind) ? Fit::suits
                                                                                   : Fit::cannot;
}

Status run_tiles(const Context& context, const WindowCall& call) {
  const Frame frame = *Frame::of(context, call);
  return gather_or_scatter(context, call, [&](unsigned* misplaced) {
    return for_lanes_of(call, frame, [&]<class T, class Count>(Tag<T>, Count) {
      return for_common_square(frame, [&]<class Shape>(Shape) {
        return launch_tiles<T, Count::value, Shape>(context, call, frame, misplaced);
      });
    });
  });
}

}  // namespace

extern const WindowKernel kArgmaxTilesKernel{"winner_tiles", fit_tiles, run_tiles};

}  // namespace poolkit::cuda
