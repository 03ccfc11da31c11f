// Tiles dx for the kernel in cuda/window/backward/argmax_tiles.cuh, and launches it. The tiling
// never changes the result.

#include <cmath>

#include "cuda/runtime/launch.cuh"
#include "cuda/window/backward/argmax_tiles.cuh"
#include "cuda/window/backward/grad_geometry.cuh"

namespace poolkit::cuda {
namespace {

// What the tiling needs to know of a kernel.
struct KernelTraits {
  int lanes;
  int entry_bytes;
  int stride;
  int halo;
  int run;
  int threads;
};

// Cuts an axis into tiles of nearly equal length, which is at most `max_length` where possible.
void tile_evenly(Tiling::AxisTiling& axis_tiling, int64_t max_length) {
  const int64_t extent = axis_tiling.end - axis_tiling.first;
  const int64_t tiles = ceil_divide(extent, std::max<int64_t>(max_length, 1));
  axis_tiling.in_tile = static_cast<int>(ceil_divide(extent, tiles));
  axis_tiling.tiles = Divider<int>(tiles);
}

// The groups in a strip that leave the fewest threads idle, given that starting a strip costs as
// much as a few groups.
int strip_groups_of(const Tiling& tiling, const KernelTraits& traits) {
  const auto cost = [&](int groups) {
    const int items = tiling.planes.in_tile * ceil_divide(tiling.rows.in_tile, groups) *
                      tiling.line_elements.divisor();
    return ceil_divide(items, traits.threads) * (groups + traits.halo + (traits.lanes > 1 ? 1 : 3));
  };
  int best = tiling.rows.in_tile;
  for (int strips = 2; strips <= std::min(tiling.rows.in_tile, 16); ++strips) {
    const int groups = ceil_divide(tiling.rows.in_tile, strips);
    if (cost(groups) < cost(best)) best = groups;
  }
  return best;
}

// Fills in `tiling`, of which only the `first` and `end` of each axis are given.
void shape_tiles(const Context& context, const KernelTraits& traits, Tiling& tiling) {
  // Four blocks of `kMaxBytes` leave half of the L1 cache for x. A small tensor gets smaller tiles,
  // to give each multiprocessor several blocks.
  constexpr int64_t kMaxBytes = 32 << 10;
  constexpr int64_t kMaxEntries = 4096;
  constexpr int64_t kBlocks = 1024;
  const int64_t limit = context.tile_limit();
  const int64_t width = tiling.columns.end - tiling.columns.first;
  const int64_t height = tiling.rows.end - tiling.rows.first;
  const int64_t budget = std::clamp<int64_t>(
      tiling.planes.end * height * width * tiling.packs.end / kBlocks,
      int64_t{traits.threads} * traits.run, std::min(kMaxBytes / traits.entry_bytes, kMaxEntries));

  // Fewer lanes leave room for more windows, so a smaller part of a tile is halo that two blocks
  // compute.
  const int max_packs = traits.lanes == 1 ? kWarp : traits.halo > 0 ? 4 : 8;
  const int packs = tiling.packs.end <= max_packs * 3 / 2 ? tiling.packs.end : max_packs;
  tiling.packs.in_tile = packs;
  tiling.packs.tiles = Divider<int>(ceil_divide(tiling.packs.end, packs));

  // Tiles are square, unless their rows would then be too short for whole lines of the cache.
  const int64_t windows = budget / packs;
  const auto side =
      std::max<int64_t>(std::lround(std::sqrt(windows)), 128 / (packs * traits.lanes));
  tile_evenly(tiling.columns, std::min(width <= side * 3 / 2 ? width : side - traits.halo, limit));
  const int line = tiling.columns.in_tile + traits.halo;
  tile_evenly(tiling.rows, std::min(windows / line / traits.run * traits.run - traits.halo, limit));
  const int runs = ceil_divide(tiling.rows.in_tile + traits.halo, traits.run);
  tile_evenly(tiling.planes, std::min(windows / line / runs / traits.run, limit));

  tiling.pack_count = Divider<int>(packs);
  tiling.line_windows = Divider<int>(int64_t{line} * packs);
  tiling.line_elements = Divider<int>(int64_t{tiling.columns.in_tile} * traits.stride * packs);
  tiling.runs = Divider<int>(runs);
  tiling.strip_groups = strip_groups_of(tiling, traits);
  tiling.strips = Divider<int>(ceil_divide(tiling.rows.in_tile, tiling.strip_groups));
  tiling.entries = tiling.planes.in_tile * runs * traits.run * line * packs;
}

template <class T, int kLanes, class Shape>
Status launch_tiles(const Context& context, const WindowCall& call,
                    const CanonicalGeometry& geometry, unsigned* outside_window) {
  using Kernel = ArgmaxTiles<T, kLanes, Shape>;
  constexpr int kEntryBytes = sizeof(typename Kernel::Elements) + sizeof(typename Kernel::Codes);
  const WindowAxis& rows = geometry.axes[kRows].axis;
  const WindowAxis& columns = geometry.axes[kColumns].axis;
  const auto groups_along = [](const WindowAxis& axis) {
    const int first = Shape::first_group(axis);
    return Tiling::AxisTiling{first, first + static_cast<int>(Shape::group_count(axis))};
  };
  Tiling tiling{{0, static_cast<int>(geometry.plane_count())},
                groups_along(rows),
                groups_along(columns),
                {0, static_cast<int>(geometry.lane_count() / kLanes)}};
  shape_tiles(context,
              {kLanes, kEntryBytes, Shape::kStride, Shape::kHalo, Kernel::kRun, Kernel::kThreads},
              tiling);
  const Kernel kernel{.geometry = {geometry, call},
                      .tiling = tiling,
                      .tensors = GradTensors<T>(call, outside_window),
                      .width = Divider<int>(columns.input),
                      .elements_in_plane = static_cast<int>(rows.input * columns.input)};
  int64_t blocks = 1;
  for (const Tiling::AxisTiling& axis_tiling :
       {tiling.planes, tiling.rows, tiling.columns, tiling.packs}) {
    blocks *= axis_tiling.tiles.divisor();
  }
  return launch(context, kernel, blocks, static_cast<size_t>(tiling.entries) * kEntryBytes);
}

Fit fit_tiles(const Context& context, const WindowCall& call) {
  const bool has_indices = is_kind(call, WindowKind::indices_grad);
  if ((!has_indices && !is_kind(call, WindowKind::argmax_grad)) ||
      !is_float32_or_half(call.dtype)) {
    return Fit::cannot;
  }
  const auto geometry = CanonicalGeometry::of(context, call);
  return geometry && geometry->is_common_square() && geometry->has_row_major_positions(call.desc)
             ? Fit::suits
             : Fit::cannot;
}

Status run_tiles(const Context& context, const WindowCall& call) {
  const CanonicalGeometry geometry = *CanonicalGeometry::of(context, call);
  return gather_or_scatter(context, call, [&](unsigned* outside_window) {
    return for_lanes_of(call, geometry, [&]<class T, class Count>(Tag<T>, Count) {
      return for_common_square(geometry, [&]<class Shape>(Shape) {
        return launch_tiles<T, Count::value, Shape>(context, call, geometry, outside_window);
      });
    });
  });
}

}  // namespace

extern const WindowKernel kArgmaxTilesKernel{"argmax_tiles", fit_tiles, run_tiles};

}  // namespace poolkit::cuda
