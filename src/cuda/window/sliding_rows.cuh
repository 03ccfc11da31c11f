// Square windows of a constant size and stride over dense planes, an element at a time. As a thread
// walks down its columns, it reduces each row once for all the windows that contain it.
//
// A `Policy` says what is computed. Like a reduction, it has an `Element`, a `State`, `identity`,
// `combine` and `kIsSum`. It also has
//
//     tap_info(column)              // What to precompute for a column of the input.
//     output_info(column)           // What to precompute for a column of the output.
//     to_state(element, tap_info)   // The state of one element.
//     end_row(state, row, in_tile)  // Finishes a row of a window, given the row's two numbers.
//     write(state, output_info, row, tile, offset in the tile's results)
//
// Its `Reduction` is the forward reduction that it wraps, or void. A policy for means also has
// `divisor(output_info, row)`.
#pragma once

#include "cuda/runtime/launch.cuh"
#include "cuda/window/column_walks.cuh"
#include "cuda/window/reductions.cuh"

namespace poolkit::cuda {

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

  __device__ void operator()(int64_t block) const {
    const StagedTile<T> tile = walks.stage_tile(block, source, target);
    Check check;
    walks.for_each_walk<kColumnsPerThread>(tile, [&](const Walk& at) { walk(tile, at, check); });
    if constexpr (kCanOverflow<typename Policy::Reduction>) {
      if (check.failed()) {
        walks.for_each_walk<kColumnsPerThread>(
            tile, [&](const Walk& at) { recompute_means(at, tile.elements, tile.results); });
      }
    }
    walks.unstage_tile(tile, target);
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
  // `in_tile` is the number of that clamped row among those that are staged.
  __device__ Row next_row(Taps& taps, int& row, int& in_tile) const {
    const int last = walks.rows.input() - 1;
    const int moves = is_below(row, last) ? 1 : 0;
    State elements[kTaps];
    POOLKIT_UNROLL
    for (int i = 0; i < kTaps; ++i) {
      elements[i] = policy.to_state(load<T>(taps[i].element), taps[i].info);
      taps[i].element += moves * taps[i].row_bytes;
    }
    Row states;
    POOLKIT_UNROLL
    for (int i = 0; i < kColumnsPerThread; ++i) {
      State state = elements[i * kStride];
      POOLKIT_UNROLL
      for (int j = 1; j < kWindow; ++j) state = policy.combine(state, elements[i * kStride + j]);
      states[i] = Policy::kIsSum && !is_below(row, last + 1) ? policy.identity()
                                                             : policy.end_row(state, row, in_tile);
    }
    ++row;
    in_tile += moves;
    return states;
  }

  __device__ void walk(const StagedTile<T>& tile, const Walk& at, Check& check) const {
    auto [row, end, column, first_element, offset] = at;
    Taps taps = taps_of(tile.elements + first_element, column);
    constexpr int kShared = kWindow - kStride;
    decltype(policy.output_info(0)) infos[kColumnsPerThread];
    POOLKIT_UNROLL
    for (int i = 0; i < kColumnsPerThread; ++i) infos[i] = policy.output_info(column + i);
    int element_row = walks.rows.start(row);
    int in_tile = std::max(element_row, 0) - tile.top;
    Row under[kWindow];
    POOLKIT_UNROLL
    for (int j = 0; j < kShared; ++j) under[j] = next_row(taps, element_row, in_tile);
    POOLKIT_UNROLL_TWO
    for (; row < end; ++row, offset += walks.target.line) {
      POOLKIT_UNROLL
      for (int j = kShared; j < kWindow; ++j) under[j] = next_row(taps, element_row, in_tile);
      POOLKIT_UNROLL
      for (int i = 0; i < kColumnsPerThread; ++i) {
        State state = under[0][i];
        POOLKIT_UNROLL
        for (int j = 1; j < kWindow; ++j) state = policy.combine(state, under[j][i]);
        check.add(state);
        if (i == 0 || column + i < walks.columns.outputs().divisor())
          policy.write(state, infos[i], row, tile, offset + i * walks.lanes.divisor());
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
