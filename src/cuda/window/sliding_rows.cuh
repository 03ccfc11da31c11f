// Square windows of a constant size and stride over dense planes. A block stages a tile of rows in
// shared memory. Each thread walks down some columns, and reduces each row once for all the windows
// that contain it. The results go out through shared memory too.
//
// A `Policy` says what is computed. Like a reduction, it has an `Element`, a `State`, `identity`,
// `combine` and `kIsSum`. It also has
//
//     tap_info(column)                  // What to precompute for a column of the input.
//     output_info(column)               // What to precompute for a column of the output.
//     to_state(element, tap_info, row)  // The state of one element.
//     end_row(state, row)               // Finishes the state of one row of a window.
//     write(state, output_info, row, staged results, offset in those, the tile's offset in y)
//
// Its `Reduction` is the forward reduction that it wraps, or void. A policy for means also has
// `divisor(output_info, row)`.
#pragma once

#include "cuda/runtime/launch.cuh"
#include "cuda/window/reductions.cuh"
#include "cuda/window/row_tiles.cuh"
#include "cuda/window/taps.cuh"

namespace poolkit::cuda {

/// The kernel's arguments that do not depend on its policy.
struct ColumnWalks {
  static constexpr int kThreads = 128;
  static constexpr int kRowTileBytes = 24 << 10;
  // The first pack of shared memory holds the zero that sums read in place of padding.
  static constexpr int kZeroBytes = kPackBytes;

  /// Returns nothing if a row is too long for shared memory. A thread takes `thread_columns`
  /// columns.
  static std::optional<ColumnWalks> of(const Context& context, const CanonicalGeometry& geometry,
                                       int size, int thread_columns) {
    const WindowAxis& rows = geometry.axes[kRows].axis;
    const Pitches source = Pitches::of(geometry, &WindowAxis::input);
    const Pitches target = Pitches::of(geometry, &WindowAxis::output);
    const auto source_bytes = [&](int64_t planes, int64_t count) {
      const int64_t elements = std::min((count - 1) * rows.stride + rows.window, rows.input);
      return staged_bytes(((planes - 1) * source.plane + elements * source.line) * size);
    };
    const auto bytes_of = [&](int64_t planes, int64_t count) {
      return kZeroBytes + source_bytes(planes, count) +
             staged_bytes(planes * count * target.line * size);
    };
    const auto tiling =
        RowTiling::of(context, geometry.plane_count(), rows.output, kRowTileBytes, bytes_of);
    if (!tiling) return std::nullopt;
    const RowTile& tile = tiling->largest();
    const int64_t groups =
        ceil_divide<int64_t>(geometry.axes[kColumns].axis.output, thread_columns);
    const int length = best_length(tile.planes * groups * geometry.lane_count(), tile.rows);
    const int strips = ceil_divide(tile.rows, length);
    return ColumnWalks{*tiling,
                       {rows, false},
                       {geometry.axes[kColumns].axis, false},
                       source,
                       target,
                       Divider<int>(geometry.lane_count()),
                       Divider<int>(groups),
                       Divider<int>(strips),
                       length,
                       static_cast<int>(strips * groups * geometry.lane_count()),
                       static_cast<int>(kZeroBytes + source_bytes(tile.planes, tile.rows)),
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

  RowTiling tiling;
  AxisTaps<int> rows;
  AxisTaps<int> columns;
  Pitches source;
  Pitches target;
  Divider<int> lanes;
  /// The groups of columns in a row. A thread takes one group.
  Divider<int> groups;
  Divider<int> strips;
  int length;
  int walks_in_plane;
  /// Where the results start in shared memory, and its total size, in bytes.
  int results_offset;
  int bytes;
};

template <class Policy, int kWindow, int kStride>
struct SlidingRows {
  static constexpr std::string_view kName = Policy::kName;
  static constexpr int kThreads = ColumnWalks::kThreads;
  // The number of blocks whose tiles fit a multiprocessor of sm_90. Without this bound, nvcc spills
  // in some means.
  static constexpr int kResidentBlocks = kCanOverflow<typename Policy::Reduction> ? 9 : 0;
  using T = typename Policy::Element;
  using State = typename Policy::State;
  static constexpr int kColumnsPerThread = Policy::kColumnsPerThread;
  static constexpr int kTaps = (kColumnsPerThread - 1) * kStride + kWindow;
  using Row = std::array<State, kColumnsPerThread>;

  // A tap's address in the next row, and how far it advances with each row.
  struct Tap {
    const std::byte* element;
    int row_bytes;
    decltype(std::declval<Policy>().tap_info(0)) info;
  };
  using Taps = std::array<Tap, kTaps>;
  using Check = OverflowCheck<typename Policy::Reduction>;

  // A range of output rows in `kColumnsPerThread` columns. `first_element` is the offset in shared
  // memory of the first in-bounds row that they read.
  struct Walk {
    int row;
    int end_row;
    int column;
    int first_element;
    int first_result;
  };

  __device__ void operator()(int64_t block) const {
    const RowTile tile = walks.tiling.tile_at(block);
    const int top = std::max(walks.rows.start(tile.row), 0);
    const int end =
        std::min(walks.rows.start(tile.row + tile.rows - 1) + kWindow, walks.rows.input());
    const RowTile elements{tile.plane, tile.planes, top, end - top};
    std::byte* memory = shared_memory<std::byte>();
    const T* staged =
        stage<kThreads>(memory + ColumnWalks::kZeroBytes, source + walks.source.begin_of(elements),
                        walks.source.count_in(elements));
    if (Policy::kIsSum && thread_index() == 0) store(memory, uint32_t{0});
    const int begin = walks.target.begin_of(tile);
    T* results = staged_address(memory + walks.results_offset, target + begin);
    finish_staging();

    Check check;
    for_each_walk(tile, top, [&](const Walk& at) {
      walk(taps_of(staged + at.first_element, at.column), at, results, begin, check);
    });
    if constexpr (kCanOverflow<typename Policy::Reduction>) {
      if (check.failed())
        for_each_walk(tile, top, [&](const Walk& at) { recompute_means(at, staged, results); });
    }
    unstage<kThreads>(target + begin, results, walks.target.count_in(tile));
  }

  // Calls `visit` for each of the thread's walks. `top` is the first input row in shared memory.
  template <class Visit>
  __device__ void for_each_walk(const RowTile& tile, int top, const Visit& visit) const {
    POOLKIT_NO_UNROLL
    for (int item = thread_index(); item < tile.planes * walks.walks_in_plane; item += kThreads) {
      int plane = item;
      const int lane = walks.lanes.take_remainder(plane);
      const int column = walks.groups.take_remainder(plane) * kColumnsPerThread;
      const int skipped = walks.strips.take_remainder(plane) * walks.length;
      const int row = tile.row + skipped;
      if (skipped >= tile.rows) continue;
      const int first_element = plane * walks.source.plane +
                                (std::max(walks.rows.start(row), 0) - top) * walks.source.line +
                                lane;
      const int first_result = plane * walks.target.plane + skipped * walks.target.line +
                               column * walks.lanes.divisor() + lane;
      visit(Walk{row, row + std::min(walks.length, tile.rows - skipped), column, first_element,
                 first_result});
    }
  }

  // In a sum, a tap in the padding reads the zero at the start of shared memory. Otherwise it is
  // clamped to the nearest element, which is in the same window.
  __device__ Taps taps_of(const T* line, int first_column) const {
    constexpr int kSize = sizeof(T);
    Taps taps;
    POOLKIT_UNROLL
    for (int i = 0; i < kTaps; ++i) {
      const int wanted = walks.columns.start(first_column) + i;
      const int column = std::max(std::min(wanted, walks.columns.input() - 1), 0);
      const bool moves = !Policy::kIsSum || column == wanted;
      taps[i] = {moves ? reinterpret_cast<const std::byte*>(line + column * walks.lanes.divisor())
                       : shared_memory<std::byte>(),
                 moves ? walks.source.line * kSize : 0, policy.tap_info(column)};
    }
    return taps;
  }

  // A row in the padding is clamped too, so that no load waits behind a branch.
  __device__ Row next_row(Taps& taps, int& row) const {
    const int last = walks.rows.input() - 1;
    const int in_bounds = std::max(std::min(row, last), 0);
    const int moves = is_below(row, last) ? 1 : 0;
    State elements[kTaps];
    POOLKIT_UNROLL
    for (int i = 0; i < kTaps; ++i) {
      elements[i] = policy.to_state(load<T>(taps[i].element), taps[i].info, in_bounds);
      taps[i].element += moves * taps[i].row_bytes;
    }
    Row states;
    POOLKIT_UNROLL
    for (int i = 0; i < kColumnsPerThread; ++i) {
      State state = elements[i * kStride];
      POOLKIT_UNROLL
      for (int j = 1; j < kWindow; ++j) state = policy.combine(state, elements[i * kStride + j]);
      states[i] = Policy::kIsSum && !is_below(row, last + 1) ? policy.identity()
                                                             : policy.end_row(state, row);
    }
    ++row;
    return states;
  }

  __device__ void walk(Taps taps, const Walk& at, T* results, int begin, Check& check) const {
    auto [row, end, column, first_element, offset] = at;
    constexpr int kShared = kWindow - kStride;
    decltype(policy.output_info(0)) infos[kColumnsPerThread];
    POOLKIT_UNROLL
    for (int i = 0; i < kColumnsPerThread; ++i) infos[i] = policy.output_info(column + i);
    int element_row = walks.rows.start(row);
    Row under[kWindow];
    POOLKIT_UNROLL
    for (int j = 0; j < kShared; ++j) under[j] = next_row(taps, element_row);
    POOLKIT_UNROLL_TWO
    for (; row < end; ++row, offset += walks.target.line) {
      POOLKIT_UNROLL
      for (int j = kShared; j < kWindow; ++j) under[j] = next_row(taps, element_row);
      POOLKIT_UNROLL
      for (int i = 0; i < kColumnsPerThread; ++i) {
        State state = under[0][i];
        POOLKIT_UNROLL
        for (int j = 1; j < kWindow; ++j) state = policy.combine(state, under[j][i]);
        check.add(state);
        if (i == 0 || column + i < walks.columns.outputs().divisor())
          policy.write(state, infos[i], row, results, offset + i * walks.lanes.divisor(), begin);
      }
      POOLKIT_UNROLL
      for (int j = 0; j < kShared; ++j) under[j] = under[j + kStride];
    }
  }

  __device__ void recompute_means(const Walk& at, const T* staged, T* results) const {
    const int top = std::max(walks.rows.start(at.row), 0);
    const int lanes = walks.lanes.divisor();
    const int end_column =
        std::min(at.column + kColumnsPerThread, walks.columns.outputs().divisor());
    POOLKIT_NO_UNROLL
    for (int row = at.row; row < at.end_row; ++row) {
      POOLKIT_NO_UNROLL
      for (int column = at.column; column < end_column; ++column) {
        const auto down = walks.rows.undilated_taps(row);
        const auto across = walks.columns.undilated_taps(column);
        const int first_tap =
            at.first_element + (down.first - top) * walks.source.line + across.first * lanes;
        const auto add_window = [&](const auto& add) {
          POOLKIT_NO_UNROLL
          for (int i = 0; i < down.count; ++i) {
            POOLKIT_NO_UNROLL
            for (int j = 0; j < across.count; ++j)
              add(staged[first_tap + i * walks.source.line + j * lanes]);
          }
        };
        const int result =
            at.first_result + (row - at.row) * walks.target.line + (column - at.column) * lanes;
        recompute_mean(results[result], policy.divisor(policy.output_info(column), row),
                       add_window);
      }
    }
  }

  Policy policy;
  ColumnWalks walks;
  const T* source;
  T* target;
};

/// A thread takes as many columns as share one 4-byte bank of shared memory.
constexpr int columns_per_thread(int size) { return 4 / size; }

template <int kWindow, int kStride, class Policy>
Status launch_sliding_rows(const Context& context, const CanonicalGeometry& geometry,
                           const Policy& policy, const std::byte* source, std::byte* target) {
  using T = typename Policy::Element;
  const SlidingRows<Policy, kWindow, kStride> kernel{
      policy, *ColumnWalks::of(context, geometry, sizeof(T), Policy::kColumnsPerThread),
      reinterpret_cast<const T*>(source), reinterpret_cast<T*>(target)};
  return launch(context, kernel, kernel.walks.tiling.blocks(), kernel.walks.bytes);
}

}  // namespace poolkit::cuda
