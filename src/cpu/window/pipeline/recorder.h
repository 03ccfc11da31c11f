// Turns loop nests into steps, runs them, and keeps them. Most tiles have the same shape as the one
// before, and then its steps run again on the new addresses, with no geometry to work out.
#pragma once

#include <array>

#include "cpu/window/pipeline/task.h"

namespace poolkit::cpu {

/// The memory that an address moves with from one tile to the next.
enum class Owner { scratch, source, target, other };

/// Where a step reads or writes.
struct Place {
  Place plus(int64_t items) const {
    Place moved = *this;
    moved.data += items * size;
    return moved;
  }

  std::byte* data = nullptr;
  /// The bytes of an item.
  int size = 0;
  Form form = kAsLanes;
  Owner owner = Owner::scratch;
  /// Anything up to here may be loaded.
  const std::byte* end = nullptr;
  /// If not 0, runs of this length are followed by a vector of padding that may be overwritten.
  int64_t padded_run = 0;
  /// For an `index` array.
  bool is_written = false;
};

/// A step's source, target and `index` array.
using Places = PerOperand<Place>;

/// It lives in a thread's scratch, and starts out as zeros.
class Recorder {
 public:
  static constexpr Offsets kDense{1, 1, 1, 0};

  struct Storage;

  /// Forgets the steps so far. Without `storage` it keeps none.
  /// `first_index` is the plane's index of the tile's first element.
  void start(const Places& origins, int64_t first_index, Storage* storage);
  /// The steps suit no other tile.
  void abandon() { is_whole_ = false; }
  /// Whether `replay` would repeat all steps since `start`.
  bool can_replay() const { return is_whole_; }
  /// Whether a step since `start` has written into the padding after a row.
  bool overruns_rows() const { return overruns_rows_; }
  void replay(const Places& origins, int64_t first_index);

  /// Runs vectors of `width` lanes along the nest's innermost loop, if that has the strides of
  /// `lane`. A step that is not `kept` must leave something that no other changes.
  void run_vectors(const Step& given, const Nest& nest, const Places& places, int width,
                   const Offsets& lane = kDense, bool kept = true);
  /// Runs a step whose `length` is set, once for each point of the nest.
  void run_lines(const Step& step, const Nest& nest, const Places& places);

  Prefetcher prefetcher;

 private:
  /// For a step whose runs are shorter than a vector. Otherwise `width` is 0.
  struct ShortRuns {
    int width = 0;
    /// The elements that a tap loads.
    int loaded = 0;
    int source_size = 0;
    int target_size = 0;
    int index_size = 0;
    bool writes_indices = false;
    /// The last offset in the target at which a whole vector may be stored.
    int64_t last_store = 0;
  };
  struct Entry {
    Step step;
    PerOperand<Owner> owner{};
    ShortRuns short_runs{};
  };

  void run(const Entry& entry);
  void run_short_runs(const Entry& entry);
  void run_outer_loops(Entry& entry, const Nest& nest, int inner_loops, const Places& places,
                       bool kept);

  Storage* storage_;
  size_t steps_;
  size_t taps_used_;
  bool is_whole_;
  bool overruns_rows_;
  PerOperand<const std::byte*> origin_;
  int64_t first_index_;
};

struct alignas(64) Recorder::Storage {
  std::array<Entry, 40> entries;
  std::array<WindowTap, 320> taps;
};

}  // namespace poolkit::cpu
