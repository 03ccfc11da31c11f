// The driver of selections: it loads keys, counts them, and turns the chosen ones into results.

#include "cpu/window/filter/selection.h"

#include <cmath>
#include <utility>

#include "core/float_environment.h"
#include "core/types.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/base/scratch.h"
#include "cpu/simd/convert.h"
#include "cpu/window/axis.h"
#include "cpu/window/filter/kernels.h"
#include "cpu/window/filter/key_loader.h"
#include "cpu/window/filter/moments/simd/values.h"
#include "cpu/window/filter/simd/counts.h"

namespace poolkit::cpu {
namespace {

// Results that need more than decoding pass through L1, this many at a time.
constexpr int64_t kResultsAtOnce = 2048;

// The keys that a selection chose for a tile, and what else its results depend on. All are
// row-major.
struct Chosen {
  TypedPointer low;
  TypedPointer high;
  // Null if no window is short, or none has a NaN.
  const uint32_t* counts;
  const uint32_t* nans;
};

class SelectingKernel final : public FilterKernel {
 public:
  SelectingKernel(const FilterProblem& problem, std::unique_ptr<Selection> selection)
      : problem_(problem),
        selection_(std::move(selection)),
        loader_(problem),
        tile_(selection_->tile()),
        min_valid_(static_cast<uint32_t>(min_valid_elements(problem.desc))) {
    for (int i = 0; i < problem.rank(); ++i) {
      tile_[i] = std::clamp<int64_t>(tile_[i], 1, problem.output[i]);
    }
    tile_ = overridden_tile(problem.rank(), tile_, problem.override);
    if (!loader_.may_skip()) aligned_column_ = selection_->aligned_column();
    if ((loader_.may_skip() || loader_.may_mark_nans()) && !problem.footprint.empty()) {
      chords_ = chords_of(problem);
    }
  }

  // Halves the tile until its scratch is within the bound, if that can be done. The axis with the
  // least halo for its length goes first.
  bool fit_scratch() {
    constexpr double kSpareBytes = 32e6;
    const double bound = kSpareBytes + problem_.tensor_bytes;
    const auto halo_share = [&](int axis) {
      const FilterAxis& along = problem_.axes[axis];
      return static_cast<double>(std::max<int64_t>(along.window - along.stride, 0)) /
             static_cast<double>(tile_[axis]);
    };
    while (real_volume(problem_.rank(), problem_.reach(tile_)) > std::min(bound, 0x1p40) ||
           static_cast<double>(total_scratch()) > bound) {
      int axis = -1;
      for (int i = 0; i < problem_.rank(); ++i) {
        if (tile_[i] > 1 && (axis < 0 || halo_share(i) < halo_share(axis))) axis = i;
      }
      if (axis < 0) return false;
      tile_[axis] = ceil_divide<int64_t>(tile_[axis], 2);
      selection_->shrink_to(tile_);
    }
    return true;
  }

  Status run(const FilterTensors<TypedPointer>& tensors, Executor& executor) const override {
    const RoundingToNearest rounding(!is_floating(problem_.desc.result_dtype));
    const double cycles = selection_->cycles_per_output() + loader_.format().bytes / 8.0;
    return for_each_result_tile(
        problem_, tile_, cycles, total_scratch(), executor,
        [&](const Box& box, std::byte* scratch) { return run_tile(tensors, box, scratch); });
  }

 private:
  enum Buffer {
    kKeys,
    kValid,
    kNans,
    kSums,
    kCounts,
    kNanCounts,
    kLow,
    kHigh,
    kMeans,
    kResults,
    kBuffers
  };

  int64_t keys_in_line() const { return static_cast<int64_t>(kCacheLine) / loader_.format().bytes; }

  Index key_extents(const Index& outputs) const {
    Index extents = problem_.reach(outputs);
    int64_t& row = extents[problem_.rank() - 1];
    if (aligned_column_) row = ceil_divide(row, keys_in_line()) * keys_in_line();
    return extents;
  }

  // The elements and the type of each buffer.
  std::array<std::pair<int64_t, DType>, kBuffers> buffer_types() const {
    const FilterDesc& desc = problem_.desc;
    const int64_t keys = volume(problem_.rank(), key_extents(tile_));
    const int64_t outputs = volume(problem_.rank(), tile_);
    const bool skips = loader_.may_skip();
    const bool marks_nans = loader_.may_mark_nans();
    return {{{keys + (aligned_column_ ? keys_in_line() : 0), desc.dtype},
             {skips || loader_.format().is_float() ? keys : 0, DType::uint8},
             {marks_nans ? keys : 0, DType::uint8},
             {skips || marks_nans ? count_scratch_words(problem_, tile_) : 0, DType::uint32},
             {skips ? outputs : 0, DType::uint32},
             {marks_nans ? outputs : 0, DType::uint32},
             {outputs, desc.dtype},
             {desc.statistic == Statistic::median ? outputs : 0, desc.dtype},
             {std::min(outputs, kResultsAtOnce), DType::float64},
             {std::min(outputs, kResultsAtOnce), desc.result_dtype}}};
  }

  size_t total_scratch() const {
    size_t bytes = selection_->scratch_bytes();
    for (const auto& [elements, dtype] : buffer_types()) bytes += scratch_bytes(elements, dtype);
    return bytes;
  }

  // Returns whether every result fits.
  bool run_tile(const FilterTensors<TypedPointer>& tensors, const Box& box,
                std::byte* memory) const {
    const int rank = problem_.rank();
    const FilterDesc& desc = problem_.desc;
    Scratch scratch(memory);
    std::array<TypedPointer, kBuffers> buffers;
    std::ranges::transform(buffer_types(), buffers.begin(),
                           [&](const auto& type) { return scratch.take(type.first, type.second); });

    KeyTile tile{.outputs = box.count, .key_stride = problem_.stride.x, .scratch = scratch.rest()};
    if (!selection_->needs_dense_keys()) tile.keys = loader_.in_place(tensors.x, box);
    Screened screened;
    if (tile.keys == nullptr) {
      const KeyBuffers loaded{
          key_extents(box.count),
          buffers[kKeys].plus(floor_modulo(-aligned_column_.value_or(0), keys_in_line())),
          buffers[kValid].as<uint8_t>(), buffers[kNans].as<uint8_t>()};
      screened = loader_.load(tensors, box, loaded);
      tile.keys = loaded.keys.data;
      tile.key_stride = dense_strides(rank, loaded.extents);
    }
    const auto counted = [&](Buffer marks, Buffer counts) {
      count_marks({problem_, chords_, box.count, buffers[marks].as<uint8_t>(),
                   buffers[counts].as<uint32_t>(), buffers[kSums].as<uint32_t>()});
      return buffers[counts].as<uint32_t>();
    };
    const bool averages =
        desc.statistic == Statistic::median && (screened.any_skipped || problem_.taps % 2 == 0);
    const Chosen chosen{buffers[kLow], buffers[averages ? kHigh : kLow],
                        screened.any_skipped ? counted(kValid, kCounts) : nullptr,
                        screened.any_nan ? counted(kNans, kNanCounts) : nullptr};
    if (stop_requested()) return true;
    if (!is_extreme(desc)) tile.counts = chosen.counts;

    const StridedView y = StridedView{tensors.y, problem_.stride.y}.from(rank, box.begin);
    const bool only_decodes =
        desc.result_dtype == desc.dtype && !averages && !screened.any_skipped && !screened.any_nan;
    const bool writes_in_place = only_decodes && y.stride[rank - 1] == 1 &&
                                 (loader_.keys_are_elements() || selection_->can_decode());
    tile.decodes = writes_in_place;
    tile.low = writes_in_place ? y.origin.data : chosen.low.data;
    tile.high = averages ? chosen.high.data : nullptr;
    tile.result_stride = writes_in_place ? y.stride : dense_strides(rank, box.count);
    selection_->run(tile);

    if (!only_decodes)
      return store_chosen(chosen, box.count, buffers[kMeans], buffers[kResults], y);
    if (!writes_in_place) {
      decode_keys(loader_.format(), tile.low, y.origin.data,
                  copy_nest(rank, box.count, tile.result_stride, y.stride));
    }
    return true;
  }

  bool store_chosen(const Chosen& chosen, const Index& outputs, const TypedPointer& means,
                    const TypedPointer& results, const StridedView& y) const {
    const int rank = problem_.rank();
    const Tiling parts(rank, {{}, outputs}, fill_tile(rank, outputs, kResultsAtOnce));
    int64_t first = 0;
    for (int64_t number = 0; number < parts.size(); ++number) {
      const Box part = parts[number];
      const int64_t count = volume(rank, part.count);
      const auto from_first = [&](const uint32_t* counts) {
        return counts == nullptr ? nullptr : counts + first;
      };
      if (!make_results({chosen.low.plus(first), chosen.high.plus(first), from_first(chosen.counts),
                         from_first(chosen.nans)},
                        count, means, results)) {
        return false;
      }
      convert(rank, part.count, dense_view(rank, results, part), y.from(rank, part.begin));
      first += count;
    }
    return true;
  }

  bool make_results(const Chosen& chosen, int64_t count, const TypedPointer& means,
                    const TypedPointer& results) const {
    const FilterDesc& desc = problem_.desc;
    const ElementFormat& format = loader_.format();
    const ResultBits nan = rounded_real(std::nan(""), desc.result_dtype);
    const auto overwrite = [&](const TypedPointer& target, ResultBits for_nan, uint64_t for_short) {
      if (chosen.nans != nullptr && for_nan) {
        overwrite_by_count(chosen.nans, 1, UINT32_MAX, *for_nan, target, count);
      }
      if (chosen.counts != nullptr) {
        overwrite_by_count(chosen.counts, 0, min_valid_, for_short, target, count);
      }
    };
    const Nest run = copy_nest(1, {count}, {1}, {1});
    if (chosen.low.data == chosen.high.data && desc.result_dtype == desc.dtype) {
      decode_keys(format, chosen.low.data, results.data, run);
    } else if (can_average_keys(desc, desc.result_dtype)) {
      average_keys(desc, chosen.low.data, chosen.high.data, results, count);
    } else if (format.is_float() || format.bytes < 8) {
      // A double would round the other integers before the result does.
      average_keys(desc, chosen.low.data, chosen.high.data, means, count);
      overwrite(means, rounded_real(std::nan(""), DType::float64), kShortResult);
      if (!store_results(desc, means.as<double>(), run, results)) return false;
    } else {
      for (int64_t i = 0; i < count; ++i) {
        if (chosen.counts != nullptr && chosen.counts[i] < min_valid_) continue;
        const ResultBits result =
            rounded_midpoint(format.bits_of(load_element(chosen.low, i)),
                             format.bits_of(load_element(chosen.high, i)), desc);
        if (!result) return false;
        store_element(*result, results, i);
      }
    }
    overwrite(results, nan, desc.short_result);
    return true;
  }

  const FilterProblem& problem_;
  std::unique_ptr<Selection> selection_;
  KeyLoader loader_;
  Index tile_;
  uint32_t min_valid_;
  std::vector<Chord> chords_;
  std::optional<int64_t> aligned_column_;
};

}  // namespace

std::unique_ptr<FilterKernel> selecting(const FilterProblem& problem,
                                        std::unique_ptr<Selection> selection) {
  if (!selection || problem.taps > INT32_MAX || problem.taps < min_valid_elements(problem.desc) ||
      (!problem.footprint.empty() && !can_list_taps(problem))) {
    return nullptr;
  }
  auto kernel = std::make_unique<SelectingKernel>(problem, std::move(selection));
  if (!kernel->fit_scratch()) return nullptr;
  return kernel;
}

}  // namespace poolkit::cpu
