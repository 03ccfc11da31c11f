// The gradient of maxima and minima over the common squares, from x or from indices, in any layout.
//
// A block first records an entry in shared memory for each window over its tile of dx: the window's
// dy, and which tap is its argmax. Each thread then goes down a column of dx, and adds up the dy of
// the windows whose argmax each element is.
#pragma once

#include "cuda/window/backward/grad_geometry.cuh"

namespace poolkit::cuda {

/// How blocks divide dx: by planes, by groups along the rows and the columns, and by packs of
/// lanes.
struct Tiling {
  /// The tiling along one of those axes.
  struct AxisTiling {
    int first = 0;
    int end = 1;
    int in_tile = 1;
    Divider<int> tiles{};

    /// Takes this axis's tile number out of the block index `rest`, and returns where that tile
    /// starts.
    __device__ int take_start(int& rest) const {
      return first + tiles.take_remainder(rest) * in_tile;
    }
  };

  AxisTiling planes;
  AxisTiling rows;
  AxisTiling columns;
  AxisTiling packs;
  /// The remaining members describe one tile. A line is one of its rows, with all columns and
  /// packs.
  Divider<int> pack_count{};
  Divider<int> line_windows{};
  Divider<int> line_elements{};
  /// A thread records a run of windows down a column, and writes a strip of groups.
  Divider<int> runs{};
  Divider<int> strips{};
  int strip_groups = 1;
  int entries = 0;
};

template <class T, int kLanes, class Shape>
struct ArgmaxTiles {
  static constexpr std::string_view kName = "argmax_tiles";
  static constexpr int kThreads = 256;
  // A run of single lanes holds up to 27 elements at once.
  static constexpr int kResidentBlocks = kLanes == 1 ? 4 : kLanes == 4 ? 3 : 2;
  static constexpr int kWindow = Shape::kWindow;
  static constexpr int kStride = Shape::kStride;
  static constexpr int kHalo = Shape::kHalo;
  // A run is as long as the registers allow.
  static constexpr int kRun = kLanes == 1 ? 4 : kStride == 1 ? 2 : 1;

  using Elements = Pack<T, kLanes>;
  /// A tap number, in as many bytes as an element.
  using Code = Word<sizeof(T)>;
  using Codes = Pack<Code, kLanes>;
  using Sums = Pack<float, kLanes>;

  struct TileOrigin {
    int plane;
    int row;
    int column;
    int pack;
  };

  // Where a run of windows starts. Windows out of range are clamped to the nearest one.
  struct Run {
    GradOffsets origin;
    int row;
    int column;
  };

  __device__ void operator()(int64_t block) const {
    int rest = static_cast<int>(block);
    TileOrigin tile_origin{};
    tile_origin.pack = tiling.packs.take_start(rest);
    tile_origin.column = tiling.columns.take_start(rest);
    tile_origin.row = tiling.rows.take_start(rest);
    tile_origin.plane = rest * tiling.planes.in_tile;
    const int planes = std::min(tiling.planes.in_tile, tiling.planes.end - tile_origin.plane);

    const int runs = planes * tiling.runs.divisor() * tiling.line_windows.divisor();
    POOLKIT_NO_UNROLL
    for (int item = thread_index(); item < runs; item += kThreads) record_run(tile_origin, item);
    __syncthreads();
    const int strips = planes * tiling.strips.divisor() * tiling.line_elements.divisor();
    POOLKIT_NO_UNROLL
    for (int item = thread_index(); item < strips; item += kThreads) write_strip(tile_origin, item);
  }

  __device__ Elements* shared_terms() const { return shared_memory<Elements>(); }
  __device__ Codes* shared_codes() const { return shared_memory<Codes>() + tiling.entries; }

  __device__ void record_run(const TileOrigin& tile_origin, int item) const {
    const int line = tiling.line_windows.divisor();
    const auto [number, offset_in_tile] = tiling.line_windows.divmod(item);
    const auto [plane, run_in_plane] = tiling.runs.divmod(number);
    const auto [column, pack] = tiling.pack_count.divmod(offset_in_tile);
    if (tile_origin.pack + pack >= tiling.packs.end) return;
    const Run run{geometry.origin(tile_origin.plane + plane, (tile_origin.pack + pack) * kLanes),
                  tile_origin.row - kHalo + run_in_plane * kRun,
                  tile_origin.column - kHalo + column};

    Elements terms[kRun];
    POOLKIT_UNROLL
    for (int i = 0; i < kRun; ++i) {
      terms[i] =
          load_input<Elements>(tensors.dy + run.origin.y + offset_of(run, i, &GradOffsets::y));
    }
    Codes codes[kRun];
    if (tensors.x != nullptr) {
      find_argmax(run, codes);
    } else if (geometry.indices.are_compact()) {
      read_taps(run, codes);
    } else if (geometry.indices.dtype == DType::int32) {
      read_argmax<int32_t>(run, codes);
    } else {
      read_argmax<int64_t>(run, codes);
    }
    POOLKIT_UNROLL
    for (int i = 0; i < kRun; ++i) {
      // Choosing between two whole packs would put both on the stack.
      POOLKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) codes[i][lane] |= exists(run, i) ? 0 : kNoTap;
      const int entry = (number * kRun + i) * line + offset_in_tile;
      store(shared_terms() + entry, terms[i]);
      store(shared_codes() + entry, codes[i]);
    }
  }

  __device__ static int clamped(int value, int end) {
    return std::max(std::min(value, end - 1), 0);
  }
  __device__ int outputs(int axis) const { return geometry.axes[axis].outputs().divisor(); }

  __device__ bool exists(const Run& run, int i) const {
    return is_below(run.row + i, outputs(kRows)) && is_below(run.column, outputs(kColumns));
  }

  __device__ int offset_of(const Run& run, int i, int GradOffsets::* tensor) const {
    return clamped(run.row + i, outputs(kRows)) * geometry.strides[kRows].*tensor +
           clamped(run.column, outputs(kColumns)) * geometry.strides[kColumns].*tensor;
  }

  struct Best {
    Pack<float, kLanes> value;
    Pack<int, kLanes> code;

    // Keeps the first NaN, or else the first maximum.
    __device__ void merge(const Best& later) {
      POOLKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        const bool loses = replaces_max(later.value[lane], value[lane]);
        value[lane] = loses ? later.value[lane] : value[lane];
        code[lane] = loses ? later.code[lane] : code[lane];
      }
    }
  };

  // A tap in the padding is clamped to the nearest element, which is in the same window, so that no
  // load waits behind a branch.
  __device__ void find_argmax(const Run& run, Codes (&codes)[kRun]) const {
    constexpr int kElementRows = (kRun - 1) * kStride + kWindow;
    const int top = geometry.axes[kRows].start(run.row);
    const int left = geometry.axes[kColumns].start(run.column);
    Best across[kElementRows];
    POOLKIT_UNROLL
    for (int i = 0; i < kElementRows; ++i) {
      const int row = clamped(top + i, geometry.axes[kRows].input());
      POOLKIT_UNROLL
      for (int j = 0; j < kWindow; ++j) {
        const int column = clamped(left + j, geometry.axes[kColumns].input());
        const auto elements =
            load_input<Elements>(tensors.x + (run.origin.x + column * geometry.strides[kColumns].x +
                                              row * geometry.strides[kRows].x));
        Best tap;
        POOLKIT_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
          tap.value[lane] = tensors.value_of(elements[lane]);
          tap.code[lane] = (row - top) * kWindow + column - left;
        }
        if (j == 0) across[i] = tap;
        if (j > 0) across[i].merge(tap);
      }
    }
    POOLKIT_UNROLL
    for (int i = 0; i < kRun; ++i) {
      Best best = across[i * kStride];
      POOLKIT_UNROLL
      for (int j = 1; j < kWindow; ++j) best.merge(across[i * kStride + j]);
      POOLKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane)
        codes[i][lane] = static_cast<Code>(best.code[lane] - i * kStride * kWindow);
    }
  }

  __device__ void read_taps(const Run& run, Codes (&codes)[kRun]) const {
    const auto* indices = static_cast<const uint8_t*>(geometry.indices.data) + run.origin.index;
    POOLKIT_UNROLL
    for (int i = 0; i < kRun; ++i) {
      const auto taps =
          load_input<Pack<uint8_t, kLanes>>(indices + offset_of(run, i, &GradOffsets::index));
      POOLKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) codes[i][lane] = taps[lane];
    }
  }

  template <class Index>
  __device__ void read_argmax(const Run& run, Codes (&codes)[kRun]) const {
    const int left = geometry.axes[kColumns].start(run.column);
    bool any_outside_window = false;
    POOLKIT_UNROLL
    for (int i = 0; i < kRun; ++i) {
      const int top = geometry.axes[kRows].start(run.row + i);
      const auto positions = geometry.indices.template positions_at<Index, kLanes>(
          run.origin.index + offset_of(run, i, &GradOffsets::index));
      POOLKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        const int position = positions[lane] - run.origin.position;
        const bool named = is_below(position, elements_in_plane);
        const auto [row, column] = width.divmod(named ? position : 0);
        const bool inside =
            named && is_below(row - top, kWindow) && is_below(column - left, kWindow);
        codes[i][lane] = static_cast<Code>(inside ? (row - top) * kWindow + column - left : kNoTap);
        any_outside_window |= !inside && positions[lane] >= 0 && exists(run, i);
      }
    }
    if (any_outside_window) tensors.flag_outside_window();
  }

  __device__ void write_strip(const TileOrigin& tile_origin, int item) const {
    const AxisTaps<int>& rows = geometry.axes[kRows];
    const int line = tiling.line_windows.divisor();
    const auto [number, offset_in_tile] = tiling.line_elements.divmod(item);
    const auto [plane, strip] = tiling.strips.divmod(number);
    const auto [element, pack] = tiling.pack_count.divmod(offset_in_tile);
    const int column = geometry.axes[kColumns].start(tile_origin.column) + element;
    if (tile_origin.pack + pack >= tiling.packs.end || !is_below(column, width.divisor())) return;
    T* target = tensors.dx +
                geometry.origin(tile_origin.plane + plane, (tile_origin.pack + pack) * kLanes).dx +
                column * geometry.strides[kColumns].dx;

    const int first = strip * tiling.strip_groups;
    const int groups = std::min(tiling.strip_groups, tiling.rows.in_tile - first);
    int entry = (plane * tiling.runs.divisor() * kRun + first) * line +
                (element / kStride + kHalo) * tiling.pack_count.divisor() + pack;
    // The sums of the rows of dx that the current row of windows covers.
    Sums sums[kWindow] = {};
    POOLKIT_UNROLL
    for (int i = 0; i < kHalo; ++i, entry += line) {
      add_row(entry, element % kStride, sums);
      advance(sums);
    }
    int row = rows.start(tile_origin.row + first);
    POOLKIT_NO_UNROLL
    for (int i = 0; i < groups; ++i, entry += line) {
      add_row(entry, element % kStride, sums);
      POOLKIT_UNROLL
      for (int j = 0; j < kStride; ++j, ++row) {
        if (is_below(row, rows.input()))
          store(target + row * geometry.strides[kRows].dx, rounded<T>(sums[j]));
      }
      advance(sums);
    }
  }

  // `entry` belongs to the last window that covers a column, and `tap` is that column's number in
  // the window.
  __device__ void add_row(int entry, int tap, Sums (&sums)[kWindow]) const {
    POOLKIT_UNROLL
    for (int back = kHalo; back >= 0; --back) {
      // A column right of the window must not pass for a tap of its next row, nor for any code.
      const int column = back * kStride + tap < kWindow ? back * kStride + tap : -kWindow * kWindow;
      const auto terms =
          load<Elements>(shared_terms() + entry - back * tiling.pack_count.divisor());
      const auto codes = load<Codes>(shared_codes() + entry - back * tiling.pack_count.divisor());
      POOLKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        const auto term = convert<float>(terms[lane]);
        POOLKIT_UNROLL
        for (int j = 0; j < kWindow; ++j) {
          if (static_cast<int>(codes[lane]) == j * kWindow + column) sums[j][lane] += term;
        }
      }
    }
  }

  __device__ static void advance(Sums (&sums)[kWindow]) {
    POOLKIT_UNROLL
    for (int j = 0; j + kStride < kWindow; ++j) sums[j] = sums[j + kStride];
    POOLKIT_UNROLL
    for (int j = kWindow - kStride; j < kWindow; ++j) sums[j] = {};
  }

  GradGeometry geometry;
  Tiling tiling;
  GradTensors<T> tensors;
  Divider<int> width;
  int elements_in_plane;
};

}  // namespace poolkit::cuda
