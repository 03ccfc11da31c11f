// The gradient of any undilated 2-D window over dense planes, as a coloured scatter. A block keeps
// a tile of dx in shared memory, and each thread adds a window's dy to its elements. Windows are
// coloured by their coordinates so that those of one colour are disjoint, and the colours run in
// order with a barrier between them. So there are no atomics, and the tiling never changes the
// result.

#include "cuda/runtime/launch.cuh"
#include "cuda/window/backward/grad_geometry.cuh"
#include "cuda/window/row_tiles.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kColouredThreads = 128;
constexpr int kRowTileBytes = 32 << 10;

int64_t colours_along(const WindowAxis& axis) {
  return std::min(ceil_divide(axis.window, axis.stride), axis.output);
}

// The groups before this one are all padding. There may be any number of them, so no tile includes
// them.
int64_t first_group_of(const WindowAxis& rows) { return rows.before / rows.stride; }

// The layout of shared memory. A tile is counted in groups, and a group is the input rows from the
// start of one row of windows to the start of the next.
struct Buffers {
  Buffers(const WindowCall& call, const CanonicalGeometry& geometry, int64_t planes,
          int64_t groups) {
    const WindowAxis& rows = geometry.axes[kRows].axis;
    const Pitches x_pitches = Pitches::of(geometry, &WindowAxis::input);
    const Pitches y_pitches = Pitches::of(geometry, &WindowAxis::output);
    const auto elements_in = [&](int64_t count) {
      return (planes - 1) * x_pitches.plane + std::min(count, rows.input) * x_pitches.line;
    };
    window_rows = std::min(groups + (rows.window - 1) / rows.stride, rows.output);
    const int64_t windows = (planes - 1) * y_pitches.plane + window_rows * y_pitches.line;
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
  /// Byte offsets in shared memory, which starts with the sums. `argmax` holds either x or the
  /// indices.
  int64_t dy;
  int64_t argmax;
  int64_t bytes;
};

// `kWindow` is the side of square windows whose argmax positions are found in x, or 0 for any
// window.
template <class T, int kWindow>
struct ColouredScatter {
  static constexpr std::string_view kName = "coloured_scatter";
  static constexpr int kThreads = kColouredThreads;
  static constexpr int kLength = kPackLength<T>;

  // A block's parts of the tensors, and their copies in shared memory.
  struct Parts {
    RowTile elements;
    RowTile windows;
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
    /// The offset in the staged dy and indices.
    int offset;
  };

  __device__ void operator()(int64_t block) const {
    const Parts parts = stage_parts(tiling.tile_at(block));
    if (kWindow > 0 || tensors.x != nullptr) {
      for_each_window_by_colour(parts, [&](const Window& window) { find_argmax(parts, window); });
    } else if (indices.are_compact()) {
      for_each_window_by_colour(parts, [&](const Window& window) { read_tap(parts, window); });
    } else if (indices.data != nullptr) {
      for_each_window_by_colour(parts, [&](const Window& window) { read_argmax(parts, window); });
    } else {
      for_each_window_by_colour(parts,
                                [&](const Window& window) { add_average_grad(parts, window); });
    }
    T* target = tensors.dx + x_pitches.begin_of(parts.elements);
    for_each_pack<kThreads>(
        target, x_pitches.count_in(parts.elements),
        [&](int i) { store(target + i, rounded<T>(load<Pack<float, kLength>>(parts.sums + i))); },
        [&](int i) { target[i] = convert<T>(with_canonical_nan(parts.sums[i])); });
  }

  __device__ Parts stage_parts(const RowTile& groups) const {
    const auto rows_between = [&](int first, int end, int limit) {
      const int row = std::min(std::max(first, 0), limit);
      return RowTile{groups.plane, groups.planes, row, std::max(std::min(end, limit) - row, 0)};
    };
    const int first = first_group + groups.row;
    const int end = first + groups.rows;
    const RowTile elements = rows_between(rows.start(first), rows.start(end), rows.input());
    const RowTile windows = rows_between(first - halo, end, rows.outputs().divisor());
    const RowTile under =
        rows_between(rows.start(windows.row),
                     rows.start(windows.row + windows.rows - 1) + rows.window(), rows.input());

    std::byte* memory = shared_memory<std::byte>();
    const int begin = y_pitches.begin_of(windows);
    const int count = y_pitches.count_in(windows);
    const void* argmax = nullptr;
    if (kWindow > 0 || tensors.x != nullptr) {
      argmax = stage<kThreads>(memory + argmax_offset, tensors.x + x_pitches.begin_of(under),
                               x_pitches.count_in(under));
    } else if (indices.are_compact()) {
      argmax = stage<kThreads>(memory + argmax_offset,
                               static_cast<const uint8_t*>(indices.data) + begin, count);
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
    const auto misalignment =
        reinterpret_cast<uintptr_t>(tensors.dx + x_pitches.begin_of(elements)) / sizeof(T) %
        kLength;
    return {elements, windows, under.row, shared_memory<float>() + misalignment, terms, argmax};
  }

  template <class Visit>
  __device__ void for_each_window_by_colour(const Parts& parts, const Visit& visit) const {
    const RowTile& windows = parts.windows;
    const int items = windows.planes * items_in_plane;
    const int first_colour = row_colours.divmod(windows.row).remainder;
    POOLKIT_NO_UNROLL
    for (int row_colour = 0; row_colour < row_colours.divisor(); ++row_colour) {
      const int first =
          row_colour - first_colour + (row_colour < first_colour ? row_colours.divisor() : 0);
      POOLKIT_NO_UNROLL
      for (int column_colour = 0; column_colour < column_colours; ++column_colour) {
        POOLKIT_NO_UNROLL
        for (int item = thread_index(); item < items; item += kThreads) {
          int plane = item;
          const int lane = lanes.take_remainder(plane);
          const int column =
              columns_per_colour.take_remainder(plane) * column_colours + column_colour;
          const int row = rows_per_colour.take_remainder(plane) * row_colours.divisor() + first;
          if (row >= windows.rows || column >= columns.outputs().divisor()) continue;
          visit({plane, windows.row + row, column, lane,
                 plane * y_pitches.plane + row * y_pitches.line + column * lanes.divisor() + lane});
        }
        __syncthreads();
      }
    }
  }

  // `offset_in_tile` counts from the first of the block's rows in the window's plane.
  __device__ void add(const Parts& parts, const Window& window, int offset_in_tile,
                      float term) const {
    if (is_below(offset_in_tile, parts.elements.rows * x_pitches.line))
      parts.sums[window.plane * x_pitches.plane + offset_in_tile] += term;
  }

  __device__ void find_argmax(const Parts& parts, const Window& window) const {
    const T* elements = static_cast<const T*>(parts.argmax) + window.plane * x_pitches.plane;
    const Taps<int> down = rows.undilated_taps(window.row);
    const Taps<int> along = columns.undilated_taps(window.column);
    const int first = (down.first - parts.top_of_x) * x_pitches.line +
                      along.first * lanes.divisor() + window.lane;
    int argmax = first;
    float best = tensors.value_of(elements[first]);
    const auto merge = [&](int row, int column) {
      const int offset_in_tile = first + row * x_pitches.line + column * lanes.divisor();
      const float value = tensors.value_of(elements[offset_in_tile]);
      argmax = replaces_max(value, best) ? offset_in_tile : argmax;
      best = max_or_nan(best, value);
    };
    if constexpr (kWindow > 0) {
      // A tap beyond the window repeats an earlier one.
      POOLKIT_UNROLL
      for (int i = 1; i < kWindow * kWindow; ++i)
        merge(i / kWindow < down.count ? i / kWindow : 0,
              i % kWindow < along.count ? i % kWindow : 0);
    } else {
      POOLKIT_NO_UNROLL
      for (int row = 0; row < down.count; ++row) {
        POOLKIT_NO_UNROLL
        for (int column = 0; column < along.count; ++column) merge(row, column);
      }
    }
    add(parts, window, argmax + (parts.top_of_x - parts.elements.row) * x_pitches.line,
        convert<float>(parts.dy[window.offset]));
  }

  __device__ void read_argmax(const Parts& parts, const Window& window) const {
    const int position = indices.position_of(
        indices.dtype == DType::int32 ? static_cast<const int32_t*>(parts.argmax)[window.offset]
                                      : static_cast<const int64_t*>(parts.argmax)[window.offset]);
    if (position < 0) return;
    const auto [row, column] = width.divmod(position);
    if (is_below(row - rows.start(window.row), rows.window()) &&
        is_below(column - columns.start(window.column), columns.window())) {
      add(parts, window,
          position * lanes.divisor() + window.lane - parts.elements.row * x_pitches.line,
          convert<float>(parts.dy[window.offset]));
    } else {
      tensors.flag_outside_window();
    }
  }

  // `kNoTap`, like any number beyond the last tap, gives a row beyond the window.
  __device__ void read_tap(const Parts& parts, const Window& window) const {
    const auto [down, along] =
        width.divmod(static_cast<const uint8_t*>(parts.argmax)[window.offset]);
    const int column = columns.start(window.column) + along;
    if (down >= rows.window() || !is_below(column, columns.input())) return;
    add(parts, window,
        (rows.start(window.row) + down - parts.elements.row) * x_pitches.line +
            column * lanes.divisor() + window.lane,
        convert<float>(parts.dy[window.offset]));
  }

  __device__ void add_average_grad(const Parts& parts, const Window& window) const {
    const float counted = static_cast<float>(rows.undilated_count(window.row)) *
                          static_cast<float>(columns.undilated_count(window.column));
    const float term = average_grad_of(convert<float>(parts.dy[window.offset]),
                                       fixed_divisor != 0 ? fixed_divisor : counted);
    const Taps<int> along = columns.undilated_taps(window.column);
    const int top = rows.start(window.row) - parts.elements.row;
    const int end = std::min(top + rows.window(), parts.elements.rows);
    float* sums =
        parts.sums + window.plane * x_pitches.plane + along.first * lanes.divisor() + window.lane;
    POOLKIT_NO_UNROLL
    for (int row = std::max(top, 0); row < end; ++row) {
      POOLKIT_NO_UNROLL
      for (int column = 0; column < along.count; ++column)
        sums[row * x_pitches.line + column * lanes.divisor()] += term;
    }
  }

  RowTiling tiling;
  AxisTaps<int> rows;
  AxisTaps<int> columns;
  /// x's pitches are also those of dx, and y's are those of dy and the indices.
  Pitches x_pitches;
  Pitches y_pitches;
  int first_group;
  /// The number of earlier rows of windows that reach into a group.
  int halo;
  Divider<int> row_colours;
  int column_colours;
  Divider<int> lanes;
  Divider<int> columns_per_colour;
  Divider<int> rows_per_colour;
  int items_in_plane;
  /// The width of what indices count over: a plane, or for compact ones a window.
  Divider<int> width;
  int dy_offset;
  int argmax_offset;
  GradTensors<T> tensors;
  IndexReader indices;
  float fixed_divisor;
};

std::optional<RowTiling> row_tiling_of(const Context& context, const WindowCall& call,
                                       const CanonicalGeometry& geometry) {
  const WindowAxis& rows = geometry.axes[kRows].axis;
  const int64_t count = ceil_divide(rows.input + rows.before, rows.stride) - first_group_of(rows);
  return RowTiling::of(context, geometry.plane_count(), count, kRowTileBytes,
                       [&](int64_t planes, int64_t groups) {
                         return Buffers(call, geometry, planes, groups).bytes;
                       });
}

// Whether the rows would fit both with x and with compact indices. Graphs put one in the place of
// the other, so both must get the same kernel, and with it the same order of additions.
bool fits_either_way(const Context& context, WindowCall call, const CanonicalGeometry& geometry) {
  call.index_dtype = DType::uint8;
  return std::ranges::all_of(std::array{WindowKind::argmax_grad, WindowKind::indices_grad},
                             [&](WindowKind kind) {
                               call.desc.kind = kind;
                               return row_tiling_of(context, call, geometry).has_value();
                             });
}

Fit fit_coloured_scatter(const Context& context, const WindowCall& call) {
  const auto geometry =
      has_fast_gradient(call) ? CanonicalGeometry::of(context, call) : std::nullopt;
  if (!geometry || !has_dense_planes(context, call, *geometry)) return Fit::cannot;
  const LoweredAxis& rows = geometry->axes[kRows];
  const LoweredAxis& columns = geometry->axes[kColumns];
  const int64_t colours = colours_along(rows.axis) * colours_along(columns.axis);
  // Dividing dy costs as much error as a few additions.
  if (!has_no_empty_window(rows.axis) || !has_no_empty_window(columns.axis) ||
      rows.axis.before < 0 || !geometry->has_row_major_positions(call.desc) ||
      colours + 4 > kMaxFloat32Additions || !row_tiling_of(context, call, *geometry)) {
    return Fit::cannot;
  }
  if ((call.desc.compact || call.desc.finds_argmax()) && !fits_either_way(context, call, *geometry))
    return Fit::can;
  return !geometry->has_packed_lanes(call) && colours <= 25 && geometry->window_elements() <= 32
             ? Fit::suits
             : Fit::can;
}

template <class T, int kWindow>
Status launch_coloured_scatter(const Context& context, const WindowCall& call,
                               const CanonicalGeometry& geometry, unsigned* outside_window) {
  const WindowAxis& rows = geometry.axes[kRows].axis;
  const WindowAxis& columns = geometry.axes[kColumns].axis;
  const RowTiling tiling = *row_tiling_of(context, call, geometry);
  const Buffers buffers(call, geometry, tiling.largest().planes, tiling.largest().rows);
  const int64_t rows_per_colour = ceil_divide(buffers.window_rows, colours_along(rows));
  const int64_t columns_per_colour = ceil_divide(columns.output, colours_along(columns));
  const ColouredScatter<T, kWindow> kernel{
      .tiling = tiling,
      .rows = {rows, call.desc.count_padding},
      .columns = {columns, call.desc.count_padding},
      .x_pitches = Pitches::of(geometry, &WindowAxis::input),
      .y_pitches = Pitches::of(geometry, &WindowAxis::output),
      .first_group = static_cast<int>(first_group_of(rows)),
      .halo = static_cast<int>((rows.window - 1) / rows.stride),
      .row_colours = Divider<int>(colours_along(rows)),
      .column_colours = static_cast<int>(colours_along(columns)),
      .lanes = Divider<int>(geometry.lane_count()),
      .columns_per_colour = Divider<int>(columns_per_colour),
      .rows_per_colour = Divider<int>(rows_per_colour),
      .items_in_plane =
          static_cast<int>(rows_per_colour * columns_per_colour * geometry.lane_count()),
      .width = Divider<int>(call.desc.compact ? columns.window : columns.input),
      .dy_offset = static_cast<int>(buffers.dy),
      .argmax_offset = static_cast<int>(buffers.argmax),
      .tensors = GradTensors<T>(call, outside_window),
      .indices = IndexReader(call),
      .fixed_divisor = static_cast<float>(call.desc.divisor)};
  return launch(context, kernel, tiling.blocks(), buffers.bytes);
}

Status run_coloured_scatter(const Context& context, const WindowCall& call) {
  const CanonicalGeometry geometry = *CanonicalGeometry::of(context, call);
  const int64_t side = geometry.axes[kRows].axis.window;
  const bool unrolls =
      call.desc.kind == WindowKind::argmax_grad && side == geometry.axes[kColumns].axis.window;
  return gather_or_scatter(context, call, [&](unsigned* outside_window) {
    return for_float32_or_half(call.dtype, [&]<class T>(Tag<T>) {
      if (unrolls && side == 2)
        return launch_coloured_scatter<T, 2>(context, call, geometry, outside_window);
      if (unrolls && side == 3)
        return launch_coloured_scatter<T, 3>(context, call, geometry, outside_window);
      return launch_coloured_scatter<T, 0>(context, call, geometry, outside_window);
    });
  });
}

}  // namespace

extern const WindowKernel kColouredScatterKernel{"coloured_scatter", fit_coloured_scatter,
                                                 run_coloured_scatter};

}  // namespace poolkit::cuda
