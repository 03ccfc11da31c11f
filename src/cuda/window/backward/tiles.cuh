// The gradient of argmax positions over the common squares, from x or from indices, in any layout.
//
// A block first notes in shared memory, for each window over its tile of dx, the dy and which tap
// has won. Each thread then goes down a column of elements, and adds up the dy that they have won.
#pragma once

#include "cuda/window/backward/frame.cuh"

namespace poolkit::cuda {

/// How blocks divide dx: by planes, by groups along the rows and the columns, and by packs of
/// lanes.
struct Tiling {
  /// Along one of those.
  struct Cut {
    int first = 0;
    int end = 1;
    int in_tile = 1;
    Divider<int> tiles{};

    /// Where the tile starts whose number is the lowest digit of `rest`.
    __device__ int take_start(int& rest) const { return first + tiles.take_digit(rest) * in_tile; }
  };

  Cut planes;
  Cut rows;
  Cut columns;
  Cut packs;
  /// The rest is of one tile. A line is all its columns and packs.
  Divider<int> pack_count{};
  Divider<int> line_windows{};
  Divider<int> line_elements{};
  /// A thread notes a run of windows down a column, and writes a strip of groups.
  Divider<int> runs{};
  Divider<int> strips{};
  int strip_groups = 1;
  int notes = 0;
};

template <class T, int kLanes, class Shape>
struct ArgmaxTiles {
  static constexpr std::string_view kName = "winner_tiles";
  static constexpr int kThreads = 256;
  // A run of single lanes holds up to 27 elements at once.
  static constexpr int kResidentBlocks = kLanes == 1 ? 4 : kLanes == 4 ? 3 : 2;
  static constexpr int kWindow = Shape::kWindow;
  static constexpr int kStride = Shape::kStride;
  static constexpr int kEarlier = Shape::kEarlier;
  // As long as registers allow.
  static constexpr int kRun = kLanes == 1 ? 4 : kStride == 1 ? 2 : 1;
  // A tap's code is its column, plus this times its row. No tap of a window's other rows has the
  // code that an element just to its right would have.
  static constexpr int kRowCode = 4;
  static constexpr int kNoTap = 64;

  using Elements = Pack<T, kLanes>;
  using Code = Word<sizeof(T)>;
  using Codes = Pack<Code, kLanes>;
  using Sums = Pack<float, kLanes>;

  struct Corner {
    int plane;
    int row;
    int column;
    int pack;
  };

  // Where a run of windows starts. Those that do not exist take the place of the nearest that does.
  struct Run {
    GradPlaces origin;
    int row;
    int column;
  };

  __device__ void operator()(int64_t block) const {
    int rest = static_cast<int>(block);
    Corner corner{};
    corner.pack = tiling.packs.take_start(rest);
    corner.column = tiling.columns.take_start(rest);
    corner.row = tiling.rows.take_start(rest);
    corner.plane = rest * tiling.planes.in_tile;
    const int planes = std::min(tiling.planes.in_tile, tiling.planes.end - corner.plane);

    const int runs = planes * tiling.runs.divisor() * tiling.line_windows.divisor();
    POOLKIT_NO_UNROLL
    for (int item = thread_index(); item < runs; item += kThreads) note_run(corner, item);
    __syncthreads();
    const int strips = planes * tiling.strips.divisor() * tiling.line_elements.divisor();
    POOLKIT_NO_UNROLL
    for (int item = thread_index(); item < strips; item += kThreads) write_strip(corner, item);
  }

  __device__ Elements* noted_terms() const { return shared_memory<Elements>(); }
  __device__ Codes* noted_codes() const { return shared_memory<Codes>() + tiling.notes; }

  __device__ void note_run(const Corner& corner, int item) const {
    const int line = tiling.line_windows.divisor();
    const auto [number, place] = tiling.line_windows.split(item);
    const auto [plane, run_in_plane] = tiling.runs.split(number);
    const auto [column, pack] = tiling.pack_count.split(place);
    if (corner.pack + pack >= tiling.packs.end) return;
    const Run run{frame.origin(corner.plane + plane, (corner.pack + pack) * kLanes),
                  corner.row - kEarlier + run_in_plane * kRun, corner.column - kEarlier + column};

    Elements terms[kRun];
    POOLKIT_UNROLL
    for (int i = 0; i < kRun; ++i) {
      terms[i] =
          load_input<Elements>(tensors.dy + run.origin.y + offset_of(run, i, &GradPlaces::y));
    }
    Codes codes[kRun];
    if (tensors.x != nullptr) {
      find_argmax(run, codes);
    } else if (frame.indices.dtype == DType::int32) {
      read_argmax<int32_t>(run, codes);
    } else {
      read_argmax<int64_t>(run, codes);
    }
    POOLKIT_UNROLL
    for (int i = 0; i < kRun; ++i) {
      Codes none;
      POOLKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) none[lane] = kNoTap;
      const int note = (number * kRun + i) * line + place;
      store(noted_terms() + note, terms[i]);
      store(noted_codes() + note, exists(run, i) ? codes[i] : none);
    }
  }

  __device__ static int clamped(int value, int end) {
    return std::max(std::min(value, end - 1), 0);
  }
  __device__ int outputs(int axis) const { return frame.axes[axis].outputs().divisor(); }

  __device__ bool exists(const Run& run, int i) const {
    return is_below(run.row + i, outputs(kRows)) && is_below(run.column, outputs(kColumns));
  }

  __device__ int offset_of(const Run& run, int i, int GradPlaces::* tensor) const {
    return clamped(run.row + i, outputs(kRows)) * frame.strides[kRows].*tensor +
           clamped(run.column, outputs(kColumns)) * frame.strides[kColumns].*tensor;
  }

  struct Best {
    Pack<float, kLanes> value;
    Pack<int, kLanes> code;

    // The first NaN, else the first maximum.
    __device__ void meet(const Best& later) {
      POOLKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        const bool loses = beats(later.value[lane], value[lane]);
        value[lane] = loses ? later.value[lane] : value[lane];
        code[lane] = loses ? later.code[lane] : code[lane];
      }
    }
  };

  // A tap outside takes the nearest element, which is in its window too, so that no load waits
  // behind a branch.
  __device__ void find_argmax(const Run& run, Codes (&codes)[kRun]) const {
    constexpr int kElementRows = (kRun - 1) * kStride + kWindow;
    const int top = frame.axes[kRows].start(run.row);
    const int left = frame.axes[kColumns].start(run.column);
    Best across[kElementRows];
    POOLKIT_UNROLL
    for (int i = 0; i < kElementRows; ++i) {
      const int row = clamped(top + i, frame.axes[kRows].input());
      POOLKIT_UNROLL
      for (int j = 0; j < kWindow; ++j) {
        const int column = clamped(left + j, frame.axes[kColumns].input());
        const auto elements =
            load_input<Elements>(tensors.x + (run.origin.x + column * frame.strides[kColumns].x +
                                              row * frame.strides[kRows].x));
        Best tap;
        POOLKIT_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
          tap.value[lane] = tensors.value_of(elements[lane]);
          tap.code[lane] = (row - top) * kRowCode + column - left;
        }
        if (j == 0) across[i] = tap;
        if (j > 0) across[i].meet(tap);
      }
    }
    POOLKIT_UNROLL
    for (int i = 0; i < kRun; ++i) {
      Best best = across[i * kStride];
      POOLKIT_UNROLL
      for (int j = 1; j < kWindow; ++j) best.meet(across[i * kStride + j]);
      POOLKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane)
        codes[i][lane] = static_cast<Code>(best.code[lane] - i * kStride * kRowCode);
    }
  }

  template <class Index>
  __device__ void read_argmax(const Run& run, Codes (&codes)[kRun]) const {
    const int left = frame.axes[kColumns].start(run.column);
    bool any_misplaced = false;
    POOLKIT_UNROLL
    for (int i = 0; i < kRun; ++i) {
      const int top = frame.axes[kRows].start(run.row + i);
      const auto positions = frame.indices.template positions_at<Index, kLanes>(
          run.origin.index + offset_of(run, i, &GradPlaces::index));
      POOLKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        const int position = positions[lane] - run.origin.position;
        const bool named = is_below(position, elements_in_plane);
        const auto [row, column] = width.split(named ? position : 0);
        const bool inside =
            named && is_below(row - top, kWindow) && is_below(column - left, kWindow);
        codes[i][lane] =
            static_cast<Code>(inside ? (row - top) * kRowCode + column - left : kNoTap);
        any_misplaced |= !inside && positions[lane] >= 0 && exists(run, i);
      }
    }
    if (any_misplaced) tensors.note_misplaced();
  }

  __device__ void write_strip(const Corner& corner, int item) const {
    const AxisTaps<int>& rows = frame.axes[kRows];
    const int line = tiling.line_windows.divisor();
    const auto [number, place] = tiling.line_elements.split(item);
    const auto [plane, strip] = tiling.strips.split(number);
    const auto [element, pack] = tiling.pack_count.split(place);
    const int column = frame.axes[kColumns].start(corner.column) + element;
    if (corner.pack + pack >= tiling.packs.end || !is_below(column, width.divisor())) return;
    T* target = tensors.dx + frame.origin(corner.plane + plane, (corner.pack + pack) * kLanes).dx +
                column * frame.strides[kColumns].dx;

    const int first = strip * tiling.strip_groups;
    const int groups = std::min(tiling.strip_groups, tiling.rows.in_tile - first);
    int note = (plane * tiling.runs.divisor() * kRun + first) * line +
               (element / kStride + kEarlier) * tiling.pack_count.divisor() + pack;
    // For the rows of elements under the present row of windows.
    Sums sums[kWindow] = {};
    POOLKIT_UNROLL
    for (int i = 0; i < kEarlier; ++i, note += line) {
      add_row(note, element % kStride, sums);
      advance(sums);
    }
    int row = rows.start(corner.row + first);
    POOLKIT_NO_UNROLL
    for (int i = 0; i < groups; ++i, note += line) {
      add_row(note, element % kStride, sums);
      POOLKIT_UNROLL
      for (int j = 0; j < kStride; ++j, ++row) {
        if (is_below(row, rows.input()))
          store(target + row * frame.strides[kRows].dx, rounded<T>(sums[j]));
      }
      advance(sums);
    }
  }

  // `note` is that of the last window over a column, in which that column is `tap`.
  __device__ void add_row(int note, int tap, Sums (&sums)[kWindow]) const {
    POOLKIT_UNROLL
    for (int back = kEarlier; back >= 0; --back) {
      const auto terms = load<Elements>(noted_terms() + note - back * tiling.pack_count.divisor());
      const auto codes = load<Codes>(noted_codes() + note - back * tiling.pack_count.divisor());
      POOLKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        const auto term = convert<float>(terms[lane]);
        POOLKIT_UNROLL
        for (int j = 0; j < kWindow; ++j) {
          if (static_cast<int>(codes[lane]) == j * kRowCode + back * kStride + tap)
            sums[j][lane] += term;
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

  GradFrame frame;
  Tiling tiling;
  GradTensors<T> tensors;
  Divider<int> width;
  int elements_in_plane;
};

}  // namespace poolkit::cuda
