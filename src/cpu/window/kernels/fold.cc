// The fold kernel, for long windows over a few adjacent channels, such as the mean colour of a
// picture. Vectors run along many pixels at once, whose partial results are put together last.

#include <algorithm>
#include <cmath>
#include <utility>

#include "cpu/base/scratch.h"
#include "cpu/window/cost.h"
#include "cpu/window/kernels/accumulators.h"
#include "cpu/window/kernels/direct.h"

namespace poolkit::cpu {
namespace {

constexpr int64_t kMaxFoldedChannels = 64;
constexpr int64_t kMaxLanes = 256;
constexpr int kGroupTaps = 32;

int64_t pixels_at_once(int64_t length, int64_t channels) {
  return std::min({length, kMaxLanes / channels, int64_t{kMaxTaps}});
}

// The running results of `pixels` x `channels` lanes.
class Partials {
 public:
  Partials(const Tile& tile, int64_t pixels, int64_t channels)
      : reducer_(tile.problem.reducer()), pixels_(pixels), channels_(channels) {
    Scratch scratch(tile.scratch);
    for (TypedPointer* pointer : {&group_, &best_, &merged_})
      *pointer = scratch.take(kMaxLanes, tile.problem.work());
    totals_ = scratch.take(kMaxLanes, DType::float64);
  }

  static size_t bytes() { return 4 * scratch_bytes(kMaxLanes, DType::float64); }

  // Takes in the first `pixels` at each of the nest's source offsets.
  void add(const TypedPointer& source, const Nest& starts, int64_t pixels) {
    Cursor cursor(starts);
    for (bool more = true; more;) {
      Taps taps;
      do {
        taps.add(cursor.at().source);
        more = cursor.next();
      } while (more && taps.count < kGroupTaps);
      reduce_taps({reducer_, source, group_, run_of(pixels), taps});
      if (pixels < pixels_)
        fill_identity(reducer_, group_.plus(pixels * channels_), run_of(pixels_ - pixels, 0));
      merge();
    }
  }

  // The result of each channel, in float64 for a sum. The next `add` starts a new window.
  TypedPointer finish(double divisor) {
    empty_ = true;
    if (reducer_ != Reducer::sum) {
      Taps taps;
      for (int64_t pixel = 0; pixel < pixels_; ++pixel) taps.add(pixel * channels_);
      reduce_taps({reducer_, best_, merged_, run_of(1), taps});
      return merged_;
    }
    auto* totals = totals_.as<double>();
    for (int64_t channel = 0; channel < channels_; ++channel) {
      double total = 0;
      for (int64_t pixel = 0; pixel < pixels_; ++pixel)
        total += totals[pixel * channels_ + channel];
      totals[channel] = total / divisor;
    }
    return totals_;
  }

 private:
  Nest run_of(int64_t pixels, int64_t source_stride = 1) const {
    Nest nest;
    nest.add(pixels * channels_, {source_stride, 1});
    return nest;
  }

  void merge() {
    const bool first = std::exchange(empty_, false);
    const int64_t lanes = pixels_ * channels_;
    if (reducer_ == Reducer::sum) {
      if (first) std::fill_n(totals_.as<double>(), lanes, 0);
      return add_to_totals(group_, lanes, totals_.as<double>());
    }
    if (first) return convert({group_, best_, run_of(pixels_)});
    merge_min_max(reducer_, group_, lanes, best_, merged_);
  }

  Reducer reducer_;
  int64_t pixels_;
  int64_t channels_;
  bool empty_ = true;
  TypedPointer group_;
  TypedPointer best_;
  TypedPointer merged_;
  TypedPointer totals_;
};

std::optional<Schedule> schedule_fold(const WindowProblem& problem) {
  const int last = problem.rank() - 1;
  if ((problem.desc.kind != WindowKind::min_max && problem.desc.kind != WindowKind::average) ||
      last < 1 || problem.staged) {
    return std::nullopt;
  }
  const int64_t channels = problem.input[last];
  const Axis& along = problem.axes[last - 1];
  if (!problem.axes[last].untouched() || channels > kMaxFoldedChannels ||
      problem.stride.x[last] != 1 || problem.stride.x[last - 1] != channels ||
      along.dilation != 1 || along.max_elements() < 2) {
    return std::nullopt;
  }
  const double elements = tap_count(problem);
  constexpr double kTileElements = 1 << 15;
  Index tile =
      fill_tile(last, problem.output, kTileElements / std::max(elements * real(channels), 1.0));
  tile[last] = channels;
  const auto lanes = real(pixels_at_once(along.max_elements(), channels) * channels);
  const double taps = elements * real(channels) / lanes;
  const double groups = std::ceil(taps / kGroupTaps) + 1;
  const double window = taps * (vectors_in(problem, lanes) * tap_cycles(problem) + 2) +
                        (groups + 1) * (kCallCycles + lanes);
  return Schedule{
      tile,
      {real_volume(last, problem.output) * window + memory_cycles(problem), Partials::bytes()}};
}

void compute_block(const Tile& tile, const Block& block) {
  const WindowProblem& problem = tile.problem;
  const int last = problem.rank() - 1;
  const int64_t channels = problem.input[last];
  const int64_t length = block[last - 1].taps.count;
  const int64_t pixels = pixels_at_once(length, channels);
  const Index& stride = tile.source.view.stride;
  const Index tap_stride = block.tap_strides(stride);
  Nest rows;
  for (int i = 0; i < last - 1; ++i) rows.add(block[i].taps.count, {tap_stride[i]});
  Nest pieces = rows;
  pieces.add(length / pixels, {pixels * channels});
  const int64_t rest = length % pixels;

  Index first_element = block.first_element();
  first_element[last] = 0;
  const TypedPointer source = tile.source_from(first_element).origin;
  const StridedView target = tile.target.from(last + 1, block.corner_in(tile.box));
  const double divisor = block.divisor(problem.desc);
  const Range wanted = block[last].outputs;
  Partials partials(tile, pixels, channels);
  for_each_point(copy_nest(last, block.count(), block.window_strides(stride), target.stride),
                 [&](const Offsets& at) {
                   partials.add(source.plus(at.source), pieces, pixels);
                   if (rest > 0)
                     partials.add(source.plus(at.source + (length - rest) * channels), rows, rest);
                   const TypedPointer results = partials.finish(divisor).plus(wanted.begin);
                   store_sums(1, {wanted.count}, results,
                              {target.origin.plus(at.target), {target.stride[last]}});
                 });
}

void compute_fold(const Tile& tile) {
  for_each_block(tile.problem.axes, tile.box, [&](const Block& block) {
    return block.elements() == 0 ? fill_empty_block(tile, block) : compute_block(tile, block);
  });
}

}  // namespace

const WindowKernel kFoldKernel{"fold", kPlanningCycles, schedule_fold, compute_fold};

}  // namespace poolkit::cpu
