// How a block divides square windows over dense planes. It stages a tile of rows in shared memory,
// and each thread walks down some columns of that. The results go out through shared memory too.
#pragma once

#include "cuda/window/row_tiles.cuh"
#include "cuda/window/taps.cuh"

namespace poolkit::cuda {

/// A range of output rows in the columns that one thread takes. `first_element` is the offset in
/// the staged input of the first in-bounds row that they read.
struct Walk {
  int row;
  int end_row;
  int column;
  int first_element;
  int first_result;
};

template <class T>
struct StagedTile {
  RowTile outputs;
  /// The first row of the input that is staged, and the offset in y of the first result.
  int top;
  int begin;
  const T* elements;
  T* results;
};

struct ColumnWalks {
  static constexpr int kThreads = 128;
  static constexpr int kRowTileBytes = 24 << 10;
  // A kernel may read this far before and after the staged input. The margin before it starts with
  // the zero that sums read in place of padding.
  static constexpr int kBytesBefore = kPackBytes;
  static constexpr int kBytesAfter = 2 * kPackBytes;

  /// Returns nothing if a row is too long for shared memory. A thread takes `thread_lanes` lanes of
  /// `thread_columns` columns.
  static std::optional<ColumnWalks> of(const Context& context, const CanonicalGeometry& geometry,
                                       int size, int thread_columns, int thread_lanes = 1) {
    const WindowAxis& rows = geometry.axes[kRows].axis;
    const Pitches source = Pitches::of(geometry, &WindowAxis::input);
    const Pitches target = Pitches::of(geometry, &WindowAxis::output);
    const auto source_bytes = [&](int64_t planes, int64_t count) {
      const int64_t elements = std::min((count - 1) * rows.stride + rows.window, rows.input);
      return kBytesBefore + kBytesAfter +
             staged_bytes(((planes - 1) * source.plane + elements * source.line) * size);
    };
    const auto bytes_of = [&](int64_t planes, int64_t count) {
      return source_bytes(planes, count) + staged_bytes(planes * count * target.line * size);
    };
    const auto tiling =
        RowTiling::of(context, geometry.plane_count(), rows.output, kRowTileBytes, bytes_of);
    if (!tiling) return std::nullopt;
    const RowTile& tile = tiling->largest();
    const int64_t lanes = geometry.lane_count() / thread_lanes;
    const int64_t groups =
        ceil_divide<int64_t>(geometry.axes[kColumns].axis.output, thread_columns);
    const int length = best_length(tile.planes * groups * lanes, tile.rows);
    const int strips = ceil_divide(tile.rows, length);
    return ColumnWalks{*tiling,
                       {rows, false},
                       {geometry.axes[kColumns].axis, false},
                       source,
                       target,
                       Divider<int>(lanes),
                       Divider<int>(groups),
                       Divider<int>(strips),
                       length,
                       static_cast<int>(strips * groups * lanes),
                       static_cast<int>(source_bytes(tile.planes, tile.rows)),
                       static_cast<int>(bytes_of(tile.planes, tile.rows))};
  }

  // The number of rows in a walk that leaves the fewest threads idle, given that starting a walk
  // costs as much as a few rows.
  static int best_length(int64_t columns, int rows) {
    const auto cost = [&](int length) {
      return ceil_divide<int64_t>(columns * ceil_divide(rows, length), kThreads) * (length + 4);
    };
    int best = rows;
    for (int strips = 2; strips <= std::min(rows, kThreads); strips += 1 + strips / 8) {
      if (const int length = ceil_divide(rows, strips); cost(length) < cost(best)) best = length;
    }
    return best;
  }

  /// The whole block copies its part of the input to shared memory, and waits for it.
  template <class T>
  __device__ StagedTile<T> stage_tile(int64_t block, const T* input, T* output) const {
    const RowTile tile = tiling.tile_at(block);
    const int top = std::max(rows.start(tile.row), 0);
    const int end = std::min(rows.start(tile.row + tile.rows - 1) + rows.window(), rows.input());
    const RowTile under{tile.plane, tile.planes, top, end - top};
    std::byte* memory = shared_memory<std::byte>();
    const T* elements = stage<kThreads>(memory + kBytesBefore, input + source.begin_of(under),
                                        source.count_in(under));
    if (thread_index() == 0) store(memory, uint32_t{0});
    const int begin = target.begin_of(tile);
    finish_staging();
    return {tile, top, begin, elements, staged_address(memory + results_offset, output + begin)};
  }

  template <class T>
  __device__ void unstage_tile(const StagedTile<T>& tile, T* output) const {
    unstage<kThreads>(output + tile.begin, tile.results, target.count_in(tile.outputs));
  }

  /// Calls `visit` for each of the thread's walks. The counts are those that `of` was given.
  template <int kThreadColumns, int kThreadLanes = 1, class T, class Visit>
  __device__ void for_each_walk(const StagedTile<T>& tile, const Visit& visit) const {
    const RowTile& outputs = tile.outputs;
    POOLKIT_NO_UNROLL
    for (int item = thread_index(); item < outputs.planes * walks_in_plane; item += kThreads) {
      int plane = item;
      const int lane = kThreadLanes * lanes.take_remainder(plane);
      const int column = groups.take_remainder(plane) * kThreadColumns;
      const int skipped = strips.take_remainder(plane) * length;
      const int row = outputs.row + skipped;
      if (skipped >= outputs.rows) continue;
      const int first_element =
          plane * source.plane + (std::max(rows.start(row), 0) - tile.top) * source.line + lane;
      const int first_result = plane * target.plane + skipped * target.line +
                               column * lanes.divisor() * kThreadLanes + lane;
      visit(Walk{row, row + std::min(length, outputs.rows - skipped), column, first_element,
                 first_result});
    }
  }

  RowTiling tiling;
  AxisTaps<int> rows;
  AxisTaps<int> columns;
  Pitches source;
  Pitches target;
  /// The groups of lanes in a column, and of columns in a row. A thread takes one of each.
  Divider<int> lanes;
  Divider<int> groups;
  Divider<int> strips;
  int length;
  int walks_in_plane;
  /// Where the results start in shared memory, and its total size, in bytes.
  int results_offset;
  int bytes;
};

}  // namespace poolkit::cuda
