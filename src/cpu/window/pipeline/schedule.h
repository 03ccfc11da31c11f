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

class Schedule {
 public:
  explicit Schedule(const WindowTask& task);

  /// One of `window_kernel_names()`.
  std::string_view name() const;
  bool is_direct() const { return passes.back().method == Method::direct; }

  SmallVector<Pass, kMaxRank + 2> passes;
  Index tile{};
  /// Whether a tile's elements are too many for scratch. They are then reduced a `piece` at a time.
  bool in_pieces = false;
  Index piece{};
  bool prefetches = false;
  bool streams = false;
  /// Whether the first pass only pads rows, which those without borders can do without.
  bool may_skip_copy = false;
  /// The innermost axis with a window, or -1.
  int row_axis = -1;
  /// The pixels that a padded row has room for.
  int64_t row_reach = 0;

  /// Offsets into a thread's scratch.
  size_t loaded = 0;      ///< What the staging has loaded.
  size_t results = 0;     ///< What the staging will store.
  size_t partial = 0;     ///< The results of one piece.
  size_t totals = 0;      ///< Those of the pieces so far.
  size_t per_output = 0;  ///< The staging's own.
  size_t per_element = 0;
  size_t divisors = 0;  ///< A table.
  size_t padded_indices = 0;
  size_t sums = 0;  ///< Running ones.
  size_t work = 0;  ///< What one pass needs for itself.
  size_t scratch_bytes = 0;

 private:
  void choose_passes(const WindowTask& task);
  void choose_tile(const WindowTask& task);
  void choose_pieces(const WindowTask& task, double limit);
  double lay_out(const WindowTask& task, const Index& outputs, const Index& elements);
};

/// Whether one pass over all axes can do the task, and is the best way.
bool suits_direct(const WindowTask& task);
/// Whether that pass takes the innermost axis two elements at a time.
bool takes_pairs(const WindowTask& task);

/// The elements from one row to the next, for rows that reach over `elements`.
inline int64_t padded_pitch(int64_t elements, int width) {
  return (ceil_divide<int64_t>(elements, width) + 1) * width;
}

/// How many rows of `pitch_bytes` a row pass takes at a time.
int64_t rows_per_chunk(const Axis& axis, int64_t pitch_bytes);
/// Whether a row pass builds its windows from blocks of blocks.
inline bool needs_blocks(int64_t taps, int64_t stride) {
  return taps > std::min<int64_t>(8 * stride, kMaxTaps);
}

/// The most outputs in a block of a scan, and how many strips it takes at a time.
int64_t scan_block(const Axis& axis, int64_t outputs);
int64_t strips_per_scan(int64_t block, int64_t vector_bytes);

}  // namespace poolkit::cpu
