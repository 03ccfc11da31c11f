// Any window of a frame, read straight from global memory. A thread takes an output, or 16 bytes of
// lanes of one. Large windows are shared among several threads of a block.

#include <bit>

#include "cuda/runtime/launch.cuh"
#include "cuda/window/any_type.cuh"
#include "cuda/window/device_frame.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kDirectThreads = 256;

// A block's threads, from the fastest-moving: `abreast` neighbouring items, then the threads that
// share each of those along its columns and along its rows, then further items. All are powers
// of 2.
struct Team {
  int abreast = 1;
  int columns = 1;
  int rows = 1;

  __host__ __device__ int sharers() const { return columns * rows; }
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
    const int sharer = (thread >> abreast_bits) & (team.sharers() - 1);
    const int item = block * items_in_block + (thread >> team_bits) * team.abreast +
                     (thread & (team.abreast - 1));
    // Threads beyond the end redo the last item, since all must reach the barriers.
    int rest = std::min(item, items - 1);
    const int lane = packs.take_digit(rest) * Reduction::kLanes;
    FramePoint output{};
    POOLKIT_UNROLL
    for (int i = kColumns; i >= 0; --i) output[i] = frame.axes[i].outputs().take_digit(rest);
    const Places origin = frame.origin(rest, lane);
    const FrameTaps taps = frame.taps(output);

    State state =
        reduce_share<kAligned>(taps, origin.x, sharer >> column_bits, sharer & (team.columns - 1));
    // Each thread hands its state on once, so no slot is written twice.
    State* slots = shared_memory<State>();
    POOLKIT_NO_UNROLL
    for (int half = team.sharers() / 2; half > 0; half /= 2) {
      const int distance = half * team.abreast;
      if (sharer >= half && sharer < 2 * half) slots[thread] = state;
      if (distance >= kWarp) {
        __syncthreads();
      } else {
        __syncwarp();
      }
      if (sharer < half) state = reduction.combine(state, slots[thread + distance]);
    }
    if (sharer > 0 || item >= items) return;
    const auto counted = frame.counted<typename Reduction::Divisor>(output, taps);
    reduction.template write<kAligned>(state, frame.outlet(origin, output, counted));
    OverflowCheck<Reduction> check;
    check.note(state);
    if (check.failed())
      redo_means(reduction, frame, reduction.x, origin, output, output[kRows] + 1);
  }

  // Every `team.rows`-th row of a window from `first_row` on, and likewise columns. A batch of
  // loads is four along a row, or two by two. A tap beyond the window repeats its last element, so
  // that no load waits behind a branch.
  template <bool kAligned>
  __device__ State reduce_share(const FrameTaps& taps, int origin, int first_row,
                                int first_column) const {
    constexpr int kBatch = Reduction::kBatch;
    const bool square = kBatch > 1 && square_batches;
    const int rows = taps[kRows].count;
    const int columns = taps[kColumns].count;
    State total = reduction.identity();
    if (rows == 0 || columns == 0) return total;
    POOLKIT_NO_UNROLL
    for (int depth = 0; depth < taps[kDepth].count; ++depth) {
      const Places slice = frame.element(taps, kDepth, depth);
      POOLKIT_NO_UNROLL
      for (int row = first_row; row < rows; row += (square ? 2 : 1) * team.rows) {
        State part = reduction.identity();
        POOLKIT_NO_UNROLL
        for (int column = first_column; column < columns;
             column += (square ? 2 : kBatch) * team.columns) {
          typename Reduction::Elements elements[kBatch];
          int positions[kBatch];
          bool real[kBatch];
          POOLKIT_UNROLL
          for (int i = 0; i < kBatch; ++i) {
            const int down = row + (square ? i / 2 : 0) * team.rows;
            const int along = column + (square ? i % 2 : i) * team.columns;
            const Places element =
                slice.plus(frame.element(taps, kRows, std::min(down, rows - 1)), 1)
                    .plus(frame.element(taps, kColumns, std::min(along, columns - 1)), 1);
            elements[i] = reduction.template elements_at<kAligned>(origin + element.x);
            positions[i] = element.position;
            real[i] = down < rows && along < columns;
          }
          POOLKIT_UNROLL
          for (int i = 0; i < kBatch; ++i) {
            if (Reduction::kAdds && !real[i]) elements[i] = {};
            part = reduction.combine(part, reduction.lift(elements[i], positions[i]));
          }
        }
        total = reduction.combine(total, part);
      }
    }
    return total;
  }

  Reduction reduction;
  DeviceFrame frame;
  Divider<int> packs;
  int items;
  int items_in_block;
  Team team;
  int abreast_bits;
  int column_bits;
  int team_bits;
  bool square_batches;
  bool aligned;
};

// It follows from the geometry alone, and so does the order of adding.
struct Schedule {
  Schedule(const Context& context, const WindowCall& call, const Frame& frame)
      : fast(has_fast_reduction(call)) {
    arrange(context, call, frame);
    if (fast && call.desc.kind == WindowKind::average && !adds_accurately(frame)) {
      fast = false;
      arrange(context, call, frame);
    }
  }

  bool adds_accurately(const Frame& frame) const {
    constexpr int kInTheTeam = 8;
    return additions_in(frame, team.rows, team.columns) + kInTheTeam <= kMaxNarrowAdditions;
  }

  void arrange(const Context& context, const WindowCall& call, const Frame& frame) {
    packed = fast && frame.has_packed_lanes(call);
    packs = frame.lane_count() / (packed ? kPackBytes / size_of(call.dtype) : 1);
    items = call.output_count() / frame.lane_count() * packs;
    // Enough lanes abreast for a line of the cache.
    team = {
        static_cast<int>(std::bit_floor<uint64_t>(std::min<int64_t>(packs, packed ? 8 : kWarp)))};

    const WindowAxis& columns = frame.axes[kColumns].axis;
    const int64_t column_elements = max_elements(columns);
    const int64_t row_elements = max_elements(frame.axes[kRows].axis);
    // Finding its window costs a thread as much as reading this many elements.
    const int64_t least_elements =
        context.override.tile_extent > 0 && frame.window_elements() > 9 ? 2 : 16;
    const bool windows_lie_apart = columns.output == 1 || columns.stride >= 4;
    while (team.abreast * team.sharers() < kDirectThreads &&
           frame.window_elements() >= 2 * least_elements * team.sharers()) {
      const bool columns_left = column_elements >= 2 * team.columns;
      const bool rows_left = row_elements >= 2 * team.rows;
      const bool coalesces =
          !packed && windows_lie_apart && team.abreast * team.columns < kWarp && columns_left;
      const bool wanted = items * team.sharers() < kBusyThreads || !adds_accurately(frame);
      if (!coalesces && !(wanted && (columns_left || rows_left))) break;
      const bool wider = column_elements / team.columns >= row_elements / team.rows;
      (coalesces || (columns_left && (wider || !rows_left)) ? team.columns : team.rows) *= 2;
    }
  }

  // About half of what a large GPU holds at once.
  static constexpr int64_t kBusyThreads = 128 << 10;

  bool fast;
  bool packed = false;
  int64_t packs = 1;
  int64_t items = 1;
  Team team{};
};

// `axiswise` is better for windows that overlap a great deal, or that are too few to fill the GPU.
Fit fit_direct(const Context& context, const WindowCall& call) {
  const auto frame = Frame::of(context, call);
  if (!frame) return Fit::cannot;
  const Schedule schedule(context, call, *frame);
  const auto elements = static_cast<double>(frame->window_elements());
  const auto outputs = static_cast<double>(call.output_count());
  const double overlap = outputs * elements / (outputs + static_cast<double>(call.input_count()));
  const double share = elements / schedule.team.sharers();
  const bool busy = schedule.items * schedule.team.sharers() >= Schedule::kBusyThreads / 8;
  return overlap <= 96 && share <= (busy ? 4096 : 256) ? Fit::suits : Fit::can;
}

Status run_direct(const Context& context, const WindowCall& call) {
  const Frame frame = *Frame::of(context, call);
  const Schedule schedule(context, call, frame);
  const Team& team = schedule.team;
  const auto bits = [](int count) { return std::countr_zero(static_cast<unsigned>(count)); };
  const auto start = [&]<class Reduction>(const Reduction& reduction) {
    const Direct<Reduction> kernel{
        .reduction = reduction,
        .frame = {frame, call.desc},
        .packs = Divider<int>(schedule.packs),
        .items = static_cast<int>(schedule.items),
        .items_in_block = kDirectThreads / team.sharers(),
        .team = team,
        .abreast_bits = bits(team.abreast),
        .column_bits = bits(team.columns),
        .team_bits = bits(team.abreast * team.sharers()),
        .square_batches = frame.axes[kColumns].axis.window <= 2 * team.columns,
        .aligned = has_aligned_data(call)};
    return launch(context, kernel, ceil_divide<int64_t>(schedule.items, kernel.items_in_block),
                  team.sharers() > 1 ? kDirectThreads * sizeof(typename Reduction::State) : 0);
  };
  if (!schedule.fast) return for_any_reduction(call, start);
  return schedule.packed ? for_fast_reduction<true>(call, start)
                         : for_fast_reduction<false>(call, start);
}

}  // namespace

extern const WindowKernel kDirectKernel{"direct", fit_direct, run_direct};

}  // namespace poolkit::cuda
