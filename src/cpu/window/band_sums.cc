#include "cpu/window/band_sums.h"

#include <algorithm>

#include "cpu/base/prefetch.h"
#include "cpu/window/kernels/direct.h"

namespace poolkit::cpu {
namespace {

// The positions that belong to a band, and where their sums are.
struct Claim {
  int64_t first = 0;
  int64_t count = 1;
  // From one position's sum to the next.
  int64_t stride = 0;
};

// Returns how many positions were claimed. The nest runs over dy (source), the positions (index)
// and the sums (target).
template <class Gradient, class Position, class Total>
int64_t add_claimed(const Nest& nest, const Gradient* dy, const Position* positions, Claim claim,
                    Total* sums) {
  const Loop lanes = nest.lanes();
  PrefetchHandle prefetcher;
  int64_t claimed = 0;
  const auto add_row = [&](const Offsets& start, const Offsets& stride, int64_t claim_stride) {
    constexpr int64_t kStretch = 64;
    claimed += lanes.count;
    for (int64_t lane = 0; lane < lanes.count;) {
      const int64_t end = std::min(lane + kStretch, lanes.count);
      prefetcher.advance(4 * (end - lane));
#pragma GCC unroll 4
      for (; lane < end; ++lane) {
        const Offsets at = start + stride * lane;
        const uint64_t offset = static_cast<uint64_t>(positions[at.index]) - claim.first;
        if (offset < static_cast<uint64_t>(claim.count)) [[likely]] {
          sums[at.target + offset * claim_stride] += dy[at.source];
        } else {
          --claimed;
        }
      }
    }
  };
  Cursor rows(nest, 1);
  do {
    // Constant strides leave the loop enough registers.
    if (lanes.stride == Offsets{1, 0, 1} && claim.stride == 1) {
      add_row(rows.at(), {1, 0, 1}, 1);
    } else if (lanes.stride == Offsets{1, 1, 1}) {
      add_row(rows.at(), {1, 1, 1}, claim.stride);
    } else {
      add_row(rows.at(), lanes.stride, claim.stride);
    }
  } while (rows.next());
  return claimed;
}

template <class Position>
int64_t add_claimed(const Nest& nest, const TypedPointer& dy, const Position* positions,
                    Claim claim, const TypedPointer& sums) {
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
                   const TypedPointer& memory)
    : problem_(problem),
      bands_(bands),
      band_(band),
      memory_(memory),
      stride_(dense_strides(problem.rank(), band.count)) {}

// A band of several planes is zeroed whole or not at all.
void BandSums::zero_up_to(int64_t rows) {
  if (rows <= rows_) return;
  const int64_t row = volume(bands_.cut, band_.count) * stride_[bands_.cut];
  Nest nest;
  nest.add((rows - rows_) * row, {0, 1});
  fill_identity(Reducer::sum, memory_.plus(rows_ * row), nest);
  rows_ = rows;
}

int64_t BandSums::add(const Box& part, const StridedView& dy, const StridedView& positions) {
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
int64_t BandSums::vector_channels(const Box& part, const StridedView& dy,
                                  const StridedView& positions) const {
  constexpr int64_t kMaxElements = 16;
  const int last = problem_.rank() - 1;
  const bool suits = memory_.dtype == DType::float32 && !bands_.whole &&
                     problem_.position_stride[last] == 0 && problem_.axes[last].untouched() &&
                     dy.stride[last] == 1 && positions.stride[last] == 1 &&
                     !problem_.is_adaptive() &&
                     problem_.window_elements() <= std::min(kMaxElements, part.count[last]) &&
                     dot(last, problem_.input, problem_.position_stride) < INT32_MAX;
  return suits ? part.count[last] / kRouteLanes * kRouteLanes : 0;
}

int64_t BandSums::add_vectors(const Box& part, const StridedView& dy,
                              const StridedView& positions) const {
  const int rank = problem_.rank();
  const int cut = bands_.cut;
  Axes axes = problem_.axes;
  axes[cut] = axes[cut].restricted({band_.begin[cut], band_.count[cut]});
  int64_t added = 0;
  for_each_block(axes, part, [&](const Block& block) {
    if (block.elements() == 0) return;
    Index element = block.first_element();
    element[cut] += band_.begin[cut];
    const Index corner = block.corner_in(part);
    const Index sum_stride = block.window_strides(stride_);
    const Index value_stride = block.window_strides(problem_.position_stride);
    Nest nest;
    for (int i = 0; i < rank; ++i) {
      nest.add(block[i].outputs.count,
               {dy.stride[i], sum_stride[i], positions.stride[i], value_stride[i]});
    }
    TapGroups taps(problem_, block, stride_, false);
    added += route({dy.from(rank, corner).origin.as<float>(), positions.from(rank, corner).origin,
                    memory_.as<float>() + dot(rank, minus(rank, element, band_.begin), stride_),
                    nest, taps.next(), dot(rank, element, problem_.position_stride)});
  });
  return added;
}

int64_t BandSums::add_singly(const Box& part, const StridedView& dy,
                             const StridedView& positions) const {
  const int rank = problem_.rank();
  Claim claim{dot(rank, band_.begin, problem_.position_stride)};
  Nest nest;
  int64_t first_sum = 0;
  for (int i = 0; i < rank; ++i) {
    const bool counted = problem_.position_stride[i] != 0;
    nest.add(part.count[i], {dy.stride[i], counted ? 0 : stride_[i], positions.stride[i]});
    if (counted) {
      claim.count *= i == bands_.cut ? rows_ : band_.count[i];
      claim.stride = stride_[i];
    } else {
      first_sum += (part.begin[i] - band_.begin[i]) * stride_[i];
    }
  }
  const TypedPointer sums = memory_.plus(first_sum);
  return positions.origin.dtype == DType::int32
             ? add_claimed(nest, dy.origin, positions.origin.as<int32_t>(), claim, sums)
             : add_claimed(nest, dy.origin, positions.origin.as<int64_t>(), claim, sums);
}

}  // namespace poolkit::cpu
