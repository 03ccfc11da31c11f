// A window's taps as chords: runs of neighbours along the innermost axis that has a window.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/window/filter/problem.h"

namespace poolkit::cpu {

/// Lists of a window's chords or taps stay within the bound on scratch up to this many positions.
inline constexpr int64_t kMaxListedTaps = 1 << 20;

struct Chord {
  /// The first tap's position in the window, in row-major order.
  int64_t position;
  int64_t length;
};

/// Whether the window has at most `kMaxListedTaps` positions, holes included.
bool can_list_taps(const FilterProblem& problem);

/// The innermost axis that is not untouched, or 0. Those inside it are channels.
int chord_axis(const FilterProblem& problem);

/// Whether some axis has a stride.
bool is_blocks(const FilterProblem& problem);

/// Whether the window is a line without holes, which has no stride.
bool slides_along_one_axis(const FilterProblem& problem);

/// The elements that a tile should have among the channels, in a row of those along the chords, and
/// in all with its halo.
struct TileBudget {
  double channels;
  double row;
  double keys;
};

/// It exceeds the budget where most of the tile would otherwise be halo.
Index sliding_tile(const FilterProblem& problem, const TileBudget& budget);

/// In row-major order.
std::vector<Chord> chords_of(const FilterProblem& problem);

/// The offset of a position in the window from its first corner, in memory with these strides.
int64_t offset_in_window(const FilterProblem& problem, int64_t position, const Index& stride);

/// Writes the offsets of all taps, in row-major order.
void list_taps(const FilterProblem& problem, const std::vector<Chord>& chords, const Index& stride,
               int64_t* offsets);

}  // namespace poolkit::cpu
