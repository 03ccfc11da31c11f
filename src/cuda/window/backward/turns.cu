// The gradient of any plain window over dense planes. A block keeps a band of dx in shared memory,
// and each thread adds a window's dy to its elements. Windows take turns by their place in the
// plane, such that those of one turn are disjoint. So there are no atomics, and the cut never
// shows.

#include "cuda/runtime/launch.cuh"
#include "cuda/window/backward/frame.cuh"
#include "cuda/window/planes.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kTurnsThreads = 128;
constexpr int kBandBytes = 32 << 10;

int64_t turns_along(const WindowAxis& axis) {
  return std::min(ceil_divide(axis.window, axis.stride), axis.output);
}

// Groups above this one are all padding. There may be any number of them, so no band has them.
int64_t first_group_of(const WindowAxis& rows) { return rows.before / rows.stride; }

// A band's rows are groups: the `stride` rows of elements at which a row of windows starts.
struct Buffers {
  Buffers(const WindowCall& call, const Frame& frame, int64_t planes, int64_t groups) {
    const WindowAxis& rows = frame.axes[kRows].axis;
    const Pitches large = Pitches::of(frame, &WindowAxis::input);
    const Pitches small = Pitches::of(frame, &WindowAxis::output);
    const auto elements_in = [&](int64_t count) {
      return (planes - 1) * large.plane + std::min(count, rows.input) * large.line;
    };
    window_rows = std::min(groups + (rows.window - 1) / rows.stride, rows.output);
    const int64_t windows = (planes - 1) * small.plane + window_rows * small.line;
    const int size = size_of(call.dtype);
    dy = staged_bytes(elements_in(groups * rows.stride) * size) / size * int{sizeof(float)};
    bytes = argmax = dy + staged_bytes(windows * size);
    if (call.desc.kind == WindowKind::indices_grad) {
      bytes += staged_bytes(windows * size_of(call.index_dtype));
    } else if (call.desc.kind == WindowKind::argmax_grad) {
      bytes += staged_bytes(elements_in((window_rows - 1) * rows.stride + rows.window) * size);
    }
  }

  int64_t window_rows;
  /// Where things start in shared memory, after the sums. Argmax positions come from x or from
  /// indices.
  int64_t dy;
  int64_t argmax;
  int64_t bytes;
};

// `kWindow` is the side of square windows whose argmax positions are found in x, or 0 for any
// window.
template <class T, int kWindow>
struct Turns {
  static constexpr std::string_view kName = "turns";
  static constexpr int kThreads = kTurnsThreads;
  static constexpr int kLength = kPackLength<T>;

  // A block's parts of the tensors, and their copies in shared memory.
  struct Parts {
    Band elements;
    Band windows;
    int top_of_x;
    float* sums;
    const T* dy;
    const void* argmax;
  };

  struct Window {
    int plane;
    int row;
    int column;
    int lane;
    /// In the copies of dy and the indices.
    int offset;
  };

  __device__ void operator()(int64_t block) const {
    const Parts parts = stage_parts(cut.band_of(block));
    if (kWindow > 0 || tensors.x != nullptr) {
      take_turns(parts, [&](const Window& window) { find_argmax(parts, window); });
    } else if (indices.data != nullptr) {
      take_turns(parts, [&](const Window& window) { read_argmax(parts, window); });
    } else {
      take_turns(parts, [&](const Window& window) { spread(parts, window); });
    }
    T* target = tensors.dx + large.begin_of(parts.elements);
    share_stretch<kThreads>(
        target, large.count_in(parts.elements),
        [&](int i) { store(target + i, rounded<T>(load<Pack<float, kLength>>(parts.sums + i))); },
        [&](int i) { target[i] = convert<T>(parts.sums[i]); });
  }

  __device__ Parts stage_parts(const Band& groups) const {
    const auto rows_between = [&](int first, int end, int limit) {
      const int row = std::min(std::max(first, 0), limit);
      return Band{groups.plane, groups.planes, row, std::max(std::min(end, limit) - row, 0)};
    };
    const int first = first_group + groups.row;
    const int end = first + groups.rows;
    const Band elements = rows_between(rows.start(first), rows.start(end), rows.input());
    const Band windows = rows_between(first - earlier, end, rows.outputs().divisor());
    const Band under =
        rows_between(rows.start(windows.row),
                     rows.start(windows.row + windows.rows - 1) + rows.window(), rows.input());

    std::byte* memory = shared_memory<std::byte>();
    const int begin = small.begin_of(windows);
    const int count = small.count_in(windows);
    const void* argmax = nullptr;
    if (kWindow > 0 || tensors.x != nullptr) {
      argmax = stage<kThreads>(memory + argmax_offset, tensors.x + large.begin_of(under),
                               large.count_in(under));
    } else if (indices.data != nullptr) {
      const int words = indices.dtype == DType::int32 ? 1 : 2;
      argmax = stage<kThreads>(memory + argmax_offset,
                               static_cast<const int32_t*>(indices.data) + int64_t{begin} * words,
                               count * words);
    }
    const T* terms = stage<kThreads>(memory + dy_offset, tensors.dy + begin, count);
    POOLKIT_NO_UNROLL
    for (int i = thread_index() * kPackBytes; i < dy_offset; i += kThreads * kPackBytes)
      store(memory + i, uint4{});
    finish_staging();
    const auto skew =
        reinterpret_cast<uintptr_t>(tensors.dx + large.begin_of(elements)) / sizeof(T) % kLength;
    return {elements, windows, under.row, shared_memory<float>() + skew, terms, argmax};
  }

  template <class Visit>
  __device__ void take_turns(const Parts& parts, const Visit& visit) const {
    const Band& windows = parts.windows;
    const int items = windows.planes * items_in_plane;
    const int first_turn = row_turns.split(windows.row).remainder;
    POOLKIT_NO_UNROLL
    for (int row_turn = 0; row_turn < row_turns.divisor(); ++row_turn) {
      const int first = row_turn - first_turn + (row_turn < first_turn ? row_turns.divisor() : 0);
      POOLKIT_NO_UNROLL
      for (int column_turn = 0; column_turn < column_turns; ++column_turn) {
        POOLKIT_NO_UNROLL
        for (int item = thread_index(); item < items; item += kThreads) {
          int plane = item;
          const int lane = lanes.take_digit(plane);
          const int column = columns_in_turn.take_digit(plane) * column_turns + column_turn;
          const int row = rows_in_turn.take_digit(plane) * row_turns.divisor() + first;
          if (row >= windows.rows || column >= columns.outputs().divisor()) continue;
          visit({plane, windows.row + row, column, lane,
                 plane * small.plane + row * small.line + column * lanes.divisor() + lane});
        }
        __syncthreads();
      }
    }
  }

  // `place` counts from the first of the block's rows in the window's plane.
  __device__ void add(const Parts& parts, const Window& window, int place, float term) const {
    if (is_below(place, parts.elements.rows * large.line))
      parts.sums[window.plane * large.plane + place] += term;
  }

  __device__ void find_argmax(const Parts& parts, const Window& window) const {
    const T* elements = static_cast<const T*>(parts.argmax) + window.plane * large.plane;
    const Taps<int> down = rows.taps_plainly(window.row);
    const Taps<int> along = columns.taps_plainly(window.column);
    const int first =
        (down.first - parts.top_of_x) * large.line + along.first * lanes.divisor() + window.lane;
    int argmax = first;
    float best = tensors.value_of(elements[first]);
    const auto meet = [&](int row, int column) {
      const int place = first + row * large.line + column * lanes.divisor();
      const float value = tensors.value_of(elements[place]);
      argmax = beats(value, best) ? place : argmax;
      best = max_or_nan(best, value);
    };
    if constexpr (kWindow > 0) {
      // A tap beyond the window repeats an earlier one.
      POOLKIT_UNROLL
      for (int i = 1; i < kWindow * kWindow; ++i)
        meet(i / kWindow < down.count ? i / kWindow : 0,
             i % kWindow < along.count ? i % kWindow : 0);
    } else {
      POOLKIT_NO_UNROLL
      for (int row = 0; row < down.count; ++row) {
        POOLKIT_NO_UNROLL
        for (int column = 0; column < along.count; ++column) meet(row, column);
      }
    }
    add(parts, window, argmax + (parts.top_of_x - parts.elements.row) * large.line,
        convert<float>(parts.dy[window.offset]));
  }

  __device__ void read_argmax(const Parts& parts, const Window& window) const {
    const int position = indices.position_of(
        indices.dtype == DType::int32 ? static_cast<const int32_t*>(parts.argmax)[window.offset]
                                      : static_cast<const int64_t*>(parts.argmax)[window.offset]);
    if (position < 0) return;
    const auto [row, column] = width.split(position);
    if (is_below(row - rows.start(window.row), rows.window()) &&
        is_below(column - columns.start(window.column), columns.window())) {
      add(parts, window, position * lanes.divisor() + window.lane - parts.elements.row * large.line,
          convert<float>(parts.dy[window.offset]));
    } else {
      tensors.note_misplaced();
    }
  }

  __device__ void spread(const Parts& parts, const Window& window) const {
    const float counted = static_cast<float>(rows.counted_plainly(window.row)) *
                          static_cast<float>(columns.counted_plainly(window.column));
    const float share = share_of(convert<float>(parts.dy[window.offset]),
                                 fixed_divisor != 0 ? fixed_divisor : counted);
    const Taps<int> along = columns.taps_plainly(window.column);
    const int top = rows.start(window.row) - parts.elements.row;
    const int end = std::min(top + rows.window(), parts.elements.rows);
    float* sums =
        parts.sums + window.plane * large.plane + along.first * lanes.divisor() + window.lane;
    POOLKIT_NO_UNROLL
    for (int row = std::max(top, 0); row < end; ++row) {
      POOLKIT_NO_UNROLL
      for (int column = 0; column < along.count; ++column)
        sums[row * large.line + column * lanes.divisor()] += share;
    }
  }

  BandCut cut;
  AxisTaps<int> rows;
  AxisTaps<int> columns;
  /// Of x and dx, and of dy and the indices.
  Pitches large;
  Pitches small;
  int first_group;
  /// The rows of windows that reach a group from above.
  int earlier;
  Divider<int> row_turns;
  int column_turns;
  Divider<int> lanes;
  Divider<int> columns_in_turn;
  Divider<int> rows_in_turn;
  int items_in_plane;
  Divider<int> width;
  int dy_offset;
  int argmax_offset;
  GradTensors<T> tensors;
  IndexReader indices;
  float fixed_divisor;
};

std::optional<BandCut> cut_of(const Context& context, const WindowCall& call, const Frame& frame) {
  const WindowAxis& rows = frame.axes[kRows].axis;
  const int64_t count = ceil_divide(rows.input + rows.before, rows.stride) - first_group_of(rows);
  return BandCut::of(
      context, frame.plane_count(), count, kBandBytes,
      [&](int64_t planes, int64_t groups) { return Buffers(call, frame, planes, groups).bytes; });
}

Fit fit_turns(const Context& context, const WindowCall& call) {
  const auto frame = has_fast_gradient(call) ? Frame::of(context, call) : std::nullopt;
  if (!frame || !has_dense_planes(context, call, *frame)) return Fit::cannot;
  const LoweredAxis& rows = frame->axes[kRows];
  const LoweredAxis& columns = frame->axes[kColumns];
  const int64_t turns = turns_along(rows.axis) * turns_along(columns.axis);
  // A share has the error of a few additions.
  if (!has_no_empty_window(rows.axis) || !has_no_empty_window(columns.axis) ||
      rows.axis.before < 0 || !frame->goes_by_rows(call.desc.kind) ||
      turns + 4 > kMaxNarrowAdditions || !cut_of(context, call, *frame)) {
    return Fit::cannot;
  }
  return !frame->has_packed_lanes(call) && turns <= 25 && frame->window_elements() <= 32
             ? Fit::suits
             : Fit::can;
}

template <class T, int kWindow>
Status launch_turns(const Context& context, const WindowCall& call, const Frame& frame,
                    unsigned* misplaced) {
  const WindowAxis& rows = frame.axes[kRows].axis;
  const WindowAxis& columns = frame.axes[kColumns].axis;
  const BandCut cut = *cut_of(context, call, frame);
  const Buffers buffers(call, frame, cut.largest().planes, cut.largest().rows);
  const int64_t rows_in_turn = ceil_divide(buffers.window_rows, turns_along(rows));
  const int64_t columns_in_turn = ceil_divide(columns.output, turns_along(columns));
  const Turns<T, kWindow> kernel{
      .cut = cut,
      .rows = {rows, call.desc.count_padding},
      .columns = {columns, call.desc.count_padding},
      .large = Pitches::of(frame, &WindowAxis::input),
      .small = Pitches::of(frame, &WindowAxis::output),
      .first_group = static_cast<int>(first_group_of(rows)),
      .earlier = static_cast<int>((rows.window - 1) / rows.stride),
      .row_turns = Divider<int>(turns_along(rows)),
      .column_turns = static_cast<int>(turns_along(columns)),
      .lanes = Divider<int>(frame.lane_count()),
      .columns_in_turn = Divider<int>(columns_in_turn),
      .rows_in_turn = Divider<int>(rows_in_turn),
      .items_in_plane = static_cast<int>(rows_in_turn * columns_in_turn * frame.lane_count()),
      .width = Divider<int>(columns.input),
      .dy_offset = static_cast<int>(buffers.dy),
      .argmax_offset = static_cast<int>(buffers.argmax),
      .tensors = GradTensors<T>(call, misplaced),
      .indices = IndexReader(call),
      .fixed_divisor = static_cast<float>(call.desc.divisor)};
  return launch(context, kernel, cut.blocks(), buffers.bytes);
}

Status run_turns(const Context& context, const WindowCall& call) {
  const Frame frame = *Frame::of(context, call);
  const int64_t side = frame.axes[kRows].axis.window;
  const bool unrolls =
      call.desc.kind == WindowKind::argmax_grad && side == frame.axes[kColumns].axis.window;
  return gather_or_scatter(context, call, [&](unsigned* misplaced) {
    return for_narrow_type(call.dtype, [&]<class T>(Tag<T>) {
      if (unrolls && side == 2) return launch_turns<T, 2>(context, call, frame, misplaced);
      if (unrolls && side == 3) return launch_turns<T, 3>(context, call, frame, misplaced);
      return launch_turns<T, 0>(context, call, frame, misplaced);
    });
  });
}

}  // namespace

extern const WindowKernel kTurnsKernel{"turns", fit_turns, run_turns};

}  // namespace poolkit::cuda
