// How a task is carried out: its passes, the size of its tiles and the layout of its scratch. All
// of it depends on the problem alone, never on the number of threads.
#pragma once

#include <string_view>

#include "core/small_vector.h"
#include "cpu/window/pipeline/task.h"

namespace poolkit::cpu {

enum class Method {
  direct,  ///< All axes at once, from a list of taps.
  copy,    ///< No axis. It gathers, converts, divides or pads.
  taps,    ///< One axis, from a list of taps, with vectors along the axes inside it.
  scan,    ///< The same by van Herk's method.
  slide,   ///< The same by running sums, which pass from one tile to the next.
  row,     ///< The innermost axis, on padded rows, with vectors along it.
  fold,    ///< The innermost axis, with vectors along each window.
};

struct Pass {
  Method method = Method::copy;
  int axis = -1;
  /// Where in scratch its target is, unless it is the last.
  size_t buffer = 0;
};

/// A fold needs no padding, but the pass before it may then overrun its rows.
inline bool reads_padded_rows(Method method) {
  return method == Method::row || method == Method::fold || method == Method::direct;
}

/// The most taps that one axis gets in a list. It bounds the rounding of a sum too.
inline constexpr int64_t kMaxAxisTaps = 16;
/// The most in any list but that of an argmax.
inline constexpr int64_t kMaxSummedTaps = 32;

/// The most pixels of a line that are worked out at a time, to be repeated.
inline constexpr int64_t kMaxRepeatedSegments = 64;

/// Where the buffers are in a thread's scratch.
struct ScratchOffsets {
  size_t loaded = 0;       ///< What the staging has loaded.
  size_t results = 0;      ///< What the staging will store.
  size_t per_output = 0;   ///< The staging's own.
  size_t per_element = 0;  ///< Likewise.
  size_t partial = 0;      ///< The results of one piece.
  size_t totals = 0;       ///< Those of the pieces so far.
  size_t padded_indices = 0;
  size_t sums = 0;      ///< Running ones.
  size_t divisors = 0;  ///< Tables of them.
  size_t work = 0;      ///< What one pass needs for itself.
};

struct Schedule {
  explicit Schedule(const WindowTask& task);

  /// One of `kWindowKernels`.
  std::string_view name() const;
  bool is_direct() const { return passes.back().method == Method::direct; }

  void choose_passes(const WindowTask& task);
  /// Places the buffers for a tile of these extents. Returns how many bytes should stay in the
  /// cache.
  double lay_out(const WindowTask& task, const Index& outputs, const Index& elements);

  SmallVector<Pass, kMaxRank + 2> passes;
  /// Whether the first pass only pads rows, which those without borders can do without.
  bool may_skip_copy = false;
  /// Whether a tile's elements are too many for scratch. They are then reduced a `piece` at a time.
  bool in_pieces = false;
  /// The innermost axis with a window, or -1.
  int row_axis = -1;
  bool prefetches = false;
  /// Whether the target is written past the cache.
  bool streams = false;

  Index tile{};
  Index piece{};
  /// The pixels that a padded row has room for.
  int64_t row_reach = 0;
  ScratchOffsets at;
  size_t scratch_bytes = 0;
};

/// Sets the tile, the piece and the layout of scratch. It may change the passes to those for
/// pieces.
void choose_tile(const WindowTask& task, Schedule& schedule);

/// Whether one pass over all axes can do the task, and is the best way.
bool suits_direct(const WindowTask& task);
/// Whether that pass takes the innermost axis two elements at a time, or three.
bool takes_pairs(const WindowTask& task);
bool takes_triples(const WindowTask& task);
/// A shuffle of 16 bytes keeps at least two pixels of up to this size.
inline constexpr int64_t kMaxDroppedPixelBytes = 5;
/// Whether it works out a row of small pixels at a stride of 1, and keeps every other one.
bool drops_odd_pixels(const WindowTask& task);
/// The axis along which that pass lists only the first tap of each run, or -1.
int axis_of_tap_runs(const WindowTask& task);

/// The elements from one row to the next, for rows that reach over `elements`.
inline int64_t padded_pitch(int64_t elements, int width) {
  return (ceil_divide<int64_t>(elements, width) + 1) * width;
}

/// How many rows of `pitch_bytes` a row pass takes at a time.
int64_t rows_per_chunk(const Axis& axis, int64_t pitch_bytes);
/// Whether a row pass builds its windows from blocks of blocks.
inline bool needs_blocks(int64_t taps, int64_t stride) {
  return taps > std::min<int64_t>(8 * stride, kMaxSummedTaps);
}

/// The most outputs in a block of a scan, and how many strips it takes at a time.
int64_t scan_block(const Axis& axis, int64_t outputs);
int64_t strips_per_scan(int64_t block, int64_t vector_bytes);

}  // namespace poolkit::cpu
