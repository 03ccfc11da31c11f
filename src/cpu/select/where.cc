// `where` in two passes. The condition is cut into chunks that are consecutive in row-major order.
// One pass counts each chunk's true elements, a prefix sum gives each chunk its rows of the output,
// and a second pass fills them.

#include "cpu/select/where.h"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <vector>

#include "core/errors.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/base/scratch.h"
#include "cpu/permute/permute.h"
#include "cpu/select/coordinates.h"
#include "cpu/select/simd/mask.h"

namespace poolkit::cpu {
namespace {

constexpr int64_t kChunkElements = 1 << 15;
static_assert(kChunkElements <= kMaxMaskLength);
constexpr double kDenseElementsPerCycle = 16;

// Filling from the innermost axis keeps a chunk's elements consecutive, under an override too.
Index chunk_tile(const Nest& nest, const Override& override) {
  const int64_t elements =
      override.tile_extent > 0 ? std::min(override.tile_extent, kChunkElements) : kChunkElements;
  return fill_tile(nest.depth(), loop_counts(nest), static_cast<double>(elements));
}

// A nest over the condition, whose value stream counts the elements in the nest's order.
class Chunks {
 public:
  Chunks(const std::byte* data, const Nest& nest, const Override& override)
      : data_(data),
        nest_(nest),
        override_(override),
        tiling_(nest.depth(), {{}, loop_counts(nest)}, chunk_tile(nest, override)),
        max_length_(volume(nest.depth(), tiling_[0].count)) {}

  struct Mask {
    const std::byte* bytes;
    int64_t count;
    /// The number of its first element.
    int64_t first;
  };

  int64_t size() const { return tiling_.size(); }
  int64_t max_length() const { return max_length_; }

  /// The chunk as dense bytes, copied to `scratch` if need be.
  Mask mask(int64_t number, Scratch& scratch) const {
    const Box box = tiling_[number];
    const Offsets corner = box_corner(nest_, box);
    const int64_t count = volume(nest_.depth(), box.count);
    if (is_dense()) return {data_ + corner.source, count, corner.value};
    LoopSet loops;
    for (int level = 0; level < nest_.depth(); ++level) {
      loops.push_back({box.count[level], {nest_[level].stride.source, nest_[level].stride.value}});
    }
    std::byte* copy = scratch.take(count, DType::boolean).data;
    copy_strided(loops, 1, data_ + corner.source, copy);
    return {copy, count, corner.value};
  }

  /// Calls `visit(number, scratch)` for each chunk. `extra` is what it needs beyond `mask`.
  template <class Visit>
  Status for_each(const Workload& extra, Executor& executor, const Visit& visit) const {
    const auto elements = static_cast<double>(volume(nest_.depth(), loop_counts(nest_)));
    const double cycles = elements / (is_dense() ? kDenseElementsPerCycle : 1);
    const Workload workload{
        overridden_cycles(cycles + extra.cycles, override_),
        extra.scratch_bytes + (is_dense() ? 0 : scratch_bytes(max_length(), DType::boolean)),
        elements};
    return for_each_tile(Tiling(1, {{}, {size()}}, {1}), workload, executor,
                         [&](const Box& box, std::byte* memory) {
                           Scratch scratch(memory);
                           visit(box.begin[0], scratch);
                         });
  }

  /// Calls `take(number, how many are true)` for each chunk.
  template <class Take>
  Status count_each(Executor& executor, const Take& take) const {
    return for_each({}, executor, [&](int64_t number, Scratch& scratch) {
      const Mask chunk = mask(number, scratch);
      take(number, count_true(chunk.bytes, chunk.count));
    });
  }

 private:
  bool is_dense() const { return nest_.depth() <= 1 && nest_.lanes().stride.source == 1; }

  const std::byte* data_;
  Nest nest_;
  Override override_;
  Tiling tiling_;
  int64_t max_length_;
};

// Takes the axes in the order given, and numbers the elements in that order.
Nest numbered_nest(const Shape& shape, const StrideArray& strides,
                   const SmallVector<int, kMaxRank>& axes) {
  int64_t inner = 1;
  for (const int axis : axes) inner *= shape[axis];
  Nest nest;
  for (const int axis : axes) {
    inner /= shape[axis];
    nest.add(shape[axis], {.source = strides[axis], .value = inner});
  }
  return nest;
}

}  // namespace

Result<int64_t> count_where(const Condition& condition, const Override& override,
                            Executor& executor) {
  const Shape& shape = condition.geometry.shape();
  if (element_count(shape) == 0) return 0;
  int64_t repeats = 1;
  SmallVector<int, kMaxRank> axes;
  for (const int axis : memory_order(shape, condition.strides)) {
    if (condition.strides[axis] == 0) {
      repeats *= shape[axis];
    } else {
      axes.push_back(axis);
    }
  }
  std::atomic<int64_t> total{0};
  const Chunks chunks(condition.data, numbered_nest(shape, condition.strides, axes), override);
  POOLKIT_RETURN_IF_ERROR(
      chunks.count_each(executor, [&](int64_t, int64_t count) { total += count; }));
  return total * repeats;
}

Result<int64_t> find_where(const Condition& condition, const Coordinates& output,
                           const Override& override, Executor& executor) {
  const Shape& shape = condition.geometry.shape();
  const bool writes_nothing = output.rows == 0 || shape.empty() || element_count(shape) == 0;
  SmallVector<int, kMaxRank> axes;
  bool is_broadcast = false;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    axes.push_back(axis);
    is_broadcast = is_broadcast || condition.strides[axis] == 0;
  }
  // A broadcast condition may be huge. Counting it is quick, so an output of the wrong size is
  // refused before the long pass.
  if (writes_nothing || is_broadcast) {
    Result<int64_t> total = count_where(condition, override, executor);
    if (writes_nothing || !total.ok() || *total != output.rows) return total;
  }

  const Chunks chunks(condition.data, numbered_nest(shape, condition.strides, axes), override);
  std::vector<int64_t> first_row(chunks.size() + 1);
  POOLKIT_RETURN_IF_ERROR(chunks.count_each(
      executor, [&](int64_t number, int64_t count) { first_row[number + 1] = count; }));
  std::partial_sum(first_row.begin(), first_row.end(), first_row.begin());
  if (first_row.back() != output.rows) return first_row.back();

  const int64_t room = chunks.max_length() + kPositionSlack;
  const Workload workload{static_cast<double>(output.rows) * static_cast<double>(shape.size() + 1),
                          scratch_bytes(room, DType::uint16)};
  std::atomic<bool> changed{false};
  POOLKIT_RETURN_IF_ERROR(
      chunks.for_each(workload, executor, [&](int64_t number, Scratch& scratch) {
        const int64_t rows = first_row[number + 1] - first_row[number];
        if (rows == 0) return;
        auto* positions = scratch.take(room, DType::uint16).as<uint16_t>();
        const Chunks::Mask mask = chunks.mask(number, scratch);
        if (find_true(mask.bytes, mask.count, positions) != rows) {
          changed = true;
          return;
        }
        write_coordinates(shape, mask.first, {positions, positions + rows},
                          output.data + first_row[number] * output.strides[0], output.strides);
      }));
  if (changed) return invalid({"condition"}, "changed while the op ran");
  return output.rows;
}

}  // namespace poolkit::cpu
