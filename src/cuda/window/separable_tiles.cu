// Large windows of stride 1, as two separable passes through a tile in shared memory: down the rows
// from global memory, and then along the columns. A thread computes several neighbouring outputs,
// which share the middle of their windows, so an output costs a fraction of its window's width.

#include "cuda/runtime/launch.cuh"
#include "cuda/window/device_geometry.cuh"

namespace poolkit::cuda {
namespace {

// The outputs of `kRun` neighbouring windows, where `read(i)` is the i-th element under them.
// Nothing is ever subtracted, so a NaN or a huge value stays in its own windows.
template <int kRun, class Reduction, class Read>
__device__ void slide(const Reduction& reduction, int window, const Read& read,
                      typename Reduction::State (&results)[kRun]) {
  if (window < kRun) {
    POOLKIT_UNROLL
    for (int i = 0; i < kRun; ++i) results[i] = read(i);
    POOLKIT_NO_UNROLL
    for (int tap = 1; tap < window; ++tap) {
      POOLKIT_UNROLL
      for (int i = 0; i < kRun; ++i) results[i] = reduction.combine(results[i], read(i + tap));
    }
    return;
  }
  auto state = reduction.identity();
  POOLKIT_UNROLL_FOUR
  for (int i = kRun - 1; i < window; ++i) state = reduction.combine(state, read(i));
  results[kRun - 1] = state;
  POOLKIT_UNROLL
  for (int i = kRun - 2; i >= 0; --i) results[i] = reduction.combine(results[i + 1], read(i));
  POOLKIT_UNROLL
  for (int i = 1; i < kRun; ++i) {
    state = i == 1 ? read(window) : reduction.combine(state, read(window + i - 1));
    results[i] = reduction.combine(results[i], state);
  }
}

// A block's outputs, and the distances between rows in its two buffers.
struct Tile {
  int planes = 1;
  int rows = 1;
  int columns = 1;
  int lanes = 1;
  int padded_columns = 1;
  int input_pitch = 1;
  int output_pitch = 1;

  __host__ __device__ int lines() const { return planes * rows; }
  __host__ __device__ int states() const { return lines() * (input_pitch + output_pitch); }
};

template <class Reduction, int kRun>
struct SeparableTiles {
  static constexpr std::string_view kName = "separable_tiles";
  static constexpr int kThreads = 256;
  using State = typename Reduction::State;
  static constexpr int kResidentBlocks = sizeof(State) <= 4            ? 6
                                         : sizeof(State) * kRun <= 64  ? 3
                                         : sizeof(State) * kRun <= 128 ? 2
                                                                       : 1;

  // The first output of a block.
  struct TileOrigin {
    int plane;
    int row;
    int column;
    int lane;
  };

  __device__ void operator()(int64_t block) const {
    int rest = static_cast<int>(block);
    TileOrigin tile_origin{};
    tile_origin.lane = lane_tiles.take_remainder(rest) * tile.lanes;
    tile_origin.column = column_tiles.take_remainder(rest) * tile.columns;
    tile_origin.row = row_tiles.take_remainder(rest) * tile.rows;
    tile_origin.plane = rest * tile.planes;
    State* inputs = shared_memory<State>();
    State* outputs = inputs + tile.lines() * tile.input_pitch;
    reduce_rows(tile_origin, inputs);
    __syncthreads();
    reduce_columns(inputs, outputs);
    __syncthreads();
    write(tile_origin, outputs);
  }

  __device__ TensorOffsets origin_of(const TileOrigin& tile_origin, int plane, int lane) const {
    return geometry.origin(tile_origin.plane + plane,
                           (tile_origin.lane + lane) * Reduction::kLanes);
  }

  // Fills the whole buffer, with the identity where there is no element.
  __device__ void reduce_rows(const TileOrigin& tile_origin, State* inputs) const {
    const AxisTaps<int>& rows = geometry.axes[kRows];
    const AxisTaps<int>& columns = geometry.axes[kColumns];
    const int items = tile.planes * row_runs.divisor() * line_states.divisor();
    POOLKIT_NO_UNROLL
    for (int item = thread_index(); item < items; item += kThreads) {
      int rest = item;
      const int offset_in_tile = line_states.take_remainder(rest);
      const int first = row_runs.take_remainder(rest) * kRun;
      const auto [padded_column, lane] = lanes.divmod(offset_in_tile);
      const int column = columns.start(tile_origin.column) + padded_column;
      const bool in_bounds = tile_origin.plane + rest < plane_count &&
                             tile_origin.lane + lane < lane_count && column >= 0 &&
                             column < columns.input();
      const int origin =
          in_bounds ? origin_of(tile_origin, rest, lane).x + column * geometry.strides[kColumns].x
                    : 0;
      const auto height = static_cast<unsigned>(in_bounds ? rows.input() : 0);
      const int top = rows.start(tile_origin.row + first);
      State results[kRun];
      slide(
          reduction, rows.window(),
          [&](int i) {
            return static_cast<unsigned>(top + i) < height
                       ? reduction.to_state(reduction.template elements_at<true>(
                                                origin + (top + i) * geometry.strides[kRows].x),
                                            0)
                       : reduction.identity();
          },
          results);
      State* target = inputs + (rest * tile.rows + first) * tile.input_pitch + offset_in_tile;
      POOLKIT_UNROLL
      for (int i = 0; i < kRun; ++i) {
        if (first + i < tile.rows) target[i * tile.input_pitch] = results[i];
      }
    }
  }

  // Neighbouring threads take different lines, which the odd pitches put in different banks.
  __device__ void reduce_columns(const State* inputs, State* outputs) const {
    const int items = tile.columns / kRun * tile.lines() * tile.lanes;
    POOLKIT_NO_UNROLL
    for (int item = thread_index(); item < items; item += kThreads) {
      int rest = item;
      const int lane = lanes.take_remainder(rest);
      const int line = lines.take_remainder(rest);
      const int offset_in_tile = rest * kRun * tile.lanes + lane;
      const State* source = inputs + line * tile.input_pitch + offset_in_tile;
      State results[kRun];
      slide(
          reduction, geometry.axes[kColumns].window(),
          [&](int i) { return source[i * tile.lanes]; }, results);
      POOLKIT_UNROLL
      for (int i = 0; i < kRun; ++i)
        outputs[line * tile.output_pitch + offset_in_tile + i * tile.lanes] = results[i];
    }
  }

  // A thread goes down a run of rows, so that it finds its column once for all of them.
  __device__ void write(const TileOrigin& tile_origin, const State* outputs) const {
    const AxisTaps<int>& rows = geometry.axes[kRows];
    const AxisTaps<int>& columns = geometry.axes[kColumns];
    const int items = tile.planes * row_runs.divisor() * line_outputs.divisor();
    const int row_count = std::min(tile.rows, rows.outputs().divisor() - tile_origin.row);
    POOLKIT_NO_UNROLL
    for (int item = thread_index(); item < items; item += kThreads) {
      int rest = item;
      const int offset_in_tile = line_outputs.take_remainder(rest);
      const int first = row_runs.take_remainder(rest) * kRun;
      const auto [tile_column, lane] = lanes.divmod(offset_in_tile);
      const int column = tile_origin.column + tile_column;
      if (tile_origin.plane + rest >= plane_count || tile_origin.lane + lane >= lane_count ||
          column >= columns.outputs().divisor()) {
        continue;
      }
      const TensorOffsets origin = origin_of(tile_origin, rest, lane);
      const auto width = static_cast<float>(columns.undilated_count(column));
      const int end = std::min(first + kRun, row_count);
      OverflowCheck<Reduction> check;
      POOLKIT_NO_UNROLL
      for (int i = first; i < end; ++i) {
        const float counted = width * static_cast<float>(rows.undilated_count(tile_origin.row + i));
        const State state = outputs[(rest * tile.rows + i) * tile.output_pitch + offset_in_tile];
        reduction.template write<true>(
            state, geometry.output_ref(origin, {0, tile_origin.row + i, column}, counted));
        check.add(state);
      }
      if (check.failed()) {
        recompute_means(reduction, geometry, reduction.x, origin,
                        {0, tile_origin.row + first, column}, tile_origin.row + end);
      }
    }
  }

  Reduction reduction;
  DeviceGeometry geometry;
  Tile tile;
  int plane_count;
  int lane_count;
  Divider<int> lane_tiles;
  Divider<int> column_tiles;
  Divider<int> row_tiles;
  /// Counts within one tile.
  Divider<int> lanes;
  Divider<int> lines;
  Divider<int> row_runs;
  Divider<int> line_states;
  Divider<int> line_outputs;
};

int64_t widest_window(const CanonicalGeometry& geometry) {
  return std::max(geometry.axes[kRows].axis.window, geometry.axes[kColumns].axis.window);
}

int run_length(const CanonicalGeometry& geometry) { return widest_window(geometry) >= 8 ? 8 : 4; }

// Where windows slide along one axis only, neighbouring planes serve as rows.
CanonicalGeometry with_rows(CanonicalGeometry geometry) {
  if (geometry.is_unit_axis(kRows) && !geometry.planes.empty())
    geometry.axes[kRows] = geometry.take_inner_planes();
  return geometry;
}

// The length that cuts `extent` into nearly equal parts. It is a multiple of `grain`, and at most
// `max_length` where possible.
int even_part(int64_t extent, int64_t max_length, int64_t grain) {
  const int64_t grains = ceil_divide(extent, grain);
  return static_cast<int>(
      ceil_divide(grains, ceil_divide(grains, std::max<int64_t>(max_length / grain, 1))) * grain);
}

// The tile's lanes are packs of `length` elements. Returns nothing if even the smallest tile is too
// large.
std::optional<Tile> tile_of(const Context& context, const CanonicalGeometry& geometry, int length,
                            int state_bytes) {
  // Four blocks of packs fit a multiprocessor, or six of single elements.
  const int max_states = ((length > 1 ? 46 : 36) * 1024) / std::max(state_bytes, 4);
  const int64_t packs = geometry.lane_count() / length;
  const int64_t limit = context.tile_limit();
  const int run = run_length(geometry);
  const WindowAxis& rows = geometry.axes[kRows].axis;
  const WindowAxis& columns = geometry.axes[kColumns].axis;

  Tile tile;
  tile.rows = static_cast<int>(std::min<int64_t>(run, rows.output));
  const auto shape_lines = [&](int64_t max_lanes, int64_t max_columns) {
    tile.lanes = even_part(packs, std::min(max_lanes, limit), 1);
    tile.columns = even_part(columns.output, std::min(max_columns, limit), run);
    tile.padded_columns = tile.columns + static_cast<int>(columns.window) - 1;
    tile.input_pitch = (tile.padded_columns | 1) * tile.lanes;
    tile.output_pitch = (tile.columns | 1) * tile.lanes;
    return tile.states() <= max_states;
  };
  // Narrow tiles read their halos many times over, and too few lanes waste part of each access.
  int64_t max_lanes = length > 1 ? 4 : 16;
  int64_t max_columns =
      std::max(4 * columns.window, (rows.output < run ? 2048 : 128) / std::min(packs, max_lanes));
  while (!shape_lines(max_lanes, max_columns)) {
    if (max_lanes == 1 && max_columns == 1) return std::nullopt;
    (max_columns > columns.window || max_lanes == 1 ? max_columns : max_lanes) /= 2;
  }
  const int64_t max_lines = max_states / (tile.input_pitch + tile.output_pitch);
  tile.rows = static_cast<int>(
      rows.output <= std::min(max_lines, limit)
          ? rows.output
          : std::min<int64_t>(even_part(rows.output, std::min(max_lines, limit), run),
                              rows.output));
  if (tile.rows == rows.output) {
    // A small tensor is still spread over many blocks.
    constexpr int64_t kBlocks = 256;
    tile.planes = static_cast<int>(std::clamp<int64_t>(geometry.plane_count() / kBlocks, 1,
                                                       std::min(max_lines / tile.rows, limit)));
  }
  return tile;
}

Fit fit_separable_tiles(const Context& context, const WindowCall& call) {
  if (!has_fast_reduction(call) || call.desc.kind == WindowKind::argmax) return Fit::cannot;
  const auto geometry = CanonicalGeometry::of(context, call);
  if (!geometry || !geometry->is_undilated_2d()) return Fit::cannot;
  const WindowAxis& rows = geometry->axes[kRows].axis;
  const WindowAxis& columns = geometry->axes[kColumns].axis;
  if (rows.stride != 1 || columns.stride != 1 ||
      rows.window + columns.window + 2 > kMaxFloat32Additions) {
    return Fit::cannot;
  }
  // There is something to share only if many windows overlap.
  const auto overlap = [](const WindowAxis& axis) {
    return std::min(max_elements(axis), axis.output);
  };
  return overlap(rows) * overlap(columns) >= 16 ? Fit::suits : Fit::can;
}

template <int kRun, class Reduction>
Status launch_separable_tiles(const Context& context, const WindowCall& call,
                              const CanonicalGeometry& geometry, const Reduction& reduction) {
  const Tile tile =
      *tile_of(context, geometry, Reduction::kLanes, sizeof(typename Reduction::State));
  const int64_t packs = geometry.lane_count() / Reduction::kLanes;
  const auto parts = [](int64_t extent, int64_t part) {
    return Divider<int>(ceil_divide(extent, part));
  };
  const SeparableTiles<Reduction, kRun> kernel{
      .reduction = reduction,
      .geometry = {geometry, call.desc},
      .tile = tile,
      .plane_count = static_cast<int>(geometry.plane_count()),
      .lane_count = static_cast<int>(packs),
      .lane_tiles = parts(packs, tile.lanes),
      .column_tiles = parts(geometry.axes[kColumns].axis.output, tile.columns),
      .row_tiles = parts(geometry.axes[kRows].axis.output, tile.rows),
      .lanes = Divider<int>(tile.lanes),
      .lines = Divider<int>(tile.lines()),
      .row_runs = parts(tile.rows, kRun),
      .line_states = Divider<int>(tile.padded_columns * tile.lanes),
      .line_outputs = Divider<int>(tile.columns * tile.lanes)};
  const int64_t blocks = ceil_divide<int64_t>(geometry.plane_count(), tile.planes) *
                         kernel.row_tiles.divisor() * kernel.column_tiles.divisor() *
                         kernel.lane_tiles.divisor();
  return launch(context, kernel, blocks, tile.states() * sizeof(typename Reduction::State));
}

Status run_separable_tiles(const Context& context, const WindowCall& call) {
  const CanonicalGeometry geometry = with_rows(*CanonicalGeometry::of(context, call));
  const auto start = [&](const auto& reduction) {
    return run_length(geometry) == 8
               ? launch_separable_tiles<8>(context, call, geometry, reduction)
               : launch_separable_tiles<4>(context, call, geometry, reduction);
  };
  // Both paths add in the same order, so alignment does not change the result.
  const int length = kPackBytes / size_of(call.dtype);
  const int state_bytes =
      length * (call.desc.kind == WindowKind::average ? 4 : std::max(size_of(call.dtype), 2));
  return geometry.moves_packs(call) && tile_of(context, geometry, length, state_bytes)
             ? for_fast_values<true>(call, start)
             : for_fast_values<false>(call, start);
}

}  // namespace

extern const WindowKernel kSeparableTilesKernel{"separable_tiles", fit_separable_tiles,
                                                run_separable_tiles};

}  // namespace poolkit::cuda
