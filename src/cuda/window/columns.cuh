// Square windows of a constant size and stride over dense planes. A band comes into shared memory,
// threads walk down its columns and reduce each row once for all windows that hold it, and the
// results leave through shared memory again.
//
// A `Rule` says what is computed. It has an `Element`, a `State` with an `identity` and a
// `combine`, and `kAdds`, all as a reduction has. It can also
//
//     note_tap(column)                 // What it needs to know of a column of elements,
//     note_output(column)              // and of a column of outputs.
//     lift(element, tap's note, row)      // A state.
//     end_row(state, row)              // The state of a window's row, given that of its elements.
//     write(state, output's note, row, copy of the band's results, offset in that, band's offset)
//
// It names the forward `Reduction` that it is made of, or else void. A rule of means also has the
// `divisor(output's note, row)`.
#pragma once

#include "cuda/runtime/launch.cuh"
#include "cuda/window/planes.cuh"
#include "cuda/window/reductions.cuh"
#include "cuda/window/taps.cuh"

namespace poolkit::cuda {

/// What the kernel needs to know of a call, apart from its rule.
struct ColumnWalks {
  static constexpr int kThreads = 128;
  static constexpr int kBandBytes = 24 << 10;
  // The first pack of shared memory holds the zero that sums read in place of padding.
  static constexpr int kZeroBytes = kPackBytes;

  /// Nothing if the rows are too long. A thread takes `abreast` columns.
  static std::optional<ColumnWalks> of(const Context& context, const Frame& frame, int size,
                                       int abreast) {
    const WindowAxis& rows = frame.axes[kRows].axis;
    const Pitches source = Pitches::of(frame, &WindowAxis::input);
    const Pitches target = Pitches::of(frame, &WindowAxis::output);
    const auto source_bytes = [&](int64_t planes, int64_t count) {
      const int64_t elements = std::min((count - 1) * rows.stride + rows.window, rows.input);
      return staged_bytes(((planes - 1) * source.plane + elements * source.line) * size);
    };
    const auto bytes_of = [&](int64_t planes, int64_t count) {
      return kZeroBytes + source_bytes(planes, count) +
             staged_bytes(planes * count * target.line * size);
    };
    const auto cut = BandCut::of(context, frame.plane_count(), rows.output, kBandBytes, bytes_of);
    if (!cut) return std::nullopt;
    const Band& band = cut->largest();
    const int64_t groups = ceil_divide<int64_t>(frame.axes[kColumns].axis.output, abreast);
    const int length = best_length(band.planes * groups * frame.lane_count(), band.rows);
    const int strips = ceil_divide(band.rows, length);
    return ColumnWalks{*cut,
                       {rows, false},
                       {frame.axes[kColumns].axis, false},
                       source,
                       target,
                       Divider<int>(frame.lane_count()),
                       Divider<int>(groups),
                       Divider<int>(strips),
                       length,
                       static_cast<int>(strips * groups * frame.lane_count()),
                       static_cast<int>(kZeroBytes + source_bytes(band.planes, band.rows)),
                       static_cast<int>(bytes_of(band.planes, band.rows))};
  }

  // The length of a walk that leaves few threads idle, given that starting one costs a few rows.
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

  BandCut cut;
  AxisTaps<int> rows;
  AxisTaps<int> columns;
  Pitches source;
  Pitches target;
  Divider<int> lanes;
  /// Of columns that a thread takes together.
  Divider<int> groups;
  Divider<int> strips;
  int length;
  int walks_in_plane;
  /// In shared memory.
  int results_offset;
  int bytes;
};

template <class Rule, int kWindow, int kStride>
struct Columns {
  static constexpr std::string_view kName = Rule::kName;
  static constexpr int kThreads = ColumnWalks::kThreads;
  // As many as have room for their bands on sm_90. Left to choose, nvcc spills in some means.
  static constexpr int kResidentBlocks = kCanOverflow<typename Rule::Reduction> ? 9 : 0;
  using T = typename Rule::Element;
  using State = typename Rule::State;
  static constexpr int kAbreast = Rule::kAbreast;
  static constexpr int kTaps = (kAbreast - 1) * kStride + kWindow;
  using Row = std::array<State, kAbreast>;

  // Where a tap is in the next row, and how many bytes it moves with each.
  struct Tap {
    const std::byte* element;
    int stride;
    decltype(std::declval<Rule>().note_tap(0)) note;
  };
  using Taps = std::array<Tap, kTaps>;
  using Check = OverflowCheck<typename Rule::Reduction>;

  // Rows of outputs in `kAbreast` columns. In shared memory, `first_element` starts the first real
  // row under them.
  struct Walk {
    int row;
    int end_row;
    int column;
    int first_element;
    int first_result;
  };

  __device__ void operator()(int64_t block) const {
    const Band band = walks.cut.band_of(block);
    const int top = std::max(walks.rows.start(band.row), 0);
    const int end =
        std::min(walks.rows.start(band.row + band.rows - 1) + kWindow, walks.rows.input());
    const Band elements{band.plane, band.planes, top, end - top};
    std::byte* memory = shared_memory<std::byte>();
    const T* staged =
        stage<kThreads>(memory + ColumnWalks::kZeroBytes, source + walks.source.begin_of(elements),
                        walks.source.count_in(elements));
    if (Rule::kAdds && thread_index() == 0) store(memory, uint32_t{0});
    const int begin = walks.target.begin_of(band);
    T* results = place_of_copy(memory + walks.results_offset, target + begin);
    finish_staging();

    Check check;
    for_each_walk(band, top, [&](const Walk& at) {
      walk(taps_of(staged + at.first_element, at.column), at, results, begin, check);
    });
    if constexpr (kCanOverflow<typename Rule::Reduction>) {
      if (check.failed())
        for_each_walk(band, top, [&](const Walk& at) { redo_means(at, staged, results); });
    }
    unstage<kThreads>(target + begin, results, walks.target.count_in(band));
  }

  // The thread's walks. `top` is the first row of elements in shared memory.
  template <class Visit>
  __device__ void for_each_walk(const Band& band, int top, const Visit& visit) const {
    POOLKIT_NO_UNROLL
    for (int item = thread_index(); item < band.planes * walks.walks_in_plane; item += kThreads) {
      int plane = item;
      const int lane = walks.lanes.take_digit(plane);
      const int column = walks.groups.take_digit(plane) * kAbreast;
      const int skipped = walks.strips.take_digit(plane) * walks.length;
      const int row = band.row + skipped;
      if (skipped >= band.rows) continue;
      const int first_element = plane * walks.source.plane +
                                (std::max(walks.rows.start(row), 0) - top) * walks.source.line +
                                lane;
      const int first_result = plane * walks.target.plane + skipped * walks.target.line +
                               column * walks.lanes.divisor() + lane;
      visit(Walk{row, row + std::min(walks.length, band.rows - skipped), column, first_element,
                 first_result});
    }
  }

  // A tap outside stays on the zero, or else takes the nearest element, which is in its window too.
  __device__ Taps taps_of(const T* line, int first_column) const {
    constexpr int kSize = sizeof(T);
    Taps taps;
    POOLKIT_UNROLL
    for (int i = 0; i < kTaps; ++i) {
      const int wanted = walks.columns.start(first_column) + i;
      const int column = std::max(std::min(wanted, walks.columns.input() - 1), 0);
      const bool moves = !Rule::kAdds || column == wanted;
      taps[i] = {moves ? reinterpret_cast<const std::byte*>(line + column * walks.lanes.divisor())
                       : shared_memory<std::byte>(),
                 moves ? walks.source.line * kSize : 0, rule.note_tap(column)};
    }
    return taps;
  }

  // A row outside takes the nearest too, so that no load waits behind a branch.
  __device__ Row next_row(Taps& taps, int& row) const {
    const int last = walks.rows.input() - 1;
    const int real = std::max(std::min(row, last), 0);
    const int moves = is_below(row, last) ? 1 : 0;
    State elements[kTaps];
    POOLKIT_UNROLL
    for (int i = 0; i < kTaps; ++i) {
      elements[i] = rule.lift(load<T>(taps[i].element), taps[i].note, real);
      taps[i].element += moves * taps[i].stride;
    }
    Row states;
    POOLKIT_UNROLL
    for (int i = 0; i < kAbreast; ++i) {
      State state = elements[i * kStride];
      POOLKIT_UNROLL
      for (int j = 1; j < kWindow; ++j) state = rule.combine(state, elements[i * kStride + j]);
      states[i] =
          Rule::kAdds && !is_below(row, last + 1) ? rule.identity() : rule.end_row(state, row);
    }
    ++row;
    return states;
  }

  __device__ void walk(Taps taps, const Walk& at, T* results, int begin, Check& check) const {
    auto [row, end, column, first_element, offset] = at;
    constexpr int kShared = kWindow - kStride;
    decltype(rule.note_output(0)) notes[kAbreast];
    POOLKIT_UNROLL
    for (int i = 0; i < kAbreast; ++i) notes[i] = rule.note_output(column + i);
    int element_row = walks.rows.start(row);
    Row under[kWindow];
    POOLKIT_UNROLL
    for (int j = 0; j < kShared; ++j) under[j] = next_row(taps, element_row);
    POOLKIT_UNROLL_TWO
    for (; row < end; ++row, offset += walks.target.line) {
      POOLKIT_UNROLL
      for (int j = kShared; j < kWindow; ++j) under[j] = next_row(taps, element_row);
      POOLKIT_UNROLL
      for (int i = 0; i < kAbreast; ++i) {
        State state = under[0][i];
        POOLKIT_UNROLL
        for (int j = 1; j < kWindow; ++j) state = rule.combine(state, under[j][i]);
        check.note(state);
        if (i == 0 || column + i < walks.columns.outputs().divisor())
          rule.write(state, notes[i], row, results, offset + i * walks.lanes.divisor(), begin);
      }
      POOLKIT_UNROLL
      for (int j = 0; j < kShared; ++j) under[j] = under[j + kStride];
    }
  }

  __device__ void redo_means(const Walk& at, const T* staged, T* results) const {
    const int top = std::max(walks.rows.start(at.row), 0);
    const int lanes = walks.lanes.divisor();
    const int end_column = std::min(at.column + kAbreast, walks.columns.outputs().divisor());
    POOLKIT_NO_UNROLL
    for (int row = at.row; row < at.end_row; ++row) {
      POOLKIT_NO_UNROLL
      for (int column = at.column; column < end_column; ++column) {
        const auto down = walks.rows.taps_plainly(row);
        const auto across = walks.columns.taps_plainly(column);
        const int corner =
            at.first_element + (down.first - top) * walks.source.line + across.first * lanes;
        const auto add_window = [&](const auto& add) {
          POOLKIT_NO_UNROLL
          for (int i = 0; i < down.count; ++i) {
            POOLKIT_NO_UNROLL
            for (int j = 0; j < across.count; ++j)
              add(staged[corner + i * walks.source.line + j * lanes]);
          }
        };
        const int result =
            at.first_result + (row - at.row) * walks.target.line + (column - at.column) * lanes;
        redo_mean(results[result], rule.divisor(rule.note_output(column), row), add_window);
      }
    }
  }

  Rule rule;
  ColumnWalks walks;
  const T* source;
  T* target;
};

/// The columns that a thread takes together: as many as share a bank of shared memory.
constexpr int columns_abreast(int size) { return 4 / size; }

template <int kWindow, int kStride, class Rule>
Status walk_columns(const Context& context, const Frame& frame, const Rule& rule,
                    const std::byte* source, std::byte* target) {
  using T = typename Rule::Element;
  const Columns<Rule, kWindow, kStride> kernel{
      rule, *ColumnWalks::of(context, frame, sizeof(T), Rule::kAbreast),
      reinterpret_cast<const T*>(source), reinterpret_cast<T*>(target)};
  return launch(context, kernel, kernel.walks.cut.blocks(), kernel.walks.bytes);
}

}  // namespace poolkit::cuda
