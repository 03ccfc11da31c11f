// Order statistics, as a choice among keys.
//
// The driver cuts tiles and loads each, through the border maps, as keys: unsigned integers of the
// element's size, in the order of the values. Skipped elements get the highest key, so they sort
// last and a selection needs only each window's count. For a maximum they get the lowest, and a
// minimum is the maximum of inverted keys. The driver then decodes the chosen keys, and overwrites
// the windows that are short or hold a NaN. So a selection knows no dtype, border or missing value.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "cpu/window/filter/problem.h"

namespace poolkit::cpu {

/// The bytes after any row of keys or counts that may be loaded.
inline constexpr int64_t kLoadSlack = 256;

/// Strides are in keys, and the innermost are 1.
struct KeyTile {
  /// Extents. Output i's window starts at key `i * stride` along each axis, and lies wholly in the
  /// tile.
  Index outputs{};
  const std::byte* keys = nullptr;
  Index key_stride{};
  /// The valid elements of each window, row-major over `outputs`. It is null if every window is
  /// whole, and for a maximum.
  const uint32_t* counts = nullptr;
  /// Where the chosen keys go, which may be y itself. `high` is null unless a median's count may be
  /// even.
  std::byte* low = nullptr;
  std::byte* high = nullptr;
  Index result_stride{};
  /// Whether to store elements in place of keys. Unless the selection `can_decode`, they are the
  /// same.
  bool decodes = false;
  /// Aligned to a cache line, and zero before a thread's first tile.
  std::byte* scratch = nullptr;
};

/// Positions among a window's sorted keys, from 0.
struct Ranks {
  int64_t low;
  int64_t high;
};

/// What a median, a rank or an extreme takes of `count` keys. Any count gives ranks within the
/// window.
inline Ranks ranks_among(const FilterDesc& desc, int64_t count) {
  const int64_t last = std::max<int64_t>(count - 1, 0);
  if (is_extreme(desc)) return {last, last};
  if (desc.statistic == Statistic::median) return {last / 2, (last + 1) / 2};
  const int64_t rank = std::clamp<int64_t>(desc.rank < 0 ? count + desc.rank : desc.rank, 0, last);
  return {rank, rank};
}

class Selection {
 public:
  Selection() = default;
  Selection(const Selection&) = delete;
  Selection& operator=(const Selection&) = delete;
  virtual ~Selection() = default;

  /// The outputs that it wants in a tile. The driver may give it fewer along any axis.
  virtual Index tile() const = 0;
  /// Promises that no tile is larger, which may lower `scratch_bytes`.
  virtual void shrink_to(const Index& /*tile*/) {}
  virtual size_t scratch_bytes() const = 0;
  virtual double cycles_per_output() const = 0;
  /// Whether its keys must be row-major, and so cannot be x in place.
  virtual bool needs_dense_keys() const { return false; }
  /// If set, the driver may leave gaps of under a cache line between rows of keys, so that this
  /// column of each starts one. It is for extremes only.
  virtual std::optional<int64_t> aligned_column() const { return std::nullopt; }
  virtual bool can_decode() const { return false; }
  /// One that can take long calls `stop_requested`.
  virtual void run(const KeyTile& tile) const = 0;
};

/// The kernel that drives `selection`. It is null if that is, or if a tile would exceed the bound
/// on scratch.
std::unique_ptr<FilterKernel> selecting(const FilterProblem& problem,
                                        std::unique_ptr<Selection> selection);

}  // namespace poolkit::cpu
