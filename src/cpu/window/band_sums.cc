#include "cpu/window/band_sums.h"

#include <algorithm>

#include "cpu/base/tile_prefetcher.h"
#include "cpu/window/kernels/direct.h"

namespace poolkit::cpu {
namespace {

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
  const auto add_row = [&](const Offsets& start, const Offsets& step, int64_t claim_step) {
    constexpr int64_t kStretch = 64;
    claimed += lanes.count;
    for (int64_t lane = 0; lane < lanes.count;) {
      const int64_t end = std::min(lane + kStretch, lanes.count);
      pacer.advance(4 * (end - lane));
#pragma GCC unroll 4
      for (; lane < end; ++lane) {
        const Offsets at = start + step * lane;
        const uint64_t offset = static_cast<uint64_t>(positions[at.index]) - claim.first;
        if (offset < static_cast<uint64_t>(claim.count)) [[likely]] {
          sums[at.target + offset * claim_step] += dy[at.source];
        } else {
          --claimed;
        }
      }
    }
  };
  Cursor rows(nest, 1);
  do {
    // Constant steps leave the loop enough registers.
    if (lanes.step == Offsets{1, 0, 1} && claim.step == 1) {
      add_row(rows.at(), {1, 0, 1}, 1);
    } else if (lanes.step == Offsets{1, 1, 1}) {
      add_row(rows.at(), {1, 1, 1}, claim.step);
    } else {
      add_row(rows.at(), lanes.step, claim.step);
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

}  // namespace

BandSums::BandSums(const WindowProblem& problem, const Bands& bands, const Box& band,
                   const Place& memory)
    : problem_(problem),
      bands_(bands),
      band_(band),
      memory_(memory),
      step_(dense_steps(problem.rank(), band.count)) {}

// A band of several planes is zeroed whole or not at all.
void BandSums::zero_up_to(int64_t rows) {
  if (rows <= rows_) return;
  const int64_t row = volume(bands_.cut, band_.count) * step_[bands_.cut];
  Nest nest;
  nest.add((rows - rows_) * row, {0, 1});
  fill_identity(Reducer::sum, memory_.plus(rows_ * row), nest);
  rows_ = rows;
}

int64_t BandSums::add(const Box& part, const Grid& dy, const Grid& positions) {
  zero_up_to(bands_.rows_reached(problem_, band_, part));
  const int last = problem_.rank() - 1;
  Box vectors = part;
  vectors.count[last] = vector_channels(part, dy, positions);
  if (vectors.count[last] == 0) return add_singly(part, dy, positions);

  const int64_t added = add_vectors(vectors, dy, positions);
  Index corner{};
  corner[last] = vectors.count[last];
  Box rest = part;
  rest.begin[last] += corner[last];
  rest.count[last] -= corner[last];
  if (rest.count[last] == 0) return added;
  return added + add_singly(rest, dy.from(last + 1, corner), positions.from(last + 1, corner));
}

// How many of the part's innermost outputs `route` should take.
int64_t BandSums::vector_channels(const Box& part, const Grid& dy, const Grid& positions) const {
  constexpr int64_t kMostCells = 16;
  const int last = problem_.rank() - 1;
  const bool suits = memory_.dtype == DType::float32 && !bands_.whole &&
                     problem_.position_step[last] == 0 && problem_.axes[last].untouched() &&
                     dy.step[last] == 1 && positions.step[last] == 1 && !problem_.is_adaptive() &&
                     problem_.window_cells() <= std::min(kMostCells, part.count[last]) &&
                     dot(last, problem_.input, problem_.position_step) < INT32_MAX;
  return suits ? part.count[last] / kRouteLanes * kRouteLanes : 0;
}

int64_t BandSums::add_vectors(const Box& part, const Grid& dy, const Grid& positions) const {
  const int rank = problem_.rank();
  const int cut = bands_.cut;
  Axes axes = problem_.axes;
  axes[cut] = axes[cut].restricted({band_.begin[cut], band_.count[cut]});
  int64_t added = 0;
  for_each_block(axes, part, [&](const Block& block) {
    if (block.cells() == 0) return;
    Index cell = block.first_cell();
    cell[cut] += band_.begin[cut];
    const Index corner = block.corner_in(part);
    const Index sum_step = block.window_steps(step_);
    const Index value_step = block.window_steps(problem_.position_step);
    Nest nest;
    for (int i = 0; i < rank; ++i) {
      nest.add(block[i].outputs.count, {dy.step[i], sum_step[i], positions.step[i], value_step[i]});
    }
    TapGroups taps(problem_, block, step_, false);
    added += route({dy.from(rank, corner).origin.as<float>(), positions.from(rank, corner).origin,
                    memory_.as<float>() + dot(rank, minus(rank, cell, band_.begin), step_), nest,
                    taps.next(), dot(rank, cell, problem_.position_step)});
  });
  return added;
}

int64_t BandSums::add_singly(const Box& part, const Grid& dy, const Grid& positions) const {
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

}  // namespace poolkit::cpu
