// The gradients of weighted sums of pixels, with respect to the image and to the box.

#include <algorithm>
#include <span>

#include "cpu/sample/simd/sample.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sample/simd/grad.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/sample/simd/sample-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE::sample {
namespace {

// The taps of a linear rule's bin that are among `pixels`.
HWY_INLINE std::span<const Tap> taps_within(const Bins& bins, int64_t bin, const Span& pixels) {
  const Tap* begin = bins.taps_of(bins[bin]);
  const Tap* end = begin + bins[bin].taps;
  const auto first_from = [&](int64_t pixel) {
    return std::ranges::lower_bound(begin, end, pixel, {}, &Tap::pixel);
  };
  // Most bins lie wholly within, and need no search.
  if (begin < end && begin->pixel < pixels.begin) begin = first_from(pixels.begin);
  if (begin < end && end[-1].pixel >= pixels.end) end = first_from(pixels.end);
  return {begin, end};
}

template <class Lane>
struct ImageGrad {
  using D = Group<double>;

  // Does `kCount` vectors at a time, and returns the next channel. The last vector's unused lanes
  // land in the sums' padding.
  template <int kCount>
  static HWY_INLINE int64_t vectors(const Reader<Lane>& crop, int64_t from,
                                    std::span<const Tap> rows, std::span<const Tap> columns,
                                    const Pixels& sums, int64_t channel, int64_t channels) {
    const D d;
    double* const data = sums.pointer.as<double>();
    for (; channel + (kCount - 1) * kLanes<D> < channels; channel += kCount * kLanes<D>) {
      hn::Vec<D> gradient[kCount];
      for (int i = 0; i < kCount; ++i) {
        gradient[i] = load_doubles(d, crop, from + channel + i * kLanes<D>);
      }
      for (const Tap& y : rows) {
        hn::Vec<D> line[kCount];
        for (int i = 0; i < kCount; ++i) line[i] = hn::Mul(weight_of(d, y), gradient[i]);
        const int64_t row = sums.at(y.pixel, 0) + channel;
        for (const Tap& x : columns) {
          const auto weight = weight_of(d, x);
          double* to = data + (row + x.pixel * sums.column_stride);
          for (int i = 0; i < kCount; ++i, to += kLanes<D>) {
            hn::StoreU(hn::MulAdd(weight, line[i], hn::LoadU(d, to)), d, to);
          }
        }
      }
    }
    return channel;
  }

  // Bins of `kRows` x 2 taps that all lie within the sums, as most of a crop's do. Returns the
  // first column that is not one.
  template <int kRows>
  static HWY_NOINLINE int64_t small_bins(const SampleCall& call, int64_t row, Span columns,
                                         const Tap* rows, const Pixels& sums, const Span within) {
    const D d;
    const Reader<Lane> crop(call.crop.pointer);
    double* const data = sums.pointer.as<double>();
    const int64_t lines[] = {sums.at(rows[0].pixel, 0), sums.at(rows[kRows - 1].pixel, 0)};
    const hn::Vec<D> weights[] = {weight_of(d, rows[0]), weight_of(d, rows[kRows - 1])};
    const int64_t channels = call.channels;
    const int64_t pitch = sums.column_stride;
    const int64_t stride = call.crop.column_stride;
    const Tap* taps = call.columns.taps;
    const Bin* bin = &call.columns[columns.begin];
    for (int64_t from = call.crop.at(row, columns.begin); columns.begin < columns.end;
         ++columns.begin, ++bin, from += stride) {
      const Tap* tap = taps + bin->first_tap;
      if (bin->taps != 2 || tap[0].pixel < within.begin || tap[1].pixel >= within.end) break;
      const int64_t sides[] = {tap[0].pixel * pitch, tap[1].pixel * pitch};
      const hn::Vec<D> side_weights[] = {weight_of(d, tap[0]), weight_of(d, tap[1])};
      int64_t channel = 0;
      do {
        const auto gradient = load_doubles(d, crop, from + channel);
        for (int y = 0; y < kRows; ++y) {
          const auto line = hn::Mul(weights[y], gradient);
          for (int x = 0; x < 2; ++x) {
            double* to = data + (lines[y] + sides[x] + channel);
            hn::StoreU(hn::MulAdd(side_weights[x], line, hn::LoadU(d, to)), d, to);
          }
        }
        channel += kLanes<D>;
      } while (channel < channels);
    }
    return columns.begin;
  }

  // `sums` is passed by value, so that the compiler knows that stores cannot change its strides.
  static HWY_NOINLINE void run(const SampleCall& call, const Pixels sums, const Rectangle& within) {
    const Reader<Lane> crop(call.crop.pointer);
    const int64_t end = call.columns.span.end;
    for (int64_t row = call.rows.span.begin; row < call.rows.span.end; ++row) {
      const auto rows = taps_within(call.rows, row, within.rows);
      if (rows.empty()) continue;
      for (int64_t column = call.columns.span.begin; column < end; ++column) {
        if (rows.size() <= 2 && call.columns[column].taps == 2) {
          const auto kernel = rows.size() == 1 ? small_bins<1> : small_bins<2>;
          column = kernel(call, row, {column, end}, rows.data(), sums, within.columns);
          if (column == end) break;
        }
        const auto columns = taps_within(call.columns, column, within.columns);
        const int64_t from = call.crop.at(row, column);
        const int64_t channel = vectors<4>(crop, from, rows, columns, sums, 0, call.channels);
        vectors<1>(crop, from, rows, columns, sums, channel, call.channels);
      }
    }
  }
};

template <class T>
struct BoxGrad {
  using D = Group<double>;

  // A sample exactly on a pixel has no slope along that axis. For the slope along the other axis,
  // that pixel counts twice with a weight of one half.
  static HWY_INLINE hn::Vec<D> weight(const Tap* taps, int count, int tap) {
    return hn::Set(D(), count == 2 ? taps[tap].weight : 0.5);
  }

  // An end that does not move the sample takes nothing from it, not even a NaN.
  static HWY_INLINE void add(hn::Vec<D> terms, int64_t bin, int64_t bins, hn::Vec<D>* totals) {
    const auto add_to = [&](int end, int64_t distance) HWY_ATTR {
      totals[end] = hn::MulAdd(hn::Set(D(), static_cast<double>(distance)), terms, totals[end]);
    };
    if (bins == 1 || bin < bins - 1) add_to(0, bins == 1 ? 1 : bins - 1 - bin);
    if (bins == 1 || bin > 0) add_to(1, bins == 1 ? 1 : bin);
  }

  // With `kNarrow`, a pixel fits in one vector, whose unused lanes are masked only at the end.
  template <bool kNarrow>
  static HWY_NOINLINE void add_row(const SampleCall& call, int64_t row, int64_t rows,
                                   int64_t columns, BoxGradSums& sums) {
    const D d;
    const Reader<T> image(call.image.pointer);
    const Reader<Real<T>> crop(call.crop.pointer);
    const BinTaps first(call, call.rows[row], *call.columns.bins);
    const auto top_weight = weight(first.row_taps, first.rows, 0);
    const auto bottom_weight = weight(first.row_taps, first.rows, 1);
    const int64_t top = first.row_at(0);
    const int64_t bottom = first.row_at(first.rows - 1);
    const int64_t channels = kNarrow ? 1 : call.channels;

    auto down = hn::Zero(d);
    hn::Vec<D> totals[] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    for (int64_t column = call.columns.span.begin; column < call.columns.span.end; ++column) {
      const int count = call.columns[column].taps;
      if (count == 0) continue;
      const Tap* taps = call.columns.taps_of(call.columns[column]);
      const auto left_weight = weight(taps, count, 0);
      const auto right_weight = weight(taps, count, 1);
      const int64_t left = taps[0].pixel * first.column_stride;
      const int64_t right = taps[count - 1].pixel * first.column_stride;
      const int64_t from = call.crop.at(row, column);
      auto across = hn::Zero(d);
      for (int64_t channel = 0; channel < channels; channel += kLanes<D>) {
        const auto top_left = load_doubles(d, image, top + left + channel);
        const auto top_right = load_doubles(d, image, top + right + channel);
        const auto bottom_left = load_doubles(d, image, bottom + left + channel);
        const auto bottom_right = load_doubles(d, image, bottom + right + channel);
        auto gradient = load_doubles(d, crop, from + channel);
        auto row_slope = hn::MulAdd(left_weight, hn::Sub(bottom_left, top_left),
                                    hn::Mul(right_weight, hn::Sub(bottom_right, top_right)));
        auto column_slope = hn::MulAdd(top_weight, hn::Sub(top_right, top_left),
                                       hn::Mul(bottom_weight, hn::Sub(bottom_right, bottom_left)));
        if (!kNarrow && HWY_UNLIKELY(channels - channel < kLanes<D>)) {
          const auto active = hn::FirstN(d, channels - channel);
          gradient = hn::IfThenElseZero(active, gradient);
          row_slope = hn::IfThenElseZero(active, row_slope);
          column_slope = hn::IfThenElseZero(active, column_slope);
        }
        down = hn::MulAdd(gradient, row_slope, down);
        across = hn::MulAdd(gradient, column_slope, across);
      }
      if (count == 2) add(across, column, columns, totals + 2);
    }
    if (first.rows == 2) add(down, row, rows, totals);
    const auto active = hn::FirstN(d, std::min(call.channels, kLanes<D>));
    for (int i = 0; i < 4; ++i) {
      (i < 2 ? sums.down : sums.across)[i % 2] +=
          hn::GetLane(hn::SumOfLanes(d, hn::IfThenElseZero(active, totals[i])));
    }
  }

  static void run(const SampleCall& call, int64_t rows, int64_t columns, BoxGradSums& sums) {
    const auto kernel = call.channels <= kLanes<D> ? add_row<true> : add_row<false>;
    for (int64_t row = call.rows.span.begin; row < call.rows.span.end; ++row) {
      if (call.rows[row].taps > 0) kernel(call, row, rows, columns, sums);
    }
  }
};

}  // namespace
}  // namespace poolkit::cpu::HWY_NAMESPACE::sample

namespace poolkit::cpu::HWY_NAMESPACE {

void run_add_image_grad(const SampleCall& call, const Pixels& sums, const Rectangle& within) {
  if (call.crop.pointer.dtype == DType::float64) {
    sample::ImageGrad<double>::run(call, sums, within);
  } else {
    sample::ImageGrad<float>::run(call, sums, within);
  }
}

void run_add_box_grad(const SampleCall& call, int64_t rows, int64_t columns, BoxGradSums& sums) {
  sample::for_pixel_type<sample::BoxGrad>(call.image.pointer.dtype, call, rows, columns, sums);
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(run_add_image_grad);
HWY_EXPORT(run_add_box_grad);

void add_image_grad(const SampleCall& call, const Pixels& sums, const Rectangle& within) {
  if (call.rule > SampleRule::average) return add_max_image_grad(call, sums, within);
  HWY_DYNAMIC_DISPATCH(run_add_image_grad)(call, sums, within);
}

void add_box_grad(const SampleCall& call, int64_t rows, int64_t columns, BoxGradSums& sums) {
  HWY_DYNAMIC_DISPATCH(run_add_box_grad)(call, rows, columns, sums);
}

}  // namespace poolkit::cpu
#endif
