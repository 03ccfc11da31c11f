// `where`, as a stream compaction. The condition is cut into chunks in row-major order. One kernel
// counts the true elements of each chunk, and one scans the counts into first rows. Once the host
// has the total, a third writes the rows. No block waits for another.
//
// CUB's scan would not do. Its device-wide calls read CUDA's last error and report it as their own,
// which is how one op comes to be blamed for another's launch.

#include "cuda/select/where.cuh"

#include "cuda/device/intrinsics.cuh"
#include "cuda/device/loop_nest.cuh"
#include "cuda/device/numbers.cuh"
#include "cuda/engines.h"
#include "cuda/runtime/kernel_list.h"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/memory.h"

namespace poolkit::cuda {
namespace {

template <class T>
struct BlockScan {
  // The sum over the threads with lower numbers.
  T before;
  T total;
};

// An exclusive prefix sum over the block. `warps` is shared memory with one value for each warp.
// All threads must call this, and pass a barrier before `warps` is next written.
template <int kWarps, class T>
__device__ BlockScan<T> block_exclusive_sum(T value, T* warps) {
  const int lane = thread_index() % kWarp;
  T inclusive = value;
  POOLKIT_UNROLL
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const T lower = __shfl_up_sync(kWholeWarp, inclusive, distance);
    if (lane >= distance) inclusive += lower;
  }
  if (lane == kWarp - 1) warps[thread_index() / kWarp] = inclusive;
  __syncthreads();
  BlockScan<T> sums{inclusive - value, 0};
  POOLKIT_UNROLL
  for (int warp = 0; warp < kWarps; ++warp) {
    if (warp < thread_index() / kWarp) sums.before += warps[warp];
    sums.total += warps[warp];
  }
  return sums;
}

constexpr int kWhereThreads = 256;
constexpr int kWarps = kWhereThreads / kWarp;
// A block looks at one pack for each thread at a time.
constexpr int kTileLength = kWhereThreads * kPackBytes;
// Enough to fill a device, and few enough for one block to add up.
constexpr int64_t kMaxChunks = 4096;

// How the condition is read.
enum class Form : uint8_t { bytes, packs, bits };

// Takes the number of true elements, and returns the tensor for their coordinates. Its data is null
// if they are not wanted.
using Destination = std::function<Result<StridedData>(int64_t count)>;

struct WhereCall {
  // The elements, in the order in which they are numbered.
  Loops<1> loops;
  const std::byte* condition;
  const Shape& shape;
  Destination destination;
};

// Bit i tells whether byte i is not 0.
__device__ inline unsigned true_bytes(uint32_t bytes) {
  const uint32_t tops = (((bytes & 0x7F7F7F7F) + 0x7F7F7F7F) | bytes) & 0x80808080;
  return tops * 0x00204081 >> 28;
}

template <class Index>
struct Chunks {
  // Single bytes whose loads are in flight together.
  static constexpr int kBatch = 4;

  __device__ int64_t begin(int64_t chunk) const { return chunk * length; }
  __device__ int64_t end(int64_t chunk) const {
    return begin(chunk) + std::min(length, points - begin(chunk));
  }

  // A bit for each of the thread's elements in the tile that starts at `tile` and stops at `end`.
  __device__ unsigned true_mask(int64_t tile, int64_t end) const {
    const int64_t first = tile + thread_index() * kPackBytes;
    if (form == Form::bits) return first < end ? load_input<uint16_t>(data + first / 8) : 0;
    if (form == Form::packs && end - first >= kPackBytes) {
      const auto pack = load_input<uint4>(data + first);
      return true_bytes(pack.x) | true_bytes(pack.y) << 4 | true_bytes(pack.z) << 8 |
             true_bytes(pack.w) << 12;
    }
    const auto count = static_cast<int>(std::clamp<int64_t>(end - first, 0, int64_t{kPackBytes}));
    unsigned bits = 0;
    POOLKIT_NO_UNROLL
    for (int done = 0; done < count; done += kBatch) {
      std::array<Index, kBatch> numbers;
      POOLKIT_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        numbers[i] = static_cast<Index>(first + std::min(done + i, count - 1));
      }
      const auto at = nest.at(numbers);
      POOLKIT_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        bits |= (load_input<uint8_t>(data + at[i][0]) != 0 ? 1U : 0U) << (done + i);
      }
    }
    return bits & ((1U << count) - 1);
  }

  LoopNest<Index, 1> nest;
  int64_t points;
  // The length of a chunk, which is a multiple of a pack.
  int64_t length;
  Form form;
  const std::byte* data;
};

template <class Index>
struct CountChunks {
  static constexpr std::string_view kName = "where_count";
  static constexpr int kThreads = kWhereThreads;

  __device__ void operator()(int64_t chunk) const {
    const int64_t end = chunks.end(chunk);
    int64_t count = 0;
    for (int64_t tile = chunks.begin(chunk); tile < end; tile += kTileLength) {
      count += __popc(chunks.true_mask(tile, end));
    }
    const int64_t total = block_exclusive_sum<kWarps>(count, shared_memory<int64_t>()).total;
    if (thread_index() == 0) counts[chunk] = total;
  }

  Chunks<Index> chunks;
  int64_t* counts;
};

// One block replaces each count by the sum of those before it, and appends the total.
struct ScanCounts {
  static constexpr std::string_view kName = "where_scan";
  static constexpr int kThreads = kWhereThreads;

  __device__ void operator()(int64_t /*block*/) const {
    const int64_t per_thread = (chunks + kThreads - 1) / kThreads;
    const int64_t begin = thread_index() * per_thread;
    const int64_t end = std::min(begin + per_thread, chunks);
    int64_t sum = 0;
    POOLKIT_UNROLL_FOUR
    for (int64_t i = begin; i < end; ++i) sum += counts[i];
    auto [before, total] = block_exclusive_sum<kWarps>(sum, shared_memory<int64_t>());
    POOLKIT_UNROLL_FOUR
    for (int64_t i = begin; i < end; ++i) {
      const int64_t count = counts[i];
      counts[i] = before;
      before += count;
    }
    if (thread_index() == 0) counts[chunks] = total;
  }

  int64_t chunks;
  int64_t* counts;
};

// A tile's true elements are first listed in shared memory, so that neighbouring threads can write
// neighbouring coordinates. A chunk keeps to the rows that it counted, even if the condition has
// changed since.
template <class Index>
struct WriteCoordinates {
  static constexpr std::string_view kName = "where_write";
  static constexpr int kThreads = kWhereThreads;
  static constexpr size_t kSharedBytes = kWarps * sizeof(int) + kTileLength * sizeof(uint16_t);

  __device__ void operator()(int64_t chunk) const {
    int* warps = shared_memory<int>();
    auto* positions = reinterpret_cast<uint16_t*>(warps + kWarps);
    const int rows_at_once = kThreads / rank;
    const int first = thread_index() / rank;
    const int axis = thread_index() % rank;
    const Divider<Index> weight = weights[axis];
    const Divider<Index> extent = extents[axis];

    int64_t row = first_rows[chunk];
    const int64_t end_row = first_rows[chunk + 1];
    const int64_t end = chunks.end(chunk);
    for (int64_t tile = chunks.begin(chunk); tile < end && row < end_row; tile += kTileLength) {
      unsigned true_mask = chunks.true_mask(tile, end);
      if (__syncthreads_or(static_cast<int>(true_mask)) == 0) continue;
      auto [slot, found] = block_exclusive_sum<kWarps>(__popc(true_mask), warps);
      for (; true_mask != 0; true_mask &= true_mask - 1) {
        positions[slot++] = thread_index() * kPackBytes + __ffs(static_cast<int>(true_mask)) - 1;
      }
      __syncthreads();
      const auto rows = static_cast<int>(std::min<int64_t>(found, end_row - row));
      int64_t* column = out + row * row_stride + axis * axis_stride;
      for (int i = first; i < rows && first < rows_at_once; i += rows_at_once) {
        const auto number = static_cast<Index>(tile + positions[i]);
        column[i * row_stride] = extent.divmod(weight.divide(number)).remainder;
      }
      row += rows;
    }
  }

  Chunks<Index> chunks;
  const int64_t* first_rows;
  int64_t* out;
  int64_t row_stride;
  int64_t axis_stride;
  int rank;
  std::array<Divider<Index>, kMaxRank> weights{};
  std::array<Divider<Index>, kMaxRank> extents{};
};

template <class Index>
Status write_coordinates(const Context& context, const WhereCall& call, const Chunks<Index>& chunks,
                         const int64_t* first_rows, const StridedData& out) {
  WriteCoordinates<Index> kernel{
      chunks,         first_rows,     reinterpret_cast<int64_t*>(out.data),
      out.strides[0], out.strides[1], static_cast<int>(call.shape.size())};
  const StrideArray weights = row_major_strides(call.shape);
  for (int axis = 0; axis < kernel.rank; ++axis) {
    kernel.weights[axis] = Divider<Index>(weights[axis]);
    kernel.extents[axis] = Divider<Index>(call.shape[axis]);
  }
  return launch(context, kernel, ceil_divide(chunks.points, chunks.length), kernel.kSharedBytes);
}

template <class Index>
Status find_with(const Context& context, const WhereCall& call, Form form) {
  const int64_t points = point_count(call.loops);
  int64_t length = (points / (kMaxChunks * kTileLength) + 1) * kTileLength;
  if (context.override.tile_extent > 0) length = context.override.tile_extent * 8 * kPackBytes;
  const Chunks<Index> chunks{LoopNest<Index, 1>(call.loops), points, length, form, call.condition};
  const int64_t count = ceil_divide(points, length);
  const auto scratch = Scratch::of<int64_t>(context, count + 1);
  if (!scratch.ok()) return scratch.status();
  auto* counts = scratch->as<int64_t>();

  constexpr size_t kSumBytes = kWarps * sizeof(int64_t);
  POOLKIT_RETURN_IF_ERROR(launch(context, CountChunks<Index>{chunks, counts}, count, kSumBytes));
  POOLKIT_RETURN_IF_ERROR(launch(context, ScanCounts{count, counts}, 1, kSumBytes));
  int64_t total = 0;
  POOLKIT_RETURN_IF_ERROR(copy_and_wait(context, &total, counts + count, sizeof total));
  const Result<StridedData> out = call.destination(total);
  if (!out.ok() || out->data == nullptr || total == 0 || call.shape.empty()) return out.status();
  return write_coordinates(context, call, chunks, counts, *out);
}

template <Form kForm>
Status find(const Context& context, const WhereCall& call) {
  return context.fits_int32(largest_index(call.loops)) ? find_with<int32_t>(context, call, kForm)
                                                       : find_with<int64_t>(context, call, kForm);
}

Fit fit_packed_where(const Context& /*context*/, const WhereCall& call) {
  const bool is_dense = call.loops.size() == 1 && call.loops[0].stride[0] == 1;
  return is_dense && is_aligned(call.condition, kPackBytes) ? Fit::suits : Fit::cannot;
}

constexpr KernelEntry<WhereCall> kPackedWhereKernel{"where_packs", fit_packed_where,
                                                    find<Form::packs>};
constexpr KernelEntry<WhereCall> kGeneralWhereKernel{"where_general", always_suits,
                                                     find<Form::bytes>};
constexpr std::array kWhereKernels{&kPackedWhereKernel, &kGeneralWhereKernel};

}  // namespace

Result<int64_t> find_where(Context& context, const WhereGeometry& geometry,
                           const StridedData& condition, int64_t rows, const StridedData& out) {
  POOLKIT_RETURN_IF_ERROR(check_can_wait(context));
  const Shape& shape = geometry.shape();
  Loops<1> all;
  Loops<1> distinct;
  int64_t repeats = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    all.push_back({shape[axis], {condition.strides[axis]}});
    if (condition.strides[axis] == 0 && shape[axis] > 0) {
      repeats *= shape[axis];
    } else {
      distinct.push_back(all.back());
    }
  }
  int64_t count = 0;
  const auto run = [&](const Loops<1>& loops, int64_t expected) {
    const auto destination = [&](int64_t found) -> Result<StridedData> {
      count = found;
      return found == expected ? out : StridedData();
    };
    return run_chosen_kernel<WhereCall>(context, kWhereKernels,
                                        {loops, condition.data, shape, std::ref(destination)});
  };
  // Counting alone can follow memory order. A broadcast condition may be vast, so its distinct
  // elements are counted first, and an output of the wrong size is refused without that long scan.
  if (rows <= 0 || repeats > 1) {
    POOLKIT_RETURN_IF_ERROR(run(in_order_of(0, distinct), -1));
    if (rows == 0 || count * repeats != rows) return count * repeats;
  }
  POOLKIT_RETURN_IF_ERROR(run(merged(all), rows));
  return count;
}

Status list_set_bits(const Context& context, const Shape& shape, const uint32_t* bits,
                     const AllocateRows& allocate) {
  Loops<1> loops;
  loops.push_back({element_count(shape), {1}});
  const auto destination = [&](int64_t count) -> Result<StridedData> {
    const Result<int64_t*> rows = allocate(count);
    if (!rows.ok()) return rows.status();
    return StridedData{reinterpret_cast<std::byte*>(*rows), DType::int64, {std::ssize(shape), 1}};
  };
  return find<Form::bits>(
      context, {loops, reinterpret_cast<const std::byte*>(bits), shape, std::ref(destination)});
}

KernelNames where_kernel_names() { return names_in<WhereCall>(kWhereKernels); }

}  // namespace poolkit::cuda
