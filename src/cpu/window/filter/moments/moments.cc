#include "cpu/window/filter/moments/moments.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>

#include "core/errors.h"
#include "core/float_environment.h"
#include "core/types.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/window/filter/border.h"
#include "cpu/window/filter/kernels.h"
#include "cpu/window/filter/moments/moment_passes.h"
#include "cpu/window/filter/moments/simd/values.h"

namespace poolkit::cpu {
namespace {

// A quotient of a sum below this shows on which side of a half the exact one lies.
constexpr int kExactSumBits = 50;

bool is_variance(const FilterDesc& desc) {
  return desc.statistic == Statistic::var || desc.statistic == Statistic::std;
}

Moments moments_for(const FilterDesc& desc, bool has_skipped) {
  if (is_variance(desc)) return Moments::variance;
  return has_skipped ? Moments::counted_sum : Moments::sum;
}

bool may_skip(const FilterProblem& problem) {
  return problem.skips_elements() || std::ranges::any_of(problem.axes, [](const FilterAxis& axis) {
           return axis.border == Border::ignore && meets_border(axis);
         });
}

int exact_bits(const FilterProblem& problem) {
  const int count_bits = std::bit_width(static_cast<uint64_t>(problem.taps));
  if (!is_variance(problem.desc)) return kExactSumBits - count_bits;
  // A variance that is rounded to an integer needs exact sums of squares, to find its near ties.
  return is_floating(problem.desc.result_dtype) ? 52 : (kExactSumBits - count_bits) / 2 - 1;
}

// Whether the variance of integers is rounded to one, after arithmetic that may be inexact.
bool must_settle_ties(const FilterProblem& problem) {
  const FilterDesc& desc = problem.desc;
  const int bits = 8 * size_of(desc.dtype) + std::bit_width(static_cast<uint64_t>(problem.taps));
  return is_variance(desc) && !is_floating(desc.dtype) && !is_floating(desc.result_dtype) &&
         2 * bits >= kExactSumBits;
}

bool is_short(double result) { return std::bit_cast<uint64_t>(result) == kShortResult; }

class MomentsKernel final : public FilterKernel {
 public:
  explicit MomentsKernel(const FilterProblem& problem)
      : passes(problem, moments_for(problem.desc, may_skip(problem)), kept_doubles(problem.desc)),
        problem_(problem),
        desc_(problem.desc),
        rank_(problem.rank()),
        format_{ElementFormat(desc_), desc_.dtype, exact_bits(problem)},
        finish_{desc_.statistic, static_cast<double>(problem.taps),
                static_cast<double>(min_valid_elements(desc_)), static_cast<double>(desc_.ddof)} {}

  Status run(const FilterTensors<TypedPointer>& tensors, Executor& executor) const override {
    const RoundingToNearest rounding(!is_floating(desc_.result_dtype));
    const double cycles =
        passes.cycles_per_output() * static_cast<double>(volume(rank_, problem_.output));
    const size_t doubles =
        passes.scratch_doubles() + kept_doubles(desc_) * volume(rank_, passes.tile());
    const Workload workload{overridden_cycles(cycles, problem_.override), doubles * sizeof(double),
                            problem_.tensor_bytes};
    std::atomic<bool> all_fit = true;
    std::atomic<bool> is_exact = true;
    const auto visit = [&](const Box& owned, std::byte* scratch) {
      Tile tile{tensors, owned, {owned.begin, passes.tile()}, reinterpret_cast<double*>(scratch)};
      // All tiles have one shape, so the last one overlaps its neighbour.
      for (int i = 0; i < rank_; ++i)
        tile.box.begin[i] = std::min(owned.begin[i], problem_.output[i] - tile.box.count[i]);
      const Outcome outcome = is_exact ? run_tile(tile) : Outcome::inexact;
      if (outcome == Outcome::does_not_fit) all_fit = false;
      if (outcome == Outcome::inexact) is_exact = false;
    };
    POOLKIT_RETURN_IF_ERROR(for_each_tile(Tiling(rank_, {{}, problem_.output}, passes.tile()),
                                          workload, executor, visit));
    if (!is_exact) return general_kernel(problem_)->run(tensors, executor);
    return all_fit ? Status() : result_does_not_fit(desc_);
  }

  const MomentPasses passes;

 private:
  struct Tile {
    const FilterTensors<TypedPointer>& tensors;
    /// The outputs that it stores, and those that it computes.
    Box owned;
    Box box;
    double* scratch;
  };
  /// `inexact` is for the variance of integers that a double cannot hold.
  enum class Outcome { stored, does_not_fit, inexact };

  // For each output of a tile that takes several runs of the passes.
  static int kept_doubles(const FilterDesc& desc) {
    return desc.dtype == DType::float64                         ? 1
           : is_integer(desc.dtype) && size_of(desc.dtype) >= 4 ? 2
                                                                : 0;
  }
  double* kept(const Tile& tile) const { return tile.scratch + passes.scratch_doubles(); }

  // Returns a set of `Found`.
  unsigned load(const Tile& tile, const ValueFormat& format) const {
    const Index dense = dense_strides(rank_, problem_.reach(tile.box.count));
    unsigned found = 0;
    for_each_piece(problem_, tile.box, [&](const BorderPiece& piece) {
      double* values = tile.scratch + dot(rank_, piece.box.begin, dense);
      const auto nest_from = [&](const Index& stride) {
        return copy_nest(rank_, piece.box.count, stride, dense);
      };
      if (piece.kind == BorderPiece::Kind::ignored) {
        found |= kFoundSkipped;
        for_each_point(nest_from({}), [=](const Offsets& at) {
          values[at.target] = std::bit_cast<double>(kSkippedValue);
        });
      } else if (piece.kind == BorderPiece::Kind::constant) {
        alignas(uint64_t) std::array<std::byte, sizeof(uint64_t)> fill{};
        store_element(desc_.fill, {fill.data(), desc_.dtype}, 0);
        found |= load_values(format, fill.data(), nest_from({}), values);
      } else {
        const StridedView x = piece.source_in(rank_, tile.tensors.x, problem_.stride.x);
        found |= load_values(format, x.origin.data, nest_from(x.stride), values);
        if (!problem_.has_mask) return;
        const StridedView mask = piece.source_in(rank_, tile.tensors.mask, problem_.stride.mask);
        if (skip_masked(mask.origin.data, nest_from(mask.stride), values)) found |= kFoundSkipped;
      }
    });
    return found;
  }

  // The nest from a tile's row-major results to y, and where it starts in each.
  Nest owned_nest(const Tile& tile, Offsets& corner) const {
    const Index dense = dense_strides(rank_, tile.box.count);
    corner = {dot(rank_, minus(rank_, tile.owned.begin, tile.box.begin), dense),
              dot(rank_, tile.owned.begin, problem_.stride.y)};
    return copy_nest(rank_, tile.owned.count, dense, problem_.stride.y);
  }

  Outcome run_tile(const Tile& tile) const {
    unsigned found = load(tile, format_);
    const Moments moments = moments_for(desc_, (found & kFoundSkipped) != 0);
    if (desc_.statistic == Statistic::count) found = 0;
    if ((found & kFoundHuge) != 0 && !is_floating(desc_.dtype))
      return is_variance(desc_) ? Outcome::inexact : add_limbs(tile, moments);

    double* results = passes.run(moments, finish_, tile.scratch);
    const auto keep = [&] {
      if (results != kept(tile)) std::copy_n(results, volume(rank_, tile.box.count), kept(tile));
      results = kept(tile);
    };
    if ((found & kFoundHuge) != 0) {
      keep();
      redo_scaled(tile, moments, is_variance(desc_) ? 0x1p-600 : 0x1p-64,
                  [](double result) { return !std::isfinite(result); });
    }
    if ((found & kFoundTiny) != 0 && is_variance(desc_)) {
      keep();
      const double least = desc_.statistic == Statistic::std ? 0x1p-470 : 0x1p-940;
      redo_scaled(tile, moments, 0x1p600, [=](double result) { return result < least; });
    }
    if (must_settle_ties(problem_)) settle_ties(tile, results);
    Offsets corner;
    const Nest nest = owned_nest(tile, corner);
    return store_results(desc_, results + corner.source, nest, tile.tensors.y.plus(corner.target))
               ? Outcome::stored
               : Outcome::does_not_fit;
  }

  // Works out exactly the results that lie so near a half that they could round the wrong way.
  void settle_ties(const Tile& tile, double* results) const {
    const double error = (finish_.taps + 4) * 0x1p-51;
    StopPoller poller;
    Index at = tile.box.begin;
    do {
      double& result = *results++;
      if (!(std::abs(result - std::floor(result) - 0.5) <= error * result)) continue;
      if (poller.stops_after(16 * problem_.taps)) return;
      // One that does not fit stays so.
      const ResultBits exact = moment_of_window(problem_, tile.tensors, at);
      result = exact ? static_cast<double>(integer_value(*exact, desc_.result_dtype)) : HUGE_VAL;
    } while (advance(rank_, tile.box, at));
  }

  // Replaces the kept results that overflow or underflow may have spoilt.
  template <class IsSpoilt>
  void redo_scaled(const Tile& tile, Moments moments, double scale,
                   const IsSpoilt& is_spoilt) const {
    const std::span results(kept(tile), volume(rank_, tile.box.count));
    if (std::ranges::none_of(results,
                             [&](double result) { return !is_short(result) && is_spoilt(result); }))
      return;
    load(tile, format_);
    for (double& value : std::span(tile.scratch, volume(rank_, problem_.reach(tile.box.count)))) {
      // A value that vanishes must not turn into the -0 of a skipped one.
      if (value != 0) value = value * scale == 0 ? 0 : value * scale;
    }
    const double* scaled = passes.run(moments, finish_, tile.scratch);
    for (size_t i = 0; i < results.size(); ++i) {
      if (is_short(results[i]) || !is_spoilt(results[i]) ||
          (scale > 1 && !std::isfinite(scaled[i])))
        continue;
      results[i] = scaled[i] / scale / (desc_.statistic == Statistic::var ? scale : 1);
    }
  }

  // Exact sums of large integers, from those of their limbs.
  Outcome add_limbs(const Tile& tile, Moments moments) const {
    const std::span sums(reinterpret_cast<Wide*>(kept(tile)), volume(rank_, tile.box.count));
    std::ranges::fill(sums, 0);
    ValueFormat format = format_;
    for (format.limb = kLimbs - 1; format.limb >= 0; --format.limb) {
      load(tile, format);
      const double* limbs = passes.run(moments, {Statistic::sum, finish_.taps, 0, 0}, tile.scratch);
      for (size_t i = 0; i < sums.size(); ++i)
        sums[i] = sums[i] * (1 << kLimbBits) + static_cast<int64_t>(limbs[i]);
    }
    load(tile, format_);
    const double* counts =
        passes.run(moments, {Statistic::count, finish_.taps, finish_.min_count, 0}, tile.scratch);

    Outcome outcome = Outcome::stored;
    Offsets corner;
    const Nest nest = owned_nest(tile, corner);
    for_each_point(nest, [&](const Offsets& offsets) {
      const Offsets at = corner + offsets;
      ResultBits bits = desc_.short_result;
      if (const double count = counts[at.source]; !is_short(count)) {
        const int64_t divisor =
            desc_.statistic == Statistic::mean ? static_cast<int64_t>(count) : 1;
        bits = rounded_ratio(sums[at.source], divisor, desc_.result_dtype);
      }
      if (!bits) outcome = Outcome::does_not_fit;
      store_element(bits.value_or(0), tile.tensors.y, at.target);
    });
    return outcome;
  }

  const FilterProblem& problem_;
  const FilterDesc& desc_;
  int rank_;
  ValueFormat format_;
  Finish finish_;
};

}  // namespace

std::unique_ptr<FilterKernel> moments_kernel(const FilterProblem& problem) {
  const FilterDesc& desc = problem.desc;
  const bool adds = desc.statistic == Statistic::sum || desc.statistic == Statistic::mean ||
                    desc.statistic == Statistic::count || is_variance(desc);
  if (!adds || problem.taps == 0 || problem.taps >= int64_t{1} << (53 - kLimbBits) ||
      (!problem.footprint.empty() && !can_list_taps(problem))) {
    return nullptr;
  }
  // Only the values of wider integers are checked as they are loaded.
  const int checked_bits = size_of(desc.dtype) >= 4 ? 1 : 8 * size_of(desc.dtype);
  if (!is_floating(desc.dtype) && exact_bits(problem) < checked_bits) return nullptr;
  auto kernel = std::make_unique<MomentsKernel>(problem);
  if (kernel->passes.tile()[0] == 0) return nullptr;
  return kernel;
}

}  // namespace poolkit::cpu
