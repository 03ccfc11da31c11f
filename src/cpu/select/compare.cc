// Lowers a comparison onto strides, and runs it in place or on packed tiles.

#include "cpu/select/compare.h"

#include <algorithm>
#include <cstdlib>

#include "core/geometry/select_geometry.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/base/scratch.h"
#include "cpu/permute/permute.h"
#include "cpu/select/simd/compare.h"

namespace poolkit::cpu {
namespace {

// The size of one operand's part of a tile.
constexpr int64_t kRowsTileBytes = 128 << 10;
constexpr int64_t kPackedTileBytes = 32 << 10;
constexpr double kCompareBytesPerCycle = 8;

bool has_long_rows(const Nest& nest, int64_t size) {
  if (nest.depth() == 0) return false;
  const auto [count, stride] = nest.lanes();
  return (count >= kLongCompareRow || nest.depth() == 1) && stride.target == 1 &&
         (stride.source == 0 || stride.source == size) &&
         (stride.index == 0 || stride.index == size);
}

// How one stream's part of a tile maps to a dense row, with the tensor as the source.
struct Packing {
  Packing(const Nest& nest, const Box& box, int64_t Offsets::* stream, int64_t size) {
    for (int level = nest.depth() - 1; level >= 0; --level) {
      if (box.count[level] == 1) continue;
      const int64_t stride = nest[level].stride.*stream;
      loops.push_back({box.count[level], {stride, size}});
      is_dense = is_dense && stride == size;
      is_scalar = is_scalar && stride == 0;
      size *= box.count[level];
    }
  }

  LoopSet loops;
  bool is_dense = true;
  bool is_scalar = true;
};

}  // namespace

std::optional<CompareProgram> CompareProgram::create(const CompareGeometry& geometry,
                                                     const StrideArray& a, const StrideArray& b,
                                                     const StrideArray& output,
                                                     const Override& override) {
  const Shape& shape = geometry.output_shape();
  const int64_t size = size_of(geometry.dtype());
  LoopSet loops;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const size_t from_end = shape.size() - 1 - axis;
    loops.push_back({shape[axis],
                     {broadcast_stride(geometry.a_shape(), a, from_end) * size, output[axis],
                      broadcast_stride(geometry.b_shape(), b, from_end) * size}});
  }
  const Nest nest = nest_in_order_of(&Offsets::target, loops);
  const bool packs = override.kernel == kCompareKernels.back() || !has_long_rows(nest, size);
  const CompareProgram program(geometry, nest, packs, override);
  if (!override.kernel.empty() && override.kernel != program.kernel_name()) return std::nullopt;
  return program;
}

CompareProgram::CompareProgram(const CompareGeometry& geometry, const Nest& nest, bool packs,
                               const Override& override)
    : comparison_(geometry.comparison()), dtype_(geometry.dtype()), nest_(nest), packs_(packs) {
  const int rank = nest.depth();
  const int64_t size = size_of(dtype_);
  const Index extent = loop_counts(nest);
  if (packs) {
    Index distance{};
    for (int level = 0; level < rank; ++level) {
      const Offsets& stride = nest[level].stride;
      distance[level] = std::abs(stride.target);
      for (const int64_t operand : {stride.source, stride.index}) {
        if (operand != 0) distance[level] = std::min(distance[level], std::abs(operand) / size);
      }
    }
    tile_ = shrink_tile(rank, extent, distance, kPackedTileBytes / size);
  } else {
    tile_ = fill_tile(rank, extent, kRowsTileBytes / static_cast<double>(size));
  }
  tile_ = overridden_tile(rank, tile_, override);
  const double bytes = static_cast<double>(volume(rank, extent)) * static_cast<double>(size);
  cycles_ = overridden_cycles(bytes / kCompareBytesPerCycle, override);
}

void CompareProgram::compare_in_place(const Box& box, const std::byte* a, const std::byte* b,
                                      std::byte* output) const {
  const int last = nest_.depth() - 1;
  compare_rows({comparison_, dtype_, a, b, output, box_nest(nest_, box, last),
                Loop{box.count[last], nest_[last].stride}});
}

void CompareProgram::compare_packed(const Box& box, const std::byte* a, const std::byte* b,
                                    std::byte* output, std::byte* scratch) const {
  const int64_t size = size_of(dtype_);
  Loop lanes{volume(nest_.depth(), box.count), {size, 1, size}};
  Scratch buffers(scratch);
  const auto as_row = [&](const std::byte* operand, int64_t Offsets::* stream) -> const std::byte* {
    const Packing packing(nest_, box, stream, size);
    if (packing.is_scalar) lanes.stride.*stream = 0;
    if (packing.is_scalar || packing.is_dense) return operand;
    std::byte* row = buffers.take(lanes.count, dtype_).data;
    copy_strided(packing.loops, size, operand, row);
    return row;
  };
  a = as_row(a, &Offsets::source);
  b = as_row(b, &Offsets::index);

  Packing results(nest_, box, &Offsets::target, 1);
  std::byte* row = results.is_dense ? output : buffers.rest();
  compare_rows({comparison_, dtype_, a, b, row, Nest(), lanes});
  if (results.is_dense) return;
  for (Loop& loop : results.loops) std::swap(loop.stride.source, loop.stride.target);
  copy_strided(results.loops, 1, row, output);
}

Status CompareProgram::run(const std::byte* a, const std::byte* b, std::byte* output,
                           Executor& executor) const {
  const int rank = nest_.depth();
  const int64_t elements = volume(rank, tile_);
  const Workload workload{
      cycles_,
      packs_ ? 2 * scratch_bytes(elements, dtype_) + scratch_bytes(elements, DType::boolean) : 0,
      // The output alone, since either operand may be broadcast.
      static_cast<double>(volume(rank, loop_counts(nest_)))};
  return for_each_tile(
      Tiling(rank, {{}, loop_counts(nest_)}, tile_), workload, executor,
      [&](const Box& box, std::byte* scratch) {
        const Offsets at = box_corner(nest_, box);
        if (!packs_) return compare_in_place(box, a + at.source, b + at.index, output + at.target);
        compare_packed(box, a + at.source, b + at.index, output + at.target, scratch);
      });
}

}  // namespace poolkit::cpu
