// max_unpool and its gradient. A point is an element of the pooled tensor, and its index names an
// element of the unpooled one. A first pass inserts the points into a table of each element's last
// writer. Each element of the output then looks up its source, so it is written once and by one
// thread. Planes are processed a slab at a time, so that the table is bounded and stays in the
// cache.

#include "cuda/device/points.cuh"
#include "cuda/device/words.cuh"
#include "cuda/engines.h"
#include "cuda/runtime/kernel_list.h"
#include "cuda/runtime/memory.h"
#include "cuda/select/unpool_tables.cuh"

namespace poolkit::cuda {
namespace {

// A table exceeds this only if the table of a single plane does.
constexpr int64_t kTableBytes = 32 << 20;
// With more elements to a point than this, a slot for each costs more than hashing does.
constexpr int64_t kSparseRatio = 16;

// The loops' tensors. The last is the row-major number of a point or an element in its plane.
enum { kPooled, kUnpooled, kIndices, kTable, kNumber, kTensors };

using UnpoolLoop = Loop<kTensors>;
using UnpoolLoops = Loops<kTensors>;

struct UnpoolTensors {
  std::byte* pooled;
  std::byte* unpooled;
  const std::byte* indices;
  DType index_type;
  int word_bytes;
};

// The strides of the pooled and the unpooled tensor are in words.
struct UnpoolCall {
  bool gradient;
  UnpoolTensors tensors;
  // Over N and C, in the unpooled tensor's memory order. Either may be a unit loop.
  std::array<UnpoolLoop, 2> planes;
  // Over one plane, in row-major order.
  UnpoolLoops points;
  UnpoolLoops elements;
  // Over the words of an element.
  UnpoolLoop parts;
};

enum class Pass {
  insert,    // Over the points.
  forward,   // Over the elements, which take the values of their last writers.
  backward,  // Over the points, which take the values of the elements that they wrote last.
};

template <class Table, Pass kPass>
struct Unpool {
  using Index = typename Table::Index;

  static constexpr std::string_view kName = kPass == Pass::insert    ? "unpool_insert"
                                            : kPass == Pass::forward ? "unpool_forward"
                                                                     : "unpool_backward";
  static constexpr int kThreads = 256;
  // Searches in a hash table cannot overlap, so more points would only take registers.
  static constexpr int kPerThread = std::is_same_v<Table, DenseTable> ? 4 : 1;

  // The element that a point names, or -1.
  __device__ Index element_at(Index offset) const {
    const int64_t index = read_index(tensors.indices, tensors.index_type, offset);
    return is_within(index, elements) ? static_cast<Index>(index) : -1;
  }

  // The number of the point or element that this one copies, or -1.
  __device__ Index source_of(const std::array<Index, kTensors>& at) const {
    if constexpr (kPass == Pass::forward) {
      return writers.last_writer(at[kTable], at[kNumber]);
    } else {
      const Index element = element_at(at[kIndices]);
      if constexpr (kPass == Pass::insert) return element;
      return element >= 0 && writers.last_writer(at[kTable], element) == at[kNumber] ? element : -1;
    }
  }

  __device__ void operator()(int64_t block) const {
    const auto at = offsets_of_points(*this, block);
    Index sources[kPerThread];
    POOLKIT_UNROLL
    for (int i = 0; i < kPerThread; ++i) sources[i] = source_of(at[i]);
    if constexpr (kPass == Pass::insert) {
      POOLKIT_UNROLL
      for (int i = 0; i < kPerThread; ++i) {
        if (sources[i] >= 0 && has_point(*this, block, i)) {
          writers.insert(at[i][kTable], sources[i], at[i][kNumber]);
        }
      }
    } else {
      constexpr int kFrom = kPass == Pass::forward ? kPooled : kUnpooled;
      constexpr int kTo = kPass == Pass::forward ? kUnpooled : kPooled;
      const std::byte* from = kFrom == kPooled ? tensors.pooled : tensors.unpooled;
      std::byte* to = kTo == kPooled ? tensors.pooled : tensors.unpooled;
      uint64_t words[kPerThread] = {};
      POOLKIT_UNROLL
      for (int i = 0; i < kPerThread; ++i) {
        if (sources[i] < 0) continue;
        words[i] = read_bits(from, tensors.word_bytes, at[i][kFrom] + plane.at(sources[i])[0]);
      }
      POOLKIT_UNROLL
      for (int i = 0; i < kPerThread; ++i) {
        if (has_point(*this, block, i)) write_bits(to, tensors.word_bytes, at[i][kTo], words[i]);
      }
    }
  }

  LoopNest<Index, kTensors> nest;
  Index points;
  // Turns a source's number into its offset in the plane.
  LoopNest<Index, 1> plane;
  int64_t elements;
  Table writers;
  UnpoolTensors tensors;
};

Loops<1> loops_of(int tensor, const UnpoolLoops& loops) {
  Loops<1> result;
  for (const UnpoolLoop& loop : loops) result.push_back({loop.count, {loop.stride[tensor]}});
  return merged(result);
}

template <Pass kPass, class Table>
Status run_pass(const Context& context, const UnpoolCall& slab, const Table& writers) {
  using Index = typename Table::Index;
  UnpoolLoops loops = kPass == Pass::forward ? slab.elements : slab.points;
  for (const UnpoolLoop& loop : slab.planes) loops.push_back(loop);
  if (kPass != Pass::insert) loops.push_back(slab.parts);
  const int order_tensor = kPass == Pass::insert    ? kIndices
                           : kPass == Pass::forward ? kUnpooled
                                                    : kPooled;
  const Loops<1> plane =
      kPass == Pass::forward ? loops_of(kPooled, slab.points) : loops_of(kUnpooled, slab.elements);
  return launch_points(
      context,
      Unpool<Table, kPass>{LoopNest<Index, kTensors>(in_order_of(order_tensor, loops)),
                           static_cast<Index>(point_count(loops)), LoopNest<Index, 1>(plane),
                           point_count(slab.elements), writers, slab.tensors});
}

// `slab` is the call, cut down to some planes.
template <class Table>
Status run_slab(const Context& context, UnpoolCall slab, typename Table::Slot* table,
                int64_t plane_slots) {
  using Index = typename Table::Index;
  const int64_t element_stride =
      slab.elements.empty() ? 0 : std::abs(slab.elements.back().stride[kUnpooled]);
  int64_t interleaved = 1;
  int64_t planes = 1;
  bool is_inside = Table::kInterleaves;
  for (int level = 1; level >= 0; --level) {
    UnpoolLoop& loop = slab.planes[level];
    is_inside = is_inside && std::abs(loop.stride[kUnpooled]) < element_stride;
    loop.stride[kTable] = is_inside ? planes : planes * plane_slots;
    planes *= loop.count;
    if (is_inside) interleaved = planes;
  }
  const Table writers{table, static_cast<Index>(plane_slots), static_cast<Index>(interleaved)};
  POOLKIT_RETURN_IF_ERROR(fill_bytes(context, table, 0, planes * plane_slots * sizeof *table));
  POOLKIT_RETURN_IF_ERROR(run_pass<Pass::insert>(context, slab, writers));
  return slab.gradient ? run_pass<Pass::backward>(context, slab, writers)
                       : run_pass<Pass::forward>(context, slab, writers);
}

template <class Table>
int64_t plane_slots_of(const UnpoolCall& call) {
  return Table::plane_slots(point_count(call.points), point_count(call.elements));
}

// A slab's extents along the two loops over planes.
template <class Table>
std::array<int64_t, 2> slab_extents(const Context& context, const UnpoolCall& call) {
  constexpr int64_t kSlots = kTableBytes / sizeof(typename Table::Slot);
  const int64_t max_planes = std::clamp<int64_t>(
      kSlots / std::max<int64_t>(plane_slots_of<Table>(call), 1), 1, context.tile_limit());
  const int64_t inner = std::min(call.planes[1].count, max_planes);
  return {std::min(call.planes[0].count, max_planes / inner), inner};
}

UnpoolCall slab_at(UnpoolCall call, std::array<int64_t, 2> first, std::array<int64_t, 2> extents) {
  UnpoolTensors& tensors = call.tensors;
  const auto advance = [](auto*& data, int64_t bytes) {
    if (data != nullptr) data += bytes;
  };
  for (int level = 0; level < 2; ++level) {
    auto& [count, stride] = call.planes[level];
    count = std::min(extents[level], count - first[level]);
    advance(tensors.pooled, first[level] * stride[kPooled] * tensors.word_bytes);
    advance(tensors.unpooled, first[level] * stride[kUnpooled] * tensors.word_bytes);
    advance(tensors.indices, first[level] * stride[kIndices] * size_of(tensors.index_type));
  }
  return call;
}

template <class Table>
Status run_slabs(const Context& context, const UnpoolCall& call) {
  using Slot = typename Table::Slot;
  const int64_t plane_slots = plane_slots_of<Table>(call);
  const std::array<int64_t, 2> extents = slab_extents<Table>(context, call);
  const Result<Scratch> table = Scratch::of<Slot>(context, extents[0] * extents[1] * plane_slots);
  if (!table.ok()) return table.status();
  for (int64_t outer = 0; outer < call.planes[0].count; outer += extents[0]) {
    for (int64_t inner = 0; inner < call.planes[1].count; inner += extents[1]) {
      POOLKIT_RETURN_IF_ERROR(run_slab<Table>(context, slab_at(call, {outer, inner}, extents),
                                              table->as<Slot>(), plane_slots));
    }
  }
  return {};
}

Fit fit_dense(const Context& context, const UnpoolCall& call) {
  const UnpoolCall slab = slab_at(call, {}, slab_extents<DenseTable>(context, call));
  for (UnpoolLoops loops : {slab.points, slab.elements}) {
    for (const UnpoolLoop& loop : {slab.planes[0], slab.planes[1], slab.parts})
      loops.push_back(loop);
    if (!context.fits_int32(largest_index(loops))) return Fit::cannot;
  }
  // The forward op visits every element anyway, so there only the table's size counts.
  const int64_t elements = point_count(call.elements);
  const bool is_small =
      !call.gradient && elements * int64_t{sizeof(DenseTable::Slot)} <= kTableBytes;
  return is_small || elements / kSparseRatio <= point_count(call.points) ? Fit::suits : Fit::can;
}

constexpr KernelEntry<UnpoolCall> kDenseKernel{"unpool_dense", fit_dense, run_slabs<DenseTable>};
constexpr KernelEntry<UnpoolCall> kHashedKernel{"unpool_hashed", always_suits,
                                                run_slabs<HashTable>};
constexpr std::array kUnpoolKernels{&kDenseKernel, &kHashedKernel};

}  // namespace

Status unpool(Context& context, const UnpoolGeometry& geometry, bool gradient,
              const StridedData& pooled, const StridedData& indices, const StridedData& unpooled) {
  const Layout& layout = geometry.layout();
  const int word_bytes = common_word_bytes(pooled, unpooled);
  const int64_t parts = size_of(geometry.dtype()) / word_bytes;
  UnpoolLoops planes;
  for (const std::optional<int>& axis : {layout.batch, layout.channel}) {
    if (!axis) continue;
    planes.push_back(
        {geometry.pooled_shape()[*axis],
         {pooled.strides[*axis] * parts, unpooled.strides[*axis] * parts, indices.strides[*axis]}});
  }
  planes = in_order_of(kUnpooled, planes);

  UnpoolLoops points;
  UnpoolLoops elements;
  for (const int axis : layout.spatial) {
    points.push_back(
        {geometry.pooled_shape()[axis], {pooled.strides[axis] * parts, 0, indices.strides[axis]}});
    elements.push_back({geometry.unpooled_shape()[axis], {0, unpooled.strides[axis] * parts}});
  }
  for (UnpoolLoops* loops : {&points, &elements}) {
    int64_t weight = 1;
    for (int i = loops->size() - 1; i >= 0; weight *= (*loops)[i--].count) {
      (*loops)[i].stride[kNumber] = weight;
    }
  }
  const UnpoolLoop unit{1, {}};
  return run_chosen_kernel<UnpoolCall>(
      context, kUnpoolKernels,
      {gradient,
       {pooled.data, unpooled.data, indices.data, indices.dtype, word_bytes},
       {planes.size() == 2 ? planes[0] : unit, planes.empty() ? unit : planes.back()},
       merged(points),
       merged(elements),
       {parts, {1, 1}}});
}

KernelNames unpool_kernel_names() { return names_in<UnpoolCall>(kUnpoolKernels); }

}  // namespace poolkit::cuda
