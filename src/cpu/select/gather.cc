// The loops of `gather`. They are scalar: each index is checked as it is read, and gather
// instructions are no faster than that. A run that is dense in both input and output moves as one
// element.

#include "cpu/select/gather.h"

#include <atomic>
#include <cstring>

#include "core/errors.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/base/words.h"

namespace poolkit::cpu {
namespace {

constexpr double kGatherTileBytes = 64 << 10;
constexpr double kGatherBytesPerCycle = 8;
constexpr double kCyclesPerIndex = 2;

// One tile. The nest is in bytes, and its source stream leaves out the gathered axis.
struct Slices {
  const std::byte* input;
  const std::byte* indices;
  std::byte* output;
  Offsets corner;
  const Nest& nest;
  int64_t element_bytes;
  int64_t axis_extent;
  int64_t axis_stride;
};

// Returns whether all indices were in range. `slices` is a copy, because a store of bytes could
// change anything behind a reference.
template <class IndexType, class Move>
[[gnu::noinline]] bool take_each(Slices slices, Move move) {
  const Loop lanes = slices.nest.lanes();
  bool in_range = true;
  for_each_lane_start(slices.nest, [&](const Offsets& row) {
    Offsets at = slices.corner + row;
#pragma GCC unroll 2
    for (int64_t left = lanes.count; left > 0; --left, at = at + lanes.stride) {
      const int64_t index = load_word<IndexType>(slices.indices + at.index);
      if (is_below(index, slices.axis_extent)) [[likely]] {
        move(slices.input + (at.source + index * slices.axis_stride), slices.output + at.target);
      } else {
        std::memset(slices.output + at.target, 0, slices.element_bytes);
        in_range = false;
      }
    }
  });
  return in_range;
}

// Moves elements of at least `kPiece` bytes and less than twice that, as two pieces that may
// overlap.
template <class IndexType, int64_t kPiece>
bool take_in_pieces(const Slices& slices) {
  const int64_t last = slices.element_bytes - kPiece;
  if constexpr (kPiece > 1) {
    if (last < 0) return take_in_pieces<IndexType, kPiece / 2>(slices);
    if (last > 0) {
      return take_each<IndexType>(slices, [last](const std::byte* from, std::byte* to) {
        std::memcpy(to, from, kPiece);
        std::memcpy(to + last, from + last, kPiece);
      });
    }
  }
  return take_each<IndexType>(
      slices, [](const std::byte* from, std::byte* to) { std::memcpy(to, from, kPiece); });
}

template <class IndexType>
bool take(const Slices& slices) {
  constexpr int64_t kMaxPiece = 32;
  const int64_t bytes = slices.element_bytes;
  if (bytes < 2 * kMaxPiece) return take_in_pieces<IndexType, kMaxPiece>(slices);
  return take_each<IndexType>(
      slices, [bytes](const std::byte* from, std::byte* to) { std::memcpy(to, from, bytes); });
}

// The loops of the gather, in the output's memory order.
Nest lower(const GatherGeometry& geometry, const StridedData& input, const StridedData& indices,
           const StridedData& output) {
  const Shape& shape = geometry.output_shape();
  const int first = geometry.axis();
  const int index_rank = static_cast<int>(geometry.indices_shape().size());
  LoopSet loops;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    Offsets stride{.target = output.byte_stride(axis)};
    if (axis < first) {
      stride.source = input.byte_stride(axis);
    } else if (axis < first + index_rank) {
      stride.index = indices.byte_stride(axis - first);
    } else {
      stride.source = input.byte_stride(axis - index_rank + 1);
    }
    loops.push_back({shape[axis], stride});
  }
  return nest_in_order_of(&Offsets::target, loops);
}

// A very short innermost loop costs more than its moves, so it trades places with the next.
Nest with_long_lanes(const Nest& nest) {
  constexpr int64_t kShortRow = 4;
  if (nest.lanes().count > kShortRow || nest.rows().count <= kShortRow) return nest;
  Nest swapped;
  for (int level = 0; level < nest.depth() - 2; ++level) {
    swapped.add(nest[level].count, nest[level].stride);
  }
  for (const Loop& loop : {nest.lanes(), nest.rows()}) swapped.add(loop.count, loop.stride);
  return swapped;
}

}  // namespace

Result<BoundsCheck> gather_slices(const GatherGeometry& geometry, const StridedData& input,
                                  const StridedData& indices, const StridedData& output,
                                  const Override& override, Executor& executor) {
  const Nest nest = lower(geometry, input, indices, output);
  const int64_t size = size_of(geometry.dtype());
  const bool has_run = nest.depth() > 0 && nest.lanes().stride == Offsets{size, size};
  const int rank = nest.depth();
  const Index extent = loop_counts(nest);
  const Index tile = overridden_tile(
      rank, fill_tile(rank, extent, kGatherTileBytes / static_cast<double>(size)), override);
  const int levels = has_run ? rank - 1 : rank;
  const double cycles = static_cast<double>(volume(rank, extent) * size) / kGatherBytesPerCycle +
                        static_cast<double>(volume(levels, extent)) * kCyclesPerIndex;

  std::atomic<bool> out_of_range{false};
  POOLKIT_RETURN_IF_ERROR(for_each_tile(
      Tiling(rank, {{}, extent}, tile), {overridden_cycles(cycles, override)}, executor,
      [&](const Box& box, std::byte*) {
        const Nest part = with_long_lanes(box_nest(nest, box, levels));
        const Slices slices{input.data,
                            indices.data,
                            output.data,
                            box_corner(nest, box),
                            part,
                            has_run ? box.count[levels] * size : size,
                            geometry.input_shape()[geometry.axis()],
                            input.byte_stride(geometry.axis())};
        if (!for_indices_type(indices.dtype, [&]<class T>(T) { return take<T>(slices); })) {
          out_of_range = true;
        }
      }));
  return out_of_range ? BoundsCheck::out_of_range : BoundsCheck::in_range;
}

}  // namespace poolkit::cpu
