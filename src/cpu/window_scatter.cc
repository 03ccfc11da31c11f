#include "cpu/window_scatter.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "core/errors.h"
#include "cpu/accumulators.h"
#include "cpu/lookahead.h"
#include "cpu/window_bands.h"
#include "cpu/window_cost.h"
#include "cpu/window_footprint.h"

namespace poolkit::cpu {
namespace {

constexpr double kIndexTileElements = 2048;

// The positions that belong to a band, and where their sums are.
struct Claim {
  int64_t first = 0;
  int64_t count = 1;
  // From one position's sum to the next.
  int64_t step = 0;
};

// Returns how many positions were claimed. The nest runs over dy (source), the positions (index)
// and the sums (target).
template <class Gradient, class Position, class Total>
int64_t add_claimed(const Nest& nest, const Gradient* dy, const Position* positions, Claim claim,
                    Total* sums) {
  const Loop lanes = nest.lanes();
  Pacer pacer;
  int64_t claimed = 0;
  Total discarded = 0;
  const auto add_row = [&](const Offsets& start, const Offsets& step) {
    constexpr int64_t kStretch = 32;
    for (int64_t lane = 0; lane < lanes.count;) {
      const int64_t end = std::min(lane + kStretch, lanes.count);
      pacer.advance(4 * (end - lane));
      for (; lane < end; ++lane) {
        const Offsets at = start + step * lane;
        const uint64_t offset = static_cast<uint64_t>(positions[at.index]) - claim.first;
        const bool inside = offset < static_cast<uint64_t>(claim.count);
        // Without a branch, which the windows on a band's edge would make a coin toss.
        Total* to = inside ? sums + (at.target + offset * claim.step) : &discarded;
        *to += dy[at.source];
        claimed += inside ? 1 : 0;
      }
    }
  };
  Cursor rows(nest, 1);
  do {
    // Constant steps leave the loop enough registers.
    if (lanes.step == Offsets{1, 0, 1}) {
      add_row(rows.at(), {1, 0, 1});
    } else if (lanes.step == Offsets{1, 1, 1}) {
      add_row(rows.at(), {1, 1, 1});
    } else {
      add_row(rows.at(), lanes.step);
    }
  } while (rows.next());
  return claimed;
}

template <class Position>
int64_t add_claimed(const Nest& nest, const Place& dy, const Position* positions, Claim claim,
                    const Place& sums) {
  if (dy.dtype == DType::int64)  // Unsigned, so that the sums wrap.
    return add_claimed(nest, dy.as<uint64_t>(), positions, claim, sums.as<uint64_t>());
  if (dy.dtype == DType::float64)
    return add_claimed(nest, dy.as<double>(), positions, claim, sums.as<double>());
  if (sums.dtype == DType::float64)
    return add_claimed(nest, dy.as<float>(), positions, claim, sums.as<double>());
  return add_claimed(nest, dy.as<float>(), positions, claim, sums.as<float>());
}

// One band's sums. Zeroing them just ahead of the adding lets a band be thicker than the cache.
class BandSums {
 public:
  BandSums(const WindowProblem& problem, const Bands& bands, const Box& band, const Place& memory)
      : problem_(problem),
        bands_(bands),
        band_(band),
        memory_(memory),
        step_(dense_steps(problem.rank(), band.count)) {}

  void zero_up_to(int64_t rows) {
    if (rows <= rows_) return;
    std::byte* start = zeroed_end();
    rows_ = rows;
    std::memset(start, 0, zeroed_end() - start);
  }

  // Both grids have their origins at the corner of `part`. Returns how many gradients were added.
  int64_t add(const Box& part, const Grid& dy, const Grid& positions) {
    zero_up_to(bands_.rows_reached(problem_, band_, part));
    const int rank = problem_.rank();
    Claim claim{dot(rank, band_.begin, problem_.position_step)};
    Nest nest;
    int64_t first_sum = 0;
    for (int i = 0; i < rank; ++i) {
      const bool counted = problem_.position_step[i] != 0;
      nest.add(part.count[i], {dy.step[i], counted ? 0 : step_[i], positions.step[i]});
      if (counted) {
        claim.count *= i == bands_.cut ? rows_ : band_.count[i];
        claim.step = step_[i];
      } else {
        first_sum += (part.begin[i] - band_.begin[i]) * step_[i];
      }
    }
    const Place sums = memory_.plus(first_sum);
    return positions.origin.dtype == DType::int32
               ? add_claimed(nest, dy.origin, positions.origin.as<int32_t>(), claim, sums)
               : add_claimed(nest, dy.origin, positions.origin.as<int64_t>(), claim, sums);
  }

 private:
  // A band of several planes is zeroed whole or not at all.
  std::byte* zeroed_end() const {
    return memory_.plus(volume(bands_.cut, band_.count) * rows_ * step_[bands_.cut]).data;
  }

  const WindowProblem& problem_;
  const Bands& bands_;
  const Box& band_;
  Place memory_;
  Index step_;
  int64_t rows_ = 0;
};

// Adds dy at `positions_of(part, scratch)`, for parts of up to `tile` outputs.
template <class Positions>
Status scatter(const WindowProblem& problem, const Bands& bands, const PerTensor<Place>& tensors,
               const Index& tile, Workload workload, Executor& executor,
               const Positions& positions_of, std::atomic<int64_t>& claimed) {
  const int rank = problem.rank();
  const DType work = bands.term_type;
  const int64_t widened_size = work == problem.dtype ? 0 : volume(rank, tile);
  const int64_t sums_size = bands.in_place ? 0 : volume(rank, bands.tile);
  workload.scratch_bytes +=
      scratch_bytes(widened_size, work) + scratch_bytes(sums_size, bands.sum_type);
  workload.cycles += 2 * real_volume(rank, problem.output) + memory_cycles(problem);

  const Tiling tiling(rank, {{}, problem.input}, bands.tile);
  const auto outputs_of = [&](const Box& band) { return bands.outputs_over(problem, band); };
  const auto add_band = [&](const Box& band, std::byte* memory) {
    Scratch scratch(memory);
    const Place widened = scratch.take(widened_size, work);
    const Grid dx = Grid{tensors.dx, problem.step.dx}.from(rank, band.begin);
    const Place place = bands.in_place ? dx.origin : scratch.take(sums_size, bands.sum_type);
    BandSums sums(problem, bands, band, place);

    int64_t added = 0;
    const Tiling parts(rank, outputs_of(band), tile);
    for (int64_t number = 0; number < parts.size(); ++number) {
      const Box part = parts[number];
      Grid dy = Grid{tensors.y, problem.step.y}.from(rank, part.begin);
      if (widened_size > 0) {
        const Grid narrow = std::exchange(dy, {widened, dense_steps(rank, part.count)});
        convert(rank, part.count, narrow, dy);
      }
      added += sums.add(part, dy, positions_of(part, scratch.rest()));
    }
    sums.zero_up_to(band.count[bands.cut]);
    if (!bands.in_place) store_sums(rank, band.count, place, dx);
    claimed += added;
  };
  return for_each_window_tile(problem, tensors, tiling, workload, executor, outputs_of, add_band);
}

// Counts the indices that name a cell, and notes any that is neither that nor -1.
template <class Position>
int64_t count_valid(const WindowProblem& problem, const Position* indices, bool& stray) {
  int64_t plane = 1;
  for (int i = 0; i < problem.rank(); ++i)
    plane = std::max(plane, problem.position_step[i] * problem.input[i]);
  int64_t valid = 0;
  for_each_point(copy_nest(problem.rank(), problem.output, problem.step.indices, {}),
                 [&](const Offsets& at) {
                   const int64_t index = indices[at.source];
                   valid += index >= 0 && index < plane ? 1 : 0;
                   stray = stray || index < -1 || index >= plane;
                 });
  return valid;
}

}  // namespace

Status scatter_to_winners(const WinnerFinder& winners, Executor& executor) {
  std::atomic<int64_t> claimed{0};
  return scatter(
      winners.problem, Bands(winners.problem, false), winners.tensors, winners.method.tile,
      winners.workload(), executor,
      [&](const Box& part, std::byte* scratch) { return winners.find(part, scratch); }, claimed);
}

Status scatter_to_indices(const WindowProblem& problem, const PerTensor<Place>& tensors,
                          Executor& executor, bool& stray_index) {
  const int rank = problem.rank();
  const Grid indices{tensors.indices, problem.step.indices};
  std::atomic<int64_t> claimed{0};
  const auto scatter_in = [&](const Bands& bands) {
    return scatter(
        problem, bands, tensors, fill_tile(rank, problem.output, kIndexTileElements), {}, executor,
        [&](const Box& part, std::byte*) { return indices.from(rank, part.begin); }, claimed);
  };

  // Indices from a forward pass are all claimed by some band, and then nothing needs checking.
  POOLKIT_RETURN_IF_ERROR(scatter_in(Bands(problem, false)));
  if (claimed == volume(rank, problem.output)) return {};
  const int64_t valid = tensors.indices.dtype == DType::int32
                            ? count_valid(problem, tensors.indices.as<int32_t>(), stray_index)
                            : count_valid(problem, tensors.indices.as<int64_t>(), stray_index);
  // Otherwise some index is far from its own window.
  return claimed == valid ? Status() : scatter_in(Bands(problem, true));
}

}  // namespace poolkit::cpu
