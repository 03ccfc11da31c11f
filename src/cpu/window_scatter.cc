#include "cpu/window_scatter.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "core/errors.h"
#include "cpu/accumulators.h"
#include "cpu/window_cost.h"

namespace poolkit::cpu {
namespace {

// A band should stay in the second cache between being zeroed and being added to.
constexpr double kBandElements = 1 << 14;
// Windows on a band's edge are visited twice, so a band is this many times as thick as they
// overlap.
constexpr int64_t kBandsPerOverlap = 12;
constexpr double kIndexTileElements = 2048;

// Which positions belong to a band: [first, first + count), `step` apart in its sums.
struct Claim {
  int64_t first;
  int64_t count;
  int64_t step;
};

// Returns how many positions were claimed. The nest runs over dy (source), the positions (index)
// and the sums (target).
template <class Gradient, class Position, class Total>
int64_t add_claimed(const Nest& nest, const Gradient* dy, const Position* positions, Claim claim,
                    Total* sums) {
  int64_t claimed = 0;
  Total discarded = 0;
  for_each_point(nest, [&, dy, positions, claim, sums](const Offsets& at) {
    const uint64_t offset = static_cast<uint64_t>(positions[at.index]) - claim.first;
    const bool inside = offset < static_cast<uint64_t>(claim.count);
    // Without a branch, which the windows on a band's edge would make a coin toss.
    Total* to = inside ? sums + (at.target + offset * claim.step) : &discarded;
    *to += dy[at.source];
    claimed += inside ? 1 : 0;
  });
  return claimed;
}

template <class Position>
int64_t add_claimed(const Nest& nest, const Place& dy, const Position* positions, Claim claim,
                    const Place& sums) {
  if (dy.dtype == DType::float64) {
    return add_claimed(nest, dy.as<double>(), positions, claim, sums.as<double>());
  }
  if (sums.dtype == DType::float64) {
    return add_claimed(nest, dy.as<float>(), positions, claim, sums.as<double>());
  }
  return add_claimed(nest, dy.as<float>(), positions, claim, sums.as<float>());
}

// Bands are cut along the axes up to `cut`, so that each is one range of a dense dx.
class Bands {
 public:
  // With `whole`, the cut axis is kept whole and any number of gradients may meet in one cell.
  Bands(const WindowProblem& problem, const PerTensor<Place>& tensors, int cut, bool whole)
      : problem_(problem),
        dx_{tensors.dx, problem.step.dx},
        dy_{tensors.y, problem.step.y},
        dense_(dense_steps(problem.rank(), problem.input)),
        cut_(cut),
        whole_(whole) {
    const double meetings =
        product_over(problem.axes, [](const Axis& axis) { return axis.most_windows(); });
    sum_type_ = whole || meetings > kMaxTaps ? DType::float64 : work_type(problem.dtype);
    in_place_ = sum_type_ == problem.dtype;
    for (int i = 0; i < problem.rank(); ++i) {
      in_place_ = in_place_ && (problem.input[i] == 1 || dense_[i] == dx_.step[i]);
    }

    const Axis& axis = problem.axes[cut];
    band_ = fill_tile(cut + 1, problem.input, kBandElements / real(dense_[cut]));
    const Wide overlap = axis.output > 1 ? axis.span() - axis.stride : axis.input;
    const Wide thickness =
        whole ? axis.input : std::max<Wide>(band_[cut], kBandsPerOverlap * overlap);
    band_[cut] = static_cast<int64_t>(
        std::min<Wide>(ceil_divide<Wide>(thickness, axis.stride) * axis.stride, axis.input));
    std::copy(problem.input.begin() + cut + 1, problem.input.end(), band_.begin() + cut + 1);
  }

  const Index& dense() const { return dense_; }

  // Calls `add(band, part, dy, sums, scratch)` for the outputs over each band, a `tile` at a time.
  template <class Add>
  Status run(const Index& tile, Workload workload, Executor& executor, const Add& add) const {
    const int rank = problem_.rank();
    const DType work = work_type(problem_.dtype);
    const int64_t widened_size = work == problem_.dtype ? 0 : volume(rank, tile);
    const int64_t sums_size = in_place_ ? 0 : volume(rank, band_);
    workload.scratch_bytes +=
        scratch_bytes(widened_size, work) + scratch_bytes(sums_size, sum_type_);
    workload.cycles += 2 * real_volume(rank, problem_.output) + memory_cycles(problem_);

    const Tiling bands(rank, {{}, problem_.input}, band_);
    return for_each_tile(bands, workload, executor, [&](const Box& band, std::byte* memory) {
      Scratch scratch(memory);
      const Place widened = scratch.take(widened_size, work);
      const Grid dx = dx_.from(rank, band.begin);
      const Place sums = in_place_ ? dx.origin : scratch.take(sums_size, sum_type_);
      std::memset(sums.data, 0, volume(rank, band.count) * size_of(sum_type_));

      const Box outputs = outputs_over(band);
      const Tiling parts(rank, outputs, tile);
      for (int64_t number = 0; number < parts.size(); ++number) {
        const Box part = parts[number];
        Grid dy = dy_.from(rank, part.begin);
        if (widened_size > 0) {
          const Grid narrow = std::exchange(dy, {widened, dense_steps(rank, part.count)});
          convert(rank, part.count, narrow, dy);
        }
        add(band, part, dy, sums, scratch.rest());
      }
      if (!in_place_) store_sums(rank, band.count, sums, dx);
    });
  }

 private:
  Box outputs_over(const Box& band) const {
    Box outputs{{}, problem_.output};
    for (int i = 0; i < (whole_ ? cut_ : cut_ + 1); ++i) {
      const Range over = problem_.axes[i].real_outputs_over({band.begin[i], band.count[i]});
      outputs.begin[i] = over.begin;
      outputs.count[i] = over.count;
    }
    return outputs;
  }

  const WindowProblem& problem_;
  Grid dx_;
  Grid dy_;
  Index dense_;
  int cut_;
  bool whole_;
  Index band_{};
  DType sum_type_;
  bool in_place_;
};

// Adds up the gradients whose indices fall in the bands that their windows reach over.
Status scatter_in_bands(const WindowProblem& problem, const PerTensor<Place>& tensors,
                        Executor& executor, bool whole_planes, int64_t& claimed) {
  const int rank = problem.rank();
  int first = 0;
  while (first < rank - 1 && problem.plane_step[first] == 0) ++first;
  int last = first;
  while (last < rank - 1 && problem.plane_step[last + 1] != 0) ++last;
  const bool has_plane = problem.plane_step[first] != 0;

  const Bands bands(problem, tensors, first, whole_planes && has_plane);
  const Grid indices{tensors.indices, problem.step.indices};
  Index outside_step = bands.dense();
  if (has_plane) std::fill(outside_step.begin() + first, outside_step.begin() + last + 1, 0);

  std::atomic<int64_t> total{0};
  POOLKIT_RETURN_IF_ERROR(bands.run(
      fill_tile(rank, problem.output, kIndexTileElements), {}, executor,
      [&](const Box& band, const Box& part, const Grid& dy, const Place& sums, std::byte*) {
        Nest nest;
        for (int i = 0; i < rank; ++i) {
          nest.add(part.count[i], {dy.step[i], outside_step[i], indices.step[i]});
        }
        const int64_t row = problem.plane_step[first];
        const Claim claim{band.begin[first] * row, has_plane ? band.count[first] * row : 1,
                          bands.dense()[last]};
        const Place from = indices.from(rank, part.begin).origin;
        const Place to =
            sums.plus(dot(rank, part.begin, outside_step) - dot(rank, band.begin, outside_step));
        total += from.dtype == DType::int32
                     ? add_claimed(nest, dy.origin, from.as<int32_t>(), claim, to)
                     : add_claimed(nest, dy.origin, from.as<int64_t>(), claim, to);
      }));
  claimed = total;
  return {};
}

// Counts the indices that name a cell, and notes any that is neither that nor -1.
template <class Position>
int64_t count_valid(const WindowProblem& problem, const Position* indices, bool& stray) {
  int64_t plane = 1;
  for (int i = 0; i < problem.rank(); ++i)
    plane = std::max(plane, problem.plane_step[i] * problem.input[i]);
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

Status scatter_to_winners(const WinnerFinder& winners, const PerTensor<Place>& tensors,
                          Executor& executor) {
  const WindowProblem& problem = winners.problem;
  const int rank = problem.rank();
  int cut = 0;
  while (cut < rank - 1 && problem.axes[cut].untouched()) ++cut;
  const Bands bands(problem, tensors, cut, false);
  return bands.run(
      winners.schedule.tile, winners.workload(), executor,
      [&](const Box& band, const Box& part, const Grid& dy, const Place& sums, std::byte* scratch) {
        const Grid positions = winners.find(part, scratch);
        Nest nest;
        for (int i = 0; i < rank; ++i) nest.add(part.count[i], {dy.step[i], 0, positions.step[i]});
        const Claim claim{dot(rank, band.begin, bands.dense()), volume(rank, band.count), 1};
        add_claimed(nest, dy.origin, positions.origin.as<int64_t>(), claim, sums);
      });
}

Status scatter_to_indices(const WindowProblem& problem, const PerTensor<Place>& tensors,
                          Executor& executor, bool& stray_index) {
  // Indices from a forward pass are all claimed by some band, and then nothing needs checking.
  int64_t claimed = 0;
  POOLKIT_RETURN_IF_ERROR(scatter_in_bands(problem, tensors, executor, false, claimed));
  if (claimed == volume(problem.rank(), problem.output)) return {};
  const int64_t valid = tensors.indices.dtype == DType::int32
                            ? count_valid(problem, tensors.indices.as<int32_t>(), stray_index)
                            : count_valid(problem, tensors.indices.as<int64_t>(), stray_index);
  if (claimed == valid) return {};
  // Some index is far from its own window.
  return scatter_in_bands(problem, tensors, executor, true, claimed);
}

}  // namespace poolkit::cpu
