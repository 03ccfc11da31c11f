// Small windows that never meet padding, straight from global memory. A thread takes a few outputs,
// or 16 bytes of lanes of each, and goes through the table of taps for all of them at once.

#include "cuda/device/points.cuh"
#include "cuda/window/reductions.cuh"
#include "cuda/window/tap_table.cuh"

namespace poolkit::cuda {
namespace {

template <class Reduction>
struct Unpadded {
  static constexpr std::string_view kName = "unpadded";
  static constexpr int kThreads = 256;
  static constexpr int kPerThread = Reduction::kLanes == 1 ? 4 : 1;
  static constexpr int kBatch = 4;
  // Left to itself, nvcc spills in the argmax of halves for Blackwell.
  static constexpr int kResidentBlocks = requires(Reduction argmax) { argmax.indices; } ? 4 : 0;
  using State = typename Reduction::State;

  __device__ void operator()(int64_t block) const {
    const auto at = offsets_of_points(*this, block);
    State states[kPerThread];
    POOLKIT_UNROLL
    for (int i = 0; i < kPerThread; ++i) states[i] = reduction.identity();
    int tap = 0;
    POOLKIT_NO_UNROLL
    for (; tap + kBatch <= taps; tap += kBatch) take<kBatch>(at, tap, states);
    if (taps - tap == 1) take<1>(at, tap, states);
    if (taps - tap == 2) take<2>(at, tap, states);
    if (taps - tap == 3) take<3>(at, tap, states);
    OverflowCheck<Reduction> check;
    POOLKIT_UNROLL
    for (int i = 0; i < kPerThread; ++i) {
      check.add(states[i]);
      if (has_point(*this, block, i)) {
        reduction.template write<true>(states[i],
                                       {at[i][kInY], at[i][kInIndices], at[i][kPosition], divisor});
      }
    }
    if constexpr (kCanOverflow<Reduction>) {
      if (check.failed()) recompute_means(block);
    }
  }

  __device__ void recompute_means(int64_t block) const {
    POOLKIT_NO_UNROLL
    for (int i = 0; i < kPerThread && has_point(*this, block, i); ++i) {
      const auto at = nest.at(point_in_round(*this, block, i));
      POOLKIT_NO_UNROLL
      for (int lane = 0; lane < Reduction::kLanes; ++lane) {
        recompute_mean(reduction.y[at[kInY] + lane], divisor, [&](const auto& add) {
          POOLKIT_NO_UNROLL
          for (int tap = 0; tap < taps; ++tap) add(reduction.x[at[kInX] + lane + offsets[tap]]);
        });
      }
    }
  }

  template <int kTaps, class Offsets>
  __device__ void take(const Offsets& at, int first, State (&states)[kPerThread]) const {
    POOLKIT_UNROLL
    for (int j = 0; j < kTaps; ++j) {
      POOLKIT_UNROLL
      for (int i = 0; i < kPerThread; ++i) {
        const auto elements =
            reduction.template elements_at<true>(at[i][kInX] + offsets[first + j]);
        states[i] =
            reduction.combine(states[i], reduction.to_state(elements, positions[first + j]));
      }
    }
  }

  Reduction reduction;
  LoopNest<int, kWindowOffsets> nest;
  int points;
  int taps;
  float divisor;
  TapTable offsets;
  TapTable positions;
};

Fit fit_unpadded(const Context& context, const WindowCall& call) {
  const auto geometry =
      has_fast_reduction(call) ? CanonicalGeometry::of(context, call) : std::nullopt;
  if (!geometry || !can_list_taps(*geometry) || !fits_short_states(call, *geometry))
    return Fit::cannot;
  // `direct` shares a large window among threads, if there are too few to fill the GPU.
  constexpr int64_t kEnoughOutputs = 64 << 10;
  const bool busy = geometry->window_elements() <= 16 || call.output_count() >= kEnoughOutputs;
  // `strips` takes these, or `direct` if they are misaligned, since it adds in the same order.
  const bool for_strips =
      geometry->has_packed_lanes(call) && (geometry->is_square(3, 1) || geometry->is_square(3, 2));
  return busy && !for_strips && has_close_windows(call, *geometry) ? Fit::suits : Fit::can;
}

Status run_unpadded(const Context& context, const WindowCall& call) {
  const CanonicalGeometry geometry = *CanonicalGeometry::of(context, call);
  const auto start = [&]<class Reduction>(const Reduction& reduction) {
    const auto loops = window_loops(call, Reduction::kLanes);
    const int64_t taps = geometry.window_elements();
    return launch_points(
        context, Unpadded<Reduction>{
                     reduction, LoopNest<int, kWindowOffsets>(loops),
                     static_cast<int>(point_count(loops)), static_cast<int>(taps),
                     static_cast<float>(call.desc.divisor != 0 ? call.desc.divisor : taps),
                     list_taps(geometry, [](const LoweredAxis& axis) { return axis.stride.x; }),
                     list_local_indices(geometry, call.desc.compact)});
  };
  // Both paths add in the same order, so alignment does not change the result.
  return geometry.moves_packs(call) ? for_fast_reduction<true>(call, start)
                                    : for_fast_reduction<false>(call, start);
}

}  // namespace

extern const WindowKernel kUnpaddedKernel{"unpadded", fit_unpadded, run_unpadded};

}  // namespace poolkit::cuda
