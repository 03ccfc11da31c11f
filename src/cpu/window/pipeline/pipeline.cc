#include "cpu/window/pipeline/pipeline.h"

#include <hwy/cache_control.h>

#include <cfenv>

#include "core/float_environment.h"
#include "core/memory.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/window/pipeline/passes.h"

namespace poolkit::cpu {

/// At the start of a thread's scratch, which starts out as zeros.
struct alignas(64) Pipeline::ThreadState {
  Recorder recorder;
  Recorder::Storage* storage;
  /// The tile whose steps and tables are kept. Its extents are 0 if there is none.
  Box last;
  Shortcuts shortcuts;
  /// Whether a NaN has been met, after which the kernels that keep it are used.
  bool is_exact;
};

namespace {

// The bytes by which a tensor advances with each tile, if tiles follow one another in its memory
// and are small enough to be fetched whole into L2.
int64_t prefetched_bytes(int rank, const Index& extent, const Index& tile, const Index& stride,
                         int size, int64_t tiles) {
  constexpr int64_t kMaxTileBytes = 160 << 10;
  int64_t dense = 1;
  bool is_cut = false;
  for (int i = rank - 1; i >= 0; dense *= extent[i--]) {
    if ((extent[i] > 1 && stride[i] != dense) || (is_cut && tile[i] > 1)) return 0;
    is_cut = is_cut || tile[i] < extent[i];
  }
  const int64_t bytes = dense * size;
  return bytes / tiles <= kMaxTileBytes ? bytes / tiles : 0;
}

View view_of(const Region& region, int rank, const Index& corner, Owner owner) {
  if (region.origin.data == nullptr) return {};
  const TypedPointer origin = region.from(rank, corner).origin;
  return {{origin.data, size_of(origin.dtype), kAsElements, owner, origin.end}, region.stride};
}

}  // namespace

Pipeline::Pipeline(WindowTask task) : task_(std::move(task)), schedule_(task_) {
  const int rank = task_.rank();
  Index input{};
  Index output{};
  for (int i = 0; i < rank; ++i) {
    input[i] = task_.axes[i].input;
    output[i] = task_.axes[i].output;
  }
  if (!schedule_.prefetches || schedule_.in_pieces) return;
  const int64_t tiles = Tiling(rank, {{}, output}, schedule_.tile).size();
  const int size = size_of(task_.problem.dtype);
  advance_ = {prefetched_bytes(rank, input, schedule_.piece, task_.stride.source, size, tiles),
              task_.stores_values
                  ? prefetched_bytes(rank, output, schedule_.tile, task_.stride.target, size, tiles)
                  : 0};
}

Status Pipeline::run(const Box& outputs, const PerOperand<Region>& tensors,
                     Executor& executor) const {
  const int rank = task_.rank();
  if (volume(rank, outputs.count) == 0) return {};
  const double elements =
      static_cast<double>(volume(rank, elements_under(task_.axes, outputs).count)) +
      static_cast<double>(volume(rank, outputs.count));
  const double vectors = elements / task_.reduction.kernels->width;
  const double cycles = vectors * (2 * schedule_.passes.size() + (task_.staging ? 4 : 0));
  const Tiling tiles(rank, outputs, schedule_.tile);
  // Clearing the room for steps would be a good part of a tiny call.
  const size_t storage = tiles.size() > 1 ? sizeof(Recorder::Storage) : 0;
  const Workload workload{overridden_cycles(cycles, task_.problem.override),
                          sizeof(ThreadState) + storage + schedule_.scratch_bytes,
                          task_.problem.spare_bytes};
  return for_each_tile(tiles, workload, executor, [&](const Box& box, std::byte* memory) {
    auto& state = *reinterpret_cast<ThreadState*>(memory);
    if (state.last.count[0] == 0) {
      state.recorder.prefetcher = {};
      if (storage > 0) state.storage = reinterpret_cast<Recorder::Storage*>(&state + 1);
      if (task_.reduction.exact != nullptr && may_have_raised(FE_INVALID))
        std::feclearexcept(FE_INVALID);
    }
    std::byte* scratch = memory + sizeof(ThreadState) + storage;
    Tile tile{tensors, box, elements_under(task_.axes, box), scratch + schedule_.at.per_output,
              scratch + schedule_.at.per_element};
    run_tile(tile, state, scratch);
  });
}

// Two tiles take the same steps if along each axis they are the same, or both away from the
// borders.
bool Pipeline::repeats(const Box& last, const Box& outputs) const {
  for (int i = 0; i < task_.rank(); ++i) {
    const Axis& axis = task_.axes[i];
    if (last.count[i] != outputs.count[i]) return false;
    if (last.begin[i] == outputs.begin[i]) continue;
    if (!axis.interior.contains(range_of(last, i)) ||
        !axis.interior.contains(range_of(outputs, i)) ||
        (axis.phases > 1 && (last.begin[i] - outputs.begin[i]) % axis.phases != 0)) {
      return false;
    }
  }
  return true;
}

// The rows need no padding, and the row pass may overrun the last of them.
bool Pipeline::can_read_in_place(const Tile& tile) const {
  const int rank = task_.rank();
  const Axis& axis = task_.axes[schedule_.row_axis];
  if (volume(rank, tile.elements.count) == 0 ||
      !Range{0, axis.input}.contains(axis.reach(range_of(tile.outputs, schedule_.row_axis))))
    return false;
  const auto room_after = [&](const Region& region) {
    Index highest = tile.elements.begin;
    for (int i = 0; i < rank; ++i)
      highest[i] += region.stride[i] > 0 ? tile.elements.count[i] - 1 : 0;
    const TypedPointer last = region.from(rank, highest).origin;
    return static_cast<size_t>(last.end - last.data);
  };
  return room_after(tile.tensors.source) > kOverrunBytes * axis.stride &&
         (task_.tap_use != TapUse::selection || room_after(tile.tensors.other) > kCacheLine);
}

void Pipeline::run_tile(Tile& tile, ThreadState& state, std::byte* scratch) const {
  if (task_.staging && task_.staging->skips(tile)) return;
  Box last = std::exchange(state.last, tile.outputs);
  tile.repeats = !schedule_.in_pieces && repeats(last, tile.outputs);
  if (const Pass& first = schedule_.passes[0]; first.method == Method::slide) {
    last.begin[first.axis] += last.count[first.axis];
    state.shortcuts.continues = last.count[first.axis] > 0 && last.begin == tile.outputs.begin;
    tile.repeats = tile.repeats && state.shortcuts.continues;
  }
  if (schedule_.may_skip_copy) {
    const bool skips = can_read_in_place(tile);
    tile.repeats = std::exchange(state.shortcuts.skips_copy, skips) == skips && tile.repeats;
  }
  if (task_.reduction.exact == nullptr || state.is_exact) return reduce(tile, state, scratch);

  reduce(tile, state, scratch);
  if (!may_have_raised(FE_INVALID)) return;
  state.is_exact = true;
  tile.repeats = false;
  reduce(tile, state, scratch);
}

// The last tile's ticks set the pace at which this one fetches the next.
void Pipeline::pace(Prefetcher& prefetcher, const Tile& tile, const View& source,
                    const View& target) const {
  if (advance_[0] + advance_[1] == 0) return;
  const auto end_of = [&](const View& view, const Box& box) {
    int64_t last = 0;
    for (int axis = 0; axis < task_.rank(); ++axis)
      last += (box.count[axis] - 1) * view.stride[axis];
    return reinterpret_cast<uintptr_t>(view.data) + static_cast<uintptr_t>(last * view.size);
  };
  const bool streams =
      schedule_.streams && reinterpret_cast<uintptr_t>(target.data) % kCacheLine == 0;
  const int64_t ticks =
      prefetcher.period == Prefetcher::kNever
          ? Prefetcher::kNever - prefetcher.countdown
          : prefetcher.fetched / Prefetcher::kBurstBytes * prefetcher.period - prefetcher.countdown;
  prefetcher = prefetcher_for({end_of(source, tile.elements), end_of(target, tile.outputs)},
                              {advance_[0], streams ? 0 : advance_[1]}, ticks);
}

void Pipeline::reduce(Tile& tile, ThreadState& state, std::byte* scratch) const {
  const int rank = task_.rank();
  const Staging* staging = task_.staging.get();
  Reduction reduction = task_.reduction;
  if (state.is_exact) reduction.kernels = reduction.exact;
  Recorder& recorder = state.recorder;
  TilePasses passes(task_, schedule_, reduction, tile.outputs, scratch, recorder, state.shortcuts);
  const auto staged = [&](size_t offset, const Box& box) {
    View view = passes.buffer(offset, box.count);
    view.form = kAsElements;
    return view;
  };
  const auto load = [&](const Box& piece) {
    if (staging == nullptr) return view_of(tile.tensors.source, rank, piece.begin, Owner::source);
    staging->load(tile, piece, scratch + schedule_.at.loaded);
    return staged(schedule_.at.loaded, piece);
  };
  const bool is_empty = volume(rank, tile.elements.count) == 0;
  const View target = staging != nullptr
                          ? staged(schedule_.at.results, tile.outputs)
                          : view_of(tile.tensors.target, rank, tile.outputs.begin, Owner::target);

  if (schedule_.in_pieces) {
    const View partial = passes.buffer(schedule_.at.partial, tile.outputs.count);
    const View totals = passes.buffer(schedule_.at.totals, tile.outputs.count);
    recorder.abandon();
    passes.clear(totals);
    Box piece = tile.elements;
    for (int i = 0; i < rank; ++i) piece.count[i] = std::min(piece.count[i], schedule_.piece[i]);
    for (bool more = !is_empty; more && !stop_requested();
         more = next_piece(task_.axes, tile.outputs, schedule_.piece, piece)) {
      passes.reduce(piece, load(piece), partial, {});
      passes.accumulate(partial, totals);
    }
    passes.finish(totals, target);
  } else if (is_empty && !schedule_.is_direct()) {
    recorder.abandon();
    passes.clear(target);
  } else {
    const View source = is_empty ? View{} : load(tile.elements);
    const Index& corner =
        task_.tap_use == TapUse::selection ? tile.elements.begin : tile.outputs.begin;
    const bool has_indices =
        task_.tap_use == TapUse::argmax || (task_.tap_use == TapUse::selection && !is_empty);
    const View other =
        has_indices ? view_of(tile.tensors.other, rank, corner, Owner::other) : View{};

    pace(recorder.prefetcher, tile, source, target);
    const int64_t first_index = dot(rank, tile.elements.begin, task_.problem.index_stride);
    if (tile.repeats && recorder.can_replay()) {
      recorder.replay({source, target, other}, first_index);
    } else {
      recorder.start({source, target, other}, first_index, state.storage);
      passes.reduce(tile.elements, source, target, other);
    }
  }
  if (staging != nullptr) staging->store(tile, target.data);
  if (schedule_.streams) hwy::FlushStream();
}

}  // namespace poolkit::cpu
