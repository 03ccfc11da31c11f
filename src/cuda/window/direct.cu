// Any window on up to three axes, read straight from global memory. A work item is one output, or
// 16 bytes of lanes of one. A thread takes one item, and several threads of a block share a large
// window.

#include <bit>

#include "cuda/runtime/launch.cuh"
#include "cuda/window/device_geometry.cuh"
#include "cuda/window/dynamic_reductions.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kDirectThreads = 256;

// How a block's threads are arranged, from the fastest-varying index: `adjacent_items` items, the
// threads that share a window along its columns, those that share it along its rows, and then
// further items. All counts are powers of two.
struct BlockLayout {
  int adjacent_items = 1;
  int columns = 1;
  int rows = 1;

  __host__ __device__ int threads_per_window() const { return columns * rows; }
};

template <class Reduction>
struct Direct {
  static constexpr std::string_view kName = "direct";
  static constexpr int kThreads = kDirectThreads;
  using State = typename Reduction::State;
  static constexpr int kResidentBlocks = Reduction::kBatch == 1 ||
                                                 sizeof(State) * Reduction::kLanes > 64
                                             ? 2
                                         : sizeof(State) > 4 ? 3
                                                             : 4;

  __device__ void operator()(int64_t block) const {
    if (Reduction::kLanes == 1 || aligned) {
      reduce<true>(static_cast<int>(block));
    } else {
      reduce<Reduction::kLanes == 1>(static_cast<int>(block));
    }
  }

  template <bool kAligned>
  __device__ void reduce(int block) const {
    const int thread = thread_index();
    const int rank = (thread >> adjacent_item_bits) & (layout.threads_per_window() - 1);
    const int item = block * items_in_block + (thread >> group_bits) * layout.adjacent_items +
                     (thread & (layout.adjacent_items - 1));
    // Threads beyond the end redo the last item, since all must reach the barriers.
    int rest = std::min(item, items - 1);
    const int lane = packs.take_remainder(rest) * Reduction::kLanes;
    SpatialIndex output{};
    POOLKIT_UNROLL
    for (int i = kColumns; i >= 0; --i) output[i] = geometry.axes[i].outputs().take_remainder(rest);
    const TensorOffsets origin = geometry.origin(rest, lane);
    const WindowTaps taps = geometry.taps(output);

    State state =
        reduce_part<kAligned>(taps, origin.x, rank >> column_bits, rank & (layout.columns - 1));
    // A tree reduction over the window's threads. Each passes its state on once, so no slot is
    // written twice.
    State* slots = shared_memory<State>();
    POOLKIT_NO_UNROLL
    for (int half = layout.threads_per_window() / 2; half > 0; half /= 2) {
      const int distance = half * layout.adjacent_items;
      if (rank >= half && rank < 2 * half) slots[thread] = state;
      if (distance >= kWarp) {
        __syncthreads();
      } else {
        __syncwarp();
      }
      if (rank < half) state = reduction.combine(state, slots[thread + distance]);
    }
    if (rank > 0 || item >= items) return;
    reduction.template write<kAligned>(
        state, geometry.output_ref_of<typename Reduction::Divisor>(origin, output, taps));
    OverflowCheck<Reduction> check;
    check.add(state);
    if (check.failed())
      recompute_means(reduction, geometry, reduction.x, origin, output, output[kRows] + 1);
  }

  // Reduces every `layout.rows`-th row of a window from `first_row` on, and likewise for columns. A
  // batch of loads is four along a row, or two by two. A tap beyond the window is clamped to its
  // last element, so that no load waits behind a branch.
  template <bool kAligned>
  __device__ State reduce_part(const WindowTaps& taps, int origin, int first_row,
                               int first_column) const {
    constexpr int kBatch = Reduction::kBatch;
    const bool square = kBatch > 1 && square_batches;
    const int rows = taps[kRows].count;
    const int columns = taps[kColumns].count;
    State total = reduction.identity();
    if (rows == 0 || columns == 0) return total;
    POOLKIT_NO_UNROLL
    for (int depth = 0; depth < taps[kDepth].count; ++depth) {
      const TensorOffsets slice = geometry.element(taps, kDepth, depth);
      POOLKIT_NO_UNROLL
      for (int row = first_row; row < rows; row += (square ? 2 : 1) * layout.rows) {
        State part = reduction.identity();
        POOLKIT_NO_UNROLL
        for (int column = first_column; column < columns;
             column += (square ? 2 : kBatch) * layout.columns) {
          typename Reduction::Elements elements[kBatch];
          int positions[kBatch];
          bool in_bounds[kBatch];
          POOLKIT_UNROLL
          for (int i = 0; i < kBatch; ++i) {
            const int down = row + (square ? i / 2 : 0) * layout.rows;
            const int along = column + (square ? i % 2 : i) * layout.columns;
            const TensorOffsets element =
                slice.plus(geometry.element(taps, kRows, std::min(down, rows - 1)), 1)
                    .plus(geometry.element(taps, kColumns, std::min(along, columns - 1)), 1);
            elements[i] = reduction.template elements_at<kAligned>(origin + element.x);
            positions[i] = element.position;
            in_bounds[i] = down < rows && along < columns;
          }
          POOLKIT_UNROLL
          for (int i = 0; i < kBatch; ++i) {
            if (Reduction::kIsSum && !in_bounds[i]) elements[i] = {};
            part = reduction.combine(part, reduction.to_state(elements[i], positions[i]));
          }
        }
        total = reduction.combine(total, part);
      }
    }
    return total;
  }

  Reduction reduction;
  DeviceGeometry geometry;
  Divider<int> packs;
  int items;
  int items_in_block;
  BlockLayout layout;
  int adjacent_item_bits;
  int column_bits;
  int group_bits;
  bool square_batches;
  bool aligned;
};

// The launch configuration. It depends on the geometry alone, so the order of additions is the same
// on every device.
struct DirectConfig {
  DirectConfig(const Context& context, const WindowCall& call, const CanonicalGeometry& geometry)
      : fast(has_fast_reduction(call)) {
    arrange(context, call, geometry);
    if (fast && call.desc.kind == WindowKind::average && !adds_accurately(geometry)) {
      fast = false;
      arrange(context, call, geometry);
    }
  }

  bool adds_accurately(const CanonicalGeometry& geometry) const {
    constexpr int kTreeAdditions = 8;
    return additions_in(geometry, layout.rows, layout.columns) + kTreeAdditions <=
           kMaxFloat32Additions;
  }

  void arrange(const Context& context, const WindowCall& call, const CanonicalGeometry& geometry) {
    packed = fast && geometry.has_packed_lanes(call);
    packs = geometry.lane_count() / (packed ? kPackBytes / size_of(call.dtype) : 1);
    items = call.output_count() / geometry.lane_count() * packs;
    // Adjacent threads take enough lanes to fill a cache line.
    layout = {
        static_cast<int>(std::bit_floor<uint64_t>(std::min<int64_t>(packs, packed ? 8 : kWarp)))};

    const WindowAxis& columns = geometry.axes[kColumns].axis;
    const int64_t column_elements = max_elements(columns);
    const int64_t row_elements = max_elements(geometry.axes[kRows].axis);
    // Locating a window costs a thread as much as reading this many elements.
    const int64_t min_elements =
        context.override.tile_extent > 0 && geometry.window_elements() > 9 ? 2 : 16;
    const bool windows_lie_apart = columns.output == 1 || columns.stride >= 4;
    while (layout.adjacent_items * layout.threads_per_window() < kDirectThreads &&
           geometry.window_elements() >= 2 * min_elements * layout.threads_per_window()) {
      const bool columns_left = column_elements >= 2 * layout.columns;
      const bool rows_left = row_elements >= 2 * layout.rows;
      const bool coalesces = !packed && windows_lie_apart &&
                             layout.adjacent_items * layout.columns < kWarp && columns_left;
      const bool wanted =
          items * layout.threads_per_window() < kBusyThreads || !adds_accurately(geometry);
      if (!coalesces && !(wanted && (columns_left || rows_left))) break;
      const bool wider = column_elements / layout.columns >= row_elements / layout.rows;
      (coalesces || (columns_left && (wider || !rows_left)) ? layout.columns : layout.rows) *= 2;
    }
  }

  // About half the threads that a large GPU holds at once.
  static constexpr int64_t kBusyThreads = 128 << 10;

  bool fast;
  bool packed = false;
  int64_t packs = 1;
  int64_t items = 1;
  BlockLayout layout{};
};

// `axiswise` is better for windows that overlap a great deal, or that are too few to fill the GPU.
Fit fit_direct(const Context& context, const WindowCall& call) {
  const auto geometry = CanonicalGeometry::of(context, call);
  if (!geometry) return Fit::cannot;
  const DirectConfig config(context, call, *geometry);
  const auto elements = static_cast<double>(geometry->window_elements());
  const auto outputs = static_cast<double>(call.output_count());
  const double overlap = outputs * elements / (outputs + static_cast<double>(call.input_count()));
  const double elements_per_thread = elements / config.layout.threads_per_window();
  const bool busy =
      config.items * config.layout.threads_per_window() >= DirectConfig::kBusyThreads / 8;
  return overlap <= 96 && elements_per_thread <= (busy ? 4096 : 256) ? Fit::suits : Fit::can;
}

Status run_direct(const Context& context, const WindowCall& call) {
  const CanonicalGeometry geometry = *CanonicalGeometry::of(context, call);
  const DirectConfig config(context, call, geometry);
  const BlockLayout& layout = config.layout;
  const auto bits = [](int count) { return std::countr_zero(static_cast<unsigned>(count)); };
  const auto start = [&]<class Reduction>(const Reduction& reduction) {
    const Direct<Reduction> kernel{
        .reduction = reduction,
        .geometry = {geometry, call.desc},
        .packs = Divider<int>(config.packs),
        .items = static_cast<int>(config.items),
        .items_in_block = kDirectThreads / layout.threads_per_window(),
        .layout = layout,
        .adjacent_item_bits = bits(layout.adjacent_items),
        .column_bits = bits(layout.columns),
        .group_bits = bits(layout.adjacent_items * layout.threads_per_window()),
        .square_batches = geometry.axes[kColumns].axis.window <= 2 * layout.columns,
        .aligned = has_aligned_data(call)};
    return launch(
        context, kernel, ceil_divide<int64_t>(config.items, kernel.items_in_block),
        layout.threads_per_window() > 1 ? kDirectThreads * sizeof(typename Reduction::State) : 0);
  };
  if (!config.fast) return for_dynamic_reduction(call, start);
  if (!fits_short_states(call, geometry)) {
    return config.packed ? for_float_reduction<LongArgmax, true>(call, start)
                         : for_float_reduction<LongArgmax, false>(call, start);
  }
  return config.packed ? for_fast_reduction<true>(call, start)
                       : for_fast_reduction<false>(call, start);
}

}  // namespace

extern const WindowKernel kDirectKernel{"direct", fit_direct, run_direct};

}  // namespace poolkit::cuda
