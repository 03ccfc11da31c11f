#include "cpu/window/tasks/max_grad.h"

#include <atomic>
#include <cstring>

#include "core/errors.h"
#include "core/types.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/simd/convert.h"
#include "cpu/window/simd/doubles.h"
#include "cpu/window/tasks/tasks.h"

namespace poolkit::cpu {
namespace {

constexpr double kBandElements = 8 << 10;
constexpr double kMaxBandElements = 1 << 20;
constexpr double kMinBandChannels = 16;
// The outputs that are widened or translated at a time.
constexpr int64_t kPartOutputs = 4 << 10;

// The first of the axes at the end that an index does not count.
int first_channel_axis(const WindowProblem& problem) {
  int axis = problem.rank();
  while (axis > 0 && problem.index_stride[axis - 1] == 0) --axis;
  return axis;
}

Index scattered_band(const WindowProblem& problem) {
  const auto forced =
      static_cast<double>(problem.override.tile_extent * problem.override.tile_extent);
  return forced > 0 ? band_extents(problem, forced, forced, 1)
                    : band_extents(problem, kBandElements, kMaxBandElements, kMinBandChannels);
}

std::optional<Index> padded_extents(const WindowProblem& problem, const Index& band) {
  Index padded{};
  double growth = 1;
  for (int i = 0; i < problem.rank(); ++i) {
    const Axis& axis = problem.axes[i];
    if (axis.adaptive || axis.span() > kMaxBandElements) return std::nullopt;
    const int64_t margins =
        band[i] < axis.input
            ? 2 * (axis.span() - 1)
            : std::clamp<int64_t>(axis.before, 0, axis.span() - 1) +
                  std::clamp<int64_t>(axis.start(axis.output - 1) + axis.span() - axis.input, 0,
                                      axis.span() - 1);
    padded[i] = band[i] + margins;
    growth *= static_cast<double>(padded[i]) / static_cast<double>(band[i]);
  }
  const auto elements = static_cast<double>(volume(problem.rank(), band));
  if (growth * elements > std::clamp(8 * elements, kBandElements, 2 * kMaxBandElements))
    return std::nullopt;
  return padded;
}

// The loops that scatter. In their nests the source is dy, and the target the sums.

template <class Term, class Sum>
[[gnu::noinline]] void add_at_taps(const Nest& nest, const Term* dy, const uint8_t* taps,
                                   const int32_t* offsets, Sum* sums, Prefetcher& prefetcher) {
  const Loop lanes = nest.lanes();
  const bool is_dense = lanes.stride.source == 1 && lanes.stride.index == 1;
  const int64_t length = is_dense ? lanes.count : 1;
  const int64_t stride = lanes.stride.target;
  Ticker ticker(prefetcher);
  const auto add_run = [&](const Offsets& start) {
    const Term* terms = dy + start.source;
    const uint8_t* tap = taps + start.index;
    Sum* window = sums + start.target;
    ticker.tick(length);
    int64_t i = 0;
    // Where loads wait for the addresses of earlier stores, it pays to work those out first.
    for (; i + 8 <= length; i += 8, window += 8 * stride) {
      std::array<Sum*, 8> sum;
      for (int k = 0; k < 8; ++k) sum[k] = window + k * stride + offsets[tap[i + k]];
      for (int k = 0; k < 8; ++k) *sum[k] += terms[i + k];
    }
    for (; i < length; ++i, window += stride) window[offsets[tap[i]]] += terms[i];
  };
  is_dense ? for_each_lane_start(nest, add_run) : for_each_point(nest, add_run);
}

template <class Term, class Sum, class Position>
[[gnu::noinline]] int64_t add_at_indices(const Nest& nest, const Term* dy, const Position* indices,
                                         Range band, int64_t channels, Sum* sums) {
  const Loop lanes = nest.lanes();
  int64_t skipped = 0;
  int64_t visited = 0;
  const auto add_run = [&](const Offsets& start, const Offsets& stride, int64_t scale) {
    const Term* term = dy + start.source;
    const Position* index = indices + start.index;
    Sum* first = sums + start.target;
    for (int64_t i = 0; i < lanes.count; ++i) {
      const uint64_t position =
          static_cast<uint64_t>(int64_t{index[i * stride.index]}) - band.begin;
      if (position < static_cast<uint64_t>(band.count)) [[likely]] {
        first[i * stride.target + position * scale] += term[i * stride.source];
      } else {
        ++skipped;
      }
    }
    visited += lanes.count;
  };
  constexpr Offsets kAlongPlane{1, 0, 1};
  for_each_lane_start(nest, [&](const Offsets& start) {
    lanes.stride == kAlongPlane&& channels == 1 ? add_run(start, kAlongPlane, 1)
                                                : add_run(start, lanes.stride, channels);
  });
  return visited - skipped;
}

// The plane's index of a tap, or -1 if it falls on no element.
int64_t index_of_tap(const WindowProblem& problem, const Index& output, int64_t tap) {
  if (tap >= static_cast<int64_t>(problem.taps())) return -1;
  int64_t index = 0;
  for (int i = 0; i < problem.rank(); ++i) {
    const Axis& axis = problem.axes[i];
    if (axis.untouched()) continue;
    const int64_t element =
        axis.start(output[i]) + tap / problem.tap_stride[i] % axis.window * axis.dilation;
    if (!axis.elements_under({output[i], 1}).contains({element, 1})) return -1;
    index += element * problem.index_stride[i];
  }
  return index;
}

}  // namespace

Index band_extents(const WindowProblem& problem, double elements, double max_elements,
                   double min_channels) {
  const int rank = problem.rank();
  const int first_channel = first_channel_axis(problem);
  SmallVector<int, kMaxRank> order;
  for (int i = 0; i < first_channel; ++i) order.push_back(i);
  const auto key = [&](int i) {
    return problem.index_stride[i] == 0 ? INT64_MAX : problem.index_stride[i];
  };
  order.sort([&](int a, int b) { return key(a) > key(b); });

  // The pixels of a band that is four times as long as what it shares with the next.
  double pixels = 1;
  for (const int i : order) {
    const Axis& axis = problem.axes[i];
    const auto shared = static_cast<double>(axis.span() - axis.stride);
    pixels = std::max(pixels, std::min(4 * shared, static_cast<double>(axis.input)) *
                                  static_cast<double>(problem.index_stride[i]));
  }
  Index extents = problem.input;
  std::fill_n(extents.begin(), first_channel, 1);
  Index band = fill_tile(rank, extents, std::max(8 * elements / pixels, min_channels));
  const auto channels = static_cast<double>(volume(rank, band));

  for (int i = 0; i < order.size(); ++i) extents[i] = problem.input[order[i]];
  const Index sorted = fill_tile(order.size(), extents,
                                 std::clamp(pixels * channels, elements, max_elements) / channels);
  for (int i = 0; i < order.size(); ++i) {
    // Whole strides, so that disjoint windows lie in one band.
    const Axis& axis = problem.axes[order[i]];
    band[order[i]] = sorted[i] < axis.stride || axis.adaptive
                         ? sorted[i]
                         : std::min(ceil_divide(sorted[i], axis.stride) * axis.stride, axis.input);
  }
  return band;
}

bool scatters_taps(const WindowProblem& problem) {
  return problem.taps() <= kMaxCompactTaps &&
         padded_extents(problem, scattered_band(problem)).has_value();
}

/// The sums of one band, in scratch.
class MaxGrad::Band {
 public:
  Band(const MaxGrad& grad, const Box& box, const Box& outputs, const Region& dx, std::byte* memory)
      : grad_(grad), problem_(grad.problem_), rank_(problem_.rank()), box_(box), memory_(memory) {
    sums_ = {{memory + kPartBytes, grad.sum_type_}, {}, box.begin};
    int64_t size = 0;
    if (grad.padded_) {
      for (int i = 0; i < rank_ && volume(rank_, outputs.count) > 0; ++i) {
        sums_.corner[i] = std::min(box.begin[i], problem_.axes[i].start(outputs.begin[i]));
      }
      Index extents = *grad.padded_;
      sums_.stride = dense_strides(rank_, extents);
      size = volume(rank_, extents);
    } else {
      const int first_channel = first_channel_axis(problem_);
      sums_.stride = dense_strides(rank_, box.count);
      channels_ = first_channel == 0 ? volume(rank_, box.count) : sums_.stride[first_channel - 1];
      indices_ = {dot(rank_, box.begin, problem_.index_stride), 1};
      for (int i = 0; i < first_channel; ++i)
        indices_.count *= problem_.index_stride[i] != 0 ? box.count[i] : 1;
      size = indices_.count * channels_;
      for (int i = first_channel - 1; i >= 0; --i) {
        const bool is_counted = problem_.index_stride[i] != 0;
        sums_.stride[i] = is_counted ? problem_.index_stride[i] * channels_ : size;
        if (!is_counted) size *= box.count[i];
      }
    }
    size_ = size;
    // Indices of a plane are checked, so they can be added in dx itself.
    if (!grad.padded_ && grad.sum_type_ == problem_.dtype && lies_like(dx.stride)) {
      sums_.origin = dx.from(rank_, box.begin).origin;
      std::memset(sums_.origin.data, 0, size * size_of(grad.sum_type_));
      is_in_place_ = true;
      return;
    }
    // dx is fetched while the terms are added, if the band is one run of it.
    const Nest runs = copy_nest(rank_, box.count, dx.stride, {});
    if (runs.depth() == 1 && runs.lanes().stride.source == 1) {
      prefetcher_ = prefetcher_for(
          {reinterpret_cast<uintptr_t>(dx.from(rank_, box.begin).origin.data)},
          {runs.lanes().count * size_of(problem_.dtype)}, volume(rank_, outputs.count));
    }
    sums_.origin.end = sums_.origin.plus(size).data + kSlackBytes;
    std::memset(sums_.origin.data, 0, size * size_of(grad.sum_type_));
  }

  /// Room for a part's terms and indices.
  static constexpr size_t kPartBytes = 2 * kPartOutputs * sizeof(int64_t);
  static constexpr size_t kSlackBytes = 64;

  /// Returns how many of the part's indices fall in the band, if they are a plane's.
  int64_t add(const Box& part, const PerOperand<Region>& tensors) {
    StridedView dy = tensors.source.from(rank_, part.begin);
    if (dy.origin.dtype != grad_.term_type_) {
      const StridedView narrow =
          std::exchange(dy, dense_view(rank_, {memory_, grad_.term_type_}, part));
      convert(rank_, part.count, narrow, dy);
    }
    StridedView indices = tensors.other.from(rank_, part.begin);
    std::byte* spare = memory_ + kPartBytes / 2;
    if (grad_.is_compact_ && !grad_.padded_) {
      for_each_coordinate(rank_, part, [&](int64_t i, const Index& output) {
        const uint8_t tap = *tensors.other.from(rank_, output).origin.as<uint8_t>();
        reinterpret_cast<int64_t*>(spare)[i] = index_of_tap(problem_, output, tap);
      });
      indices = dense_view(rank_, {spare, DType::int64}, part);
    }

    Nest nest;
    int64_t corner = 0;
    for (int i = 0; i < rank_; ++i) {
      const Axis& axis = problem_.axes[i];
      const bool moves = grad_.padded_ || problem_.index_stride[i] == 0;
      if (moves) corner += (axis.start(part.begin[i]) - sums_.corner[i]) * sums_.stride[i];
      nest.add(part.count[i],
               {dy.stride[i], moves ? axis.stride * sums_.stride[i] : 0, indices.stride[i]});
    }
    const auto add_as = [&]<class Term, class Sum>(Term, Sum) -> int64_t {
      const Term* terms = dy.origin.as<Term>();
      Sum* sums = sums_.origin.as<Sum>() + corner;
      if (grad_.padded_) {
        add_at_taps(nest, terms, indices.origin.as<uint8_t>(), grad_.tap_offsets_.data(), sums,
                    prefetcher_);
        return 0;
      }
      return for_indices_type(indices.origin.dtype, [&]<class Position>(Position) {
        return add_at_indices(nest, terms, indices.origin.as<Position>(), indices_, channels_,
                              sums);
      });
    };
    if (grad_.sum_type_ == DType::int64) return add_as(uint64_t{}, uint64_t{});
    if (grad_.sum_type_ == DType::float32) return add_as(float{}, float{});
    return grad_.term_type_ == DType::float32 ? add_as(float{}, double{})
                                              : add_as(double{}, double{});
  }

  void store(const Region& dx) {
    if (is_in_place_) return;
    if (grad_.sum_type_ == DType::float64 && grad_.term_type_ == DType::float32) {
      const double* sums = sums_.origin.as<double>();
      sums_.origin = {sums_.origin.plus(size_).data, DType::float32,
                      sums_.origin.plus(2 * size_).data};
      std::transform(sums, sums + size_, sums_.origin.as<float>(),
                     [](double sum) { return static_cast<float>(sum); });
    }
    convert(rank_, box_.count, sums_.from(rank_, box_.begin), dx.from(rank_, box_.begin));
  }

 private:
  bool lies_like(const Index& stride) const {
    for (int i = 0; i < rank_; ++i) {
      if (box_.count[i] > 1 && stride[i] != sums_.stride[i]) return false;
    }
    return size_ == volume(rank_, box_.count);
  }

  const MaxGrad& grad_;
  const WindowProblem& problem_;
  int rank_;
  const Box& box_;
  std::byte* memory_;
  Region sums_;
  int64_t size_ = 0;
  bool is_in_place_ = false;
  Prefetcher prefetcher_;
  // Where indices are a plane's.
  Range indices_;
  int64_t channels_ = 1;
};

MaxGrad::MaxGrad(const WindowProblem& problem, const Index& index_stride, bool is_compact)
    : problem_(problem),
      backward_(transposed(problem.axes)),
      is_compact_(is_compact),
      band_(scattered_band(problem)),
      term_type_(is_floating(problem.dtype) ? work_type(problem.dtype) : DType::int64),
      sum_type_(term_type_) {
  // More terms than this could take a float32 sum beyond its bound, or disturb a half type's
  // rounding.
  const double max_float_terms = is_half(problem.dtype) ? 1024 : 128;
  double terms = 1;
  for (const Axis& axis : backward_) terms *= static_cast<double>(axis.max_taps());
  if (terms > max_float_terms && sum_type_ == DType::float32) sum_type_ = DType::float64;
  if (!is_compact) return;

  if (is_floating(problem.dtype)) {
    WindowTask task{problem, backward_,     {problem.stride.y, problem.stride.dx, index_stride},
                    {},      Scaling::none, TapUse::selection};
    task.along_rows = !problem.axes.back().untouched();
    task.reduction = selected_sum_of(problem.dtype, task.along_rows);
    if (suits_direct(task)) gather_.emplace(std::move(task));
  }
  padded_ = padded_extents(problem, band_);
  if (!padded_) return;
  // A number that names no tap adds to a spare copy of the band, which saves a branch.
  tap_offsets_.fill(static_cast<int32_t>(volume(problem.rank(), *padded_)));
  const Index stride = dense_strides(problem.rank(), *padded_);
  for (int64_t tap = 0; tap < static_cast<int64_t>(problem.taps()); ++tap) {
    tap_offsets_[tap] = 0;
    for (int i = 0; i < problem.rank(); ++i) {
      const Axis& axis = problem.axes[i];
      if (axis.window == 1) continue;
      tap_offsets_[tap] += static_cast<int32_t>(tap / problem.tap_stride[i] % axis.window *
                                                axis.dilation * stride[i]);
    }
  }
}

Status MaxGrad::scatter(const Box& elements, const PerOperand<Region>& tensors, Search search,
                        Executor& executor, int64_t& added) const {
  const int rank = problem_.rank();
  const Box all_outputs = elements_under(backward_, elements);
  const double cycles = 2 * static_cast<double>(volume(rank, all_outputs.count)) +
                        static_cast<double>(volume(rank, elements.count)) / 2;
  const size_t sums_bytes = 2 * volume(rank, padded_.value_or(band_)) * size_of(sum_type_);
  const Workload workload{overridden_cycles(cycles, problem_.override),
                          Band::kPartBytes + sums_bytes + Band::kSlackBytes, problem_.spare_bytes};
  std::atomic<int64_t> total{0};
  const auto add_band = [&](const Box& box, std::byte* memory) {
    Box outputs = elements_under(backward_, box);
    for (int i = 0; i < rank && search == Search::whole_plane; ++i) {
      if (problem_.index_stride[i] == 0) continue;
      outputs.begin[i] = 0;
      outputs.count[i] = problem_.output[i];
    }
    Band band(*this, box, outputs, tensors.target, memory);
    if (volume(rank, outputs.count) > 0) {
      const Tiling parts(rank, outputs, fill_tile(rank, outputs.count, kPartOutputs));
      StopPoller poller;
      int64_t count = 0;
      for (int64_t i = 0; i < parts.size() && !poller.stops_after(kPartOutputs); ++i) {
        count += band.add(parts[i], tensors);
      }
      if (count > 0) total += count;
    }
    band.store(tensors.target);
  };
  POOLKIT_RETURN_IF_ERROR(
      for_each_tile(Tiling(rank, elements, band_), workload, executor, add_band));
  added = total;
  return {};
}

Status MaxGrad::run(const Box& band, const PerOperand<Region>& tensors, Executor& executor) const {
  int64_t added = 0;
  return gather_ ? gather_->run(band, tensors, executor)
                 : scatter(band, tensors, Search::own_windows, executor, added);
}

Status MaxGrad::run_checked(const PerOperand<Region>& tensors, Executor& executor,
                            BoundsCheck& check) const {
  const int rank = problem_.rank();
  const Box all{{}, problem_.input};
  const Nest outputs = copy_nest(rank, problem_.output, tensors.other.stride, {});
  if (is_compact_) {
    // Adding 1 takes `kNoTap` round to 0.
    uint8_t highest = 0;
    const Loop lanes = outputs.lanes();
    for_each_lane_start(outputs, [&](const Offsets& at) {
      const uint8_t* taps = tensors.other.origin.as<uint8_t>() + at.source;
      uint8_t most = highest;
      const auto see = [&](int64_t stride) {
        for (int64_t i = 0; i < lanes.count; ++i)
          most = std::max(most, static_cast<uint8_t>(taps[i * stride] + 1));
      };
      lanes.stride.source == 1 ? see(1) : see(lanes.stride.source);
      highest = most;
    });
    if (highest > problem_.taps()) check = BoundsCheck::out_of_range;
    return run(all, tensors, executor);
  }

  // Indices from a forward pass all fall in some band, and then nothing needs checking.
  int64_t added = 0;
  POOLKIT_RETURN_IF_ERROR(scatter(all, tensors, Search::own_windows, executor, added));
  if (added == volume(rank, problem_.output)) return {};
  int64_t plane = 1;
  for (int i = 0; i < rank; ++i)
    plane = std::max(plane, problem_.index_stride[i] * problem_.input[i]);
  int64_t valid = 0;
  for_indices_type(tensors.other.origin.dtype, [&]<class Position>(Position) {
    for_each_point(outputs, [&](const Offsets& at) {
      const int64_t index = tensors.other.origin.as<Position>()[at.source];
      valid += is_below(index, plane) ? 1 : 0;
      if (index < -1 || index >= plane) check = BoundsCheck::out_of_range;
    });
  });
  return added == valid ? Status() : scatter(all, tensors, Search::whole_plane, executor, added);
}

}  // namespace poolkit::cpu
