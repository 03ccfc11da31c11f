// What a pipeline computes: one reducer over some axes, from a source to a target.
#pragma once

#include <memory>

#include "core/memory.h"
#include "cpu/window/problem.h"
#include "cpu/window/simd/kernels.h"

namespace poolkit::cpu {

template <class T>
struct PerOperand {
  T source{};
  T target{};
  /// Indices, or whatever else a staging reads or writes.
  T other{};
};

/// A box of outputs that one thread computes in one go.
struct Tile {
  const PerOperand<Region>& tensors;
  Box outputs;
  /// Those that the outputs' windows reach.
  Box elements;
  /// The staging's own scratch, for the outputs and for the elements of a piece.
  std::byte* per_output = nullptr;
  std::byte* per_element = nullptr;
  /// Whether this thread's last tile had the same shape and borders, so that tables still hold.
  bool repeats = false;
};

/// Maps elements to the lanes of another type's reducer, and the results back. It costs two passes
/// in the cache, and spares a set of micro-kernels.
class Staging {
 public:
  Staging(int element_bytes, int output_bytes)
      : scratch_per_element(element_bytes), scratch_per_output(output_bytes) {}
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  virtual ~Staging() = default;

  /// Whether the tile can be left as it is.
  virtual bool skips(const Tile& /*tile*/) const { return false; }
  /// Writes the lanes of `piece`, which is all or part of the tile's elements, in row-major order.
  virtual void load(const Tile& tile, const Box& piece, std::byte* lanes) const = 0;
  /// Takes the row-major lanes of the tile's outputs, which it may destroy.
  virtual void store(const Tile& tile, std::byte* lanes) const = 0;

  /// The bytes of scratch that it needs for each element of a piece and each output of a tile.
  int scratch_per_element;
  int scratch_per_output;
};

/// The most by which a micro-kernel overruns a buffer: two strips of the widest vectors.
inline constexpr size_t kOverrunBytes = size_t{2} * kStripVectors * 64;

/// The bytes of a buffer for `count` items, in whole cache lines and with room for that.
inline size_t buffer_bytes(int64_t count, int item_bytes) {
  // No machine has this much, so its allocation fails, where a larger size might wrap.
  constexpr int64_t kTooMany = int64_t{1} << 56;
  const auto bytes = static_cast<size_t>(std::min(count, kTooMany) * item_bytes);
  return ceil_divide(bytes, kCacheLine) * kCacheLine + kOverrunBytes;
}

/// Where a mean divides by its windows' counts.
enum class Scaling { none, outputs, inputs };

/// What a reducer that works in one pass needs to know of each tap.
enum class TapUse { nothing, argmax, weight, selection };

struct WindowTask {
  int rank() const { return axes.size(); }
  /// Whether a test asks for this kernel.
  bool forces(std::string_view kernel) const { return problem.override.kernel == kernel; }

  const WindowProblem& problem;
  /// Those of the problem, or for a gradient their transposes.
  Axes axes;
  PerOperand<Index> stride;
  Reduction reduction;
  Scaling scaling = Scaling::none;
  TapUse tap_use = TapUse::nothing;
  /// If set, the reducer sees only what this has loaded.
  std::unique_ptr<const Staging> staging{};
  /// Whether a reducer that works in one pass runs along padded rows rather than along channels.
  bool along_rows = false;
  /// For `TapUse::argmax`.
  int index_bytes = 1;
  bool stores_values = true;
};

}  // namespace poolkit::cpu
