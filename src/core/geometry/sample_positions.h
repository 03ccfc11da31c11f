// The rest of `AxisSamples`: where a box's bins and samples lie. sample_taps.h includes it.
#pragma once

#include "core/geometry/sample_taps.h"

namespace poolkit {
namespace sample_detail {

// Beyond this many pixels to a bin, adaptive samples are one pixel apart to within 1e-12.
inline constexpr double kVastBin = 0x1p40;
// A crop's extent below this can be multiplied by any bin's number.
inline constexpr double kVastCrop = 0x1p900;

// The first of [0, count) for which `reached` holds, or `count`.
template <class Reached>
POOLKIT_HOST_DEVICE int64_t first_where(int64_t count, const Reached& reached) {
  int64_t low = 0;
  while (low < count) {
    const int64_t middle = low + (count - low) / 2;
    if (reached(middle)) {
      count = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

// A bin's extent is often a whole number but for rounding, and one sample more changes its value
// visibly. These are torchvision's strides in float32, so that it rounds the same way.
POOLKIT_HOST_DEVICE inline float narrow_sample_count(const Sampling& sampling, int64_t bins,
                                                     double from, double to) {
  const auto edge = [&](double coordinate) {
    return unfused_product(static_cast<float>(coordinate), static_cast<float>(sampling.scale)) -
           (sampling.aligned ? 0.5F : 0);
  };
  return std::ceil(std::max(edge(to) - edge(from), sampling.aligned ? 0.0F : 1.0F) /
                   static_cast<float>(bins));
}

}  // namespace sample_detail

POOLKIT_HOST_DEVICE inline AxisSamples::AxisSamples(const Sampling& sampling, int64_t pixels,
                                                    int64_t bins, double from, double to)
    : rule_(sampling.rule),
      narrow_(sampling.narrow),
      pixels_(pixels),
      bins_(bins),
      last_(static_cast<double>(pixels - 1)),
      from_(from),
      to_(to),
      scale_(sampling.crops() ? last_ : sampling.scale),
      shift_(sampling.aligned ? 0.5 : 0),
      start_(in_pixels(from)),
      end_(in_pixels(to)),
      extent_(start_ == end_ ? 0 : end_ - start_) {
  if (sampling.crops()) {
    vast_ = std::abs(extent_) > sample_detail::kVastCrop;
    return;
  }
  if (!sampling.aligned && extent_ < 1) {
    extent_ = 1;
    end_ = start_ + 1;
  }
  extent_ /= static_cast<double>(bins);
  vast_ = std::abs(extent_) > sample_detail::kVastBin;
  clipped_ = vast_ && sampling.ratio == 0 && extent_ > 0;
  samples_ = sampling.ratio > 0 ? sampling.ratio
                                : static_cast<int64_t>(std::ceil(
                                      std::clamp(extent_, 0.0, double{sample_detail::kVastBin})));
  if (narrow_ && sampling.ratio == 0 && !vast_) {
    const float count = sample_detail::narrow_sample_count(sampling, bins, from, to);
    if (std::abs(count - static_cast<double>(samples_)) == 1)
      samples_ = static_cast<int64_t>(count);
  }
  weight_ = 1 / (clipped_ ? extent_ : std::max(static_cast<double>(samples_), 1.0));
}

POOLKIT_HOST_DEVICE inline AxisSamples::Series AxisSamples::series_of(int64_t bin) const {
  const auto whole = [bin](double origin, int64_t count) {
    return Series{bin, origin, count, {0, count}};
  };
  if (!vast_) return whole(start_ + unfused_product(static_cast<double>(bin), extent_), samples_);
  if (!clipped_) return whole(0, samples_);
  const double low = along(static_cast<double>(bin) / static_cast<double>(bins_));
  const double high = along(static_cast<double>(bin + 1) / static_cast<double>(bins_));
  // Samples keep stride with the nearer edge. A few stay outside the image, to stand for the rest.
  const double edge = std::abs(low) <= std::abs(high) ? low : high;
  const double phase = std::isfinite(edge) ? edge - std::floor(edge) : 0;
  const double origin = std::max(low, phase - 4);
  const double end = std::min(high, last_ + phase + 4);
  const double count = end > origin ? std::min(std::round(end - origin), 0x1p61) : 0;
  return whole(origin, static_cast<int64_t>(count));
}

POOLKIT_HOST_DEVICE inline double AxisSamples::crop_position(int64_t bin) const {
  if (bins_ > 1 && bin == 0) return start_;
  if (bins_ > 1 && bin == bins_ - 1) return end_;
  const double strides = bins_ > 1 ? static_cast<double>(bins_ - 1) : 2;
  const double stride = bins_ > 1 ? static_cast<double>(bin) : 1;
  const double position =
      vast_ || bins_ == 1 ? along(stride / strides) : start_ + stride * extent_ / strides;
  return std::clamp(position, std::min(start_, end_), std::max(start_, end_));
}

POOLKIT_HOST_DEVICE inline double AxisSamples::position(const Series& series,
                                                        int64_t sample) const {
  const double middle = static_cast<double>(flipped() ? series.count - 1 - sample : sample) + 0.5;
  const auto samples = static_cast<double>(samples_);
  double position = series.origin + middle;
  if (!vast_) {
    position = series.origin + middle * extent_ / samples;
  } else if (!clipped_) {
    position =
        along((static_cast<double>(series.bin) + middle / samples) / static_cast<double>(bins_));
  }
  return std::clamp(position, std::min(start_, end_), std::max(start_, end_));
}

POOLKIT_HOST_DEVICE inline Span AxisSamples::reach() const {
  const double low = std::min(start_, end_);
  const double high = std::max(start_, end_);
  if (pixels_ == 0 || samples_ == 0 || high < -1 || low > last_ + 1) return {};
  return {pixel_below(low), pixel_below(std::ceil(high)) + 1};
}

POOLKIT_HOST_DEVICE inline Span AxisSamples::bins_near(const Span& pixels) const {
  if (samples_ == 0) return {0, bins_};
  if (clipped_) {
    // The first bin whose near or far edge lies beyond a pixel.
    const auto first_beyond = [&](int64_t edge, int64_t pixel) {
      return sample_detail::first_where(bins_, [&](int64_t bin) {
        return along(static_cast<double>(bin + edge) / static_cast<double>(bins_)) >
               static_cast<double>(pixel);
      });
    };
    return {first_beyond(1, pixels.begin - 2), first_beyond(0, pixels.end + 1)};
  }
  const auto position_in = [&](int64_t rank, int64_t sample) {
    const int64_t bin = flipped() ? bins_ - 1 - rank : rank;
    return rule_ <= SampleRule::nearest ? crop_position(bin) : position(series_of(bin), sample);
  };
  const int64_t begin = sample_detail::first_where(bins_, [&](int64_t rank) {
    return position_in(rank, samples_ - 1) >= static_cast<double>(pixels.begin - 1);
  });
  const int64_t end = sample_detail::first_where(
      bins_, [&](int64_t rank) { return position_in(rank, 0) > static_cast<double>(pixels.end); });
  return flipped() ? Span{bins_ - end, bins_ - begin} : Span{begin, end};
}

POOLKIT_HOST_DEVICE inline double AxisSamples::weight_on(int64_t bin, int64_t pixel) const {
  double found = -1;
  const auto keep = [&](int64_t tap, double weight) { found = tap == pixel ? weight : found; };
  if (rule_ <= SampleRule::nearest) {
    crop_taps(bin, keep);
    return found;
  }
  Series series = series_of(bin);
  const auto first_from = [&](int64_t stretch) {
    return sample_detail::first_where(series.count, [&](int64_t sample) {
      return stretch_of(position(series, sample)) >= stretch;
    });
  };
  series.part = {first_from(pixel - 1), first_from(pixel + 1)};
  average_taps(series, keep);
  return found;
}

}  // namespace poolkit
