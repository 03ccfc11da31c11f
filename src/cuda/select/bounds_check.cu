// The bounds check of indices, which all ops share.

#include "core/errors.h"
#include "cuda/device/loop_nest.cuh"
#include "cuda/device/numbers.cuh"
#include "cuda/device/points.cuh"
#include "cuda/engines.h"
#include "cuda/runtime/memory.h"

namespace poolkit::cuda {
namespace {

// CUDA's atomics take this type, and not uint64_t.
using Number = unsigned long long;
constexpr Number kNone = ~Number{0};

// Reads the indices in memory order. The nest's second offset is an index's row-major number.
struct FindOutOfRange {
  static constexpr std::string_view kName = "find_out_of_range";
  static constexpr int kThreads = 256;
  static constexpr int kPerThread = 8;

  __device__ void operator()(int64_t block) const {
    Number lowest_number = kNone;
    POOLKIT_UNROLL_FOUR
    for (int i = 0; i < kPerThread; ++i) {
      const int64_t point = point_in_round(*this, block, i);
      if (point >= points) continue;
      const auto [offset, number] = nest.at(point);
      const int64_t index = index_at(offset);
      if (index < lowest || index >= end) lowest_number = std::min<Number>(lowest_number, number);
    }
    if (lowest_number != kNone) atomicMin(first, lowest_number);
  }

  __device__ int64_t index_at(int64_t offset) const {
    if (dtype != DType::uint8) return read_index(indices, dtype, offset);
    const auto tap = load_input<uint8_t>(static_cast<const uint8_t*>(indices) + offset);
    return tap == kNoTap ? -1 : tap;
  }

  LoopNest<int64_t, 2> nest;
  int64_t points;
  const void* indices;
  DType dtype;
  int64_t lowest;
  int64_t end;
  Number* first;
};

}  // namespace

Result<std::optional<OutOfRangeIndex>> find_out_of_range(const Context& context, const Shape& shape,
                                                         const StridedData& indices, int64_t lowest,
                                                         int64_t end) {
  const StrideArray numbers = row_major_strides(shape);
  Loops<2> loops;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    loops.push_back({shape[axis], {indices.strides[axis], numbers[axis]}});
  }
  const int64_t points = point_count(loops);
  const auto first = Scratch::of<Number>(context, 1);
  if (!first.ok()) return first.status();
  POOLKIT_RETURN_IF_ERROR(fill_bytes(context, first->as<Number>(), 0xFF, sizeof(Number)));
  const FindOutOfRange kernel{LoopNest<int64_t, 2>(in_order_of(0, loops)),
                              points,
                              indices.data,
                              indices.dtype,
                              lowest,
                              end,
                              first->as<Number>()};
  POOLKIT_RETURN_IF_ERROR(launch_points(context, kernel));
  Number number = kNone;
  POOLKIT_RETURN_IF_ERROR(copy_and_wait(context, &number, first->as<Number>(), sizeof number));
  if (number == kNone) return std::optional<OutOfRangeIndex>();

  OutOfRangeIndex out_of_range{static_cast<int64_t>(number), 0};
  const std::byte* address = indices.data;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    address += out_of_range.number / numbers[axis] % shape[axis] * indices.byte_stride(axis);
  }
  // Every host of CUDA is little-endian.
  POOLKIT_RETURN_IF_ERROR(
      copy_and_wait(context, &out_of_range.value, address, size_of(indices.dtype)));
  if (indices.dtype == DType::int32) out_of_range.value = static_cast<int32_t>(out_of_range.value);
  return std::optional(out_of_range);
}

}  // namespace poolkit::cuda
