// Where a box's samples fall along one axis, and the weights that they give to pixels. A tap is a
// pixel with its weight, and a bin is one position of the output. Every rule is separable in its
// two axes. Nothing here allocates, and time depends on the pixels that a box covers, not on its
// size or its number of samples. CUDA's kernels run the same code.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/host_device.h"

namespace poolkit {

/// The methods of `crop_and_resize`, and then the modes of `roi_align`.
enum class SampleRule { bilinear, nearest, average, max, onnx_max };

struct Sampling {
  SampleRule rule = SampleRule::bilinear;
  /// The value of a bin with no sample in the image.
  double outside = 0;
  bool aligned = false;
  double scale = 1;
  /// Samples in a bin. 0 means its extent, rounded up.
  int64_t ratio = 1;

  /// Whether values are worked out in float32.
  bool narrow = false;

  constexpr bool crops() const { return rule <= SampleRule::nearest; }
  /// Whether a bin is a weighted sum of pixels.
  constexpr bool linear() const { return rule <= SampleRule::average; }
};

/// [begin, end), of pixels, bins or channels.
struct Span {
  int64_t begin = 0;
  int64_t end = 0;

  constexpr int64_t size() const { return end - begin; }
  constexpr bool empty() const { return end <= begin; }
  constexpr bool has(int64_t index) const { return begin <= index && index < end; }
  constexpr bool meets(const Span& other) const {
    return std::max(begin, other.begin) < std::min(end, other.end);
  }
  /// The shortest span that holds both.
  constexpr Span hull(const Span& other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
};

/// The samples of one box along one axis.
class AxisSamples {
 public:
  /// `from` and `to` are the box's own coordinates, and finite.
  POOLKIT_HOST_DEVICE AxisSamples(const Sampling& sampling, int64_t pixels, int64_t bins,
                                  double from, double to);

  /// A span that contains the pixel of every tap.
  POOLKIT_HOST_DEVICE Span reach() const;
  /// A span that contains every bin with a tap among `pixels`.
  POOLKIT_HOST_DEVICE Span bins_near(const Span& pixels) const;
  /// Whether later bins have earlier pixels.
  POOLKIT_HOST_DEVICE bool flipped() const { return extent_ < 0; }

  /// Calls `emit(pixel, weight)` for each tap of a bin. A pixel of weight 0 is no tap, so a NaN
  /// there has no effect.
  ///
  /// - Linear rules: each pixel once, ascending.
  /// - `max`: two taps for each sample that could be the maximum, ascending. One that stands on a
  /// pixel has
  ///   half of that pixel twice.
  /// - `onnx_max`: for each pixel, ascending, its largest weight, then its smallest if that
  /// differs.
  ///
  /// For the last two it returns whether 0 competes as well, for a sample outside the image or a
  /// corner without weight.
  template <class Emit>
  POOLKIT_HOST_DEVICE bool for_each_tap(int64_t bin, const Emit& emit) const {
    if (rule_ == SampleRule::average) return for_each_tap_of<SampleRule::average>(bin, emit);
    if (rule_ == SampleRule::max) return for_each_tap_of<SampleRule::max>(bin, emit);
    if (rule_ == SampleRule::onnx_max) return for_each_tap_of<SampleRule::onnx_max>(bin, emit);
    return for_each_tap_of<SampleRule::bilinear>(bin, emit);
  }

  /// The same with less code, for a caller that knows the rule. `bilinear` serves `nearest` too.
  template <SampleRule kRule, class Emit>
  POOLKIT_HOST_DEVICE bool for_each_tap_of(int64_t bin, const Emit& emit) const {
    if (pixels_ == 0) return true;
    if constexpr (kRule == SampleRule::average) {
      return average_taps(series_of(bin), emit);
    } else if constexpr (kRule == SampleRule::max) {
      return max_taps(series_of(bin), emit);
    } else if constexpr (kRule == SampleRule::onnx_max) {
      return corner_taps(series_of(bin), emit);
    } else {
      return crop_taps(bin, emit);
    }
  }

  /// The weight of a bin's tap on a pixel, found without listing the others. It is negative if
  /// there is none. The rules that are not linear give the weight of `average`.
  POOLKIT_HOST_DEVICE double weight_on(int64_t bin, int64_t pixel) const;

 private:
  // The samples of a bin of `roi_align`, but for any that are known to be far from the image.
  struct Series {
    int64_t bin;
    double origin;
    int64_t count;
    // The samples to visit.
    Span part;
  };

  // Samples that lie between the same two pixels. `first` and `last` are the fractions by which the
  // first and the last of them lie beyond `pixel`.
  struct Run {
    int64_t pixel;
    int64_t count;
    double first;
    double last;
  };

  static constexpr int64_t kBefore = -2;

  // A fused product here could move a sample across a pixel, or off the image.
  POOLKIT_HOST_DEVICE double in_pixels(double coordinate) const {
    return unfused_product(coordinate, scale_) - shift_;
  }
  // The point that is `share` of the way through the box. It may be infinite but is never NaN.
  POOLKIT_HOST_DEVICE double along(double share) const {
    return in_pixels(unfused_product(from_, 1 - share) + unfused_product(to_, share));
  }
  POOLKIT_HOST_DEVICE double crop_position(int64_t bin) const;
  POOLKIT_HOST_DEVICE Series series_of(int64_t bin) const;
  // Ascends with `sample`, in a flipped box too.
  POOLKIT_HOST_DEVICE double position(const Series& series, int64_t sample) const;

  POOLKIT_HOST_DEVICE int64_t pixel_below(double position) const {
    return position >= last_ ? pixels_ - 1 : position <= 0 ? 0 : static_cast<int64_t>(position);
  }
  POOLKIT_HOST_DEVICE double fraction_beyond(int64_t pixel, double position) const {
    return position >= last_ || position <= 0 ? 0 : position - static_cast<double>(pixel);
  }
  // Numbers the segments over which interpolation is linear. Within a pixel of the image, a sample
  // takes the value at the edge.
  POOLKIT_HOST_DEVICE int64_t segment_of(double position) const {
    if (position < 0) return position < -1 ? kBefore : -1;
    return position > last_ + 1 ? pixels_ : pixel_below(position);
  }

  // Returns whether any sample is outside the image.
  template <class Visit>
  POOLKIT_HOST_DEVICE bool for_each_run(const Series& series, const Visit& visit) const {
    bool outside = false;
    double next = series.part.empty() ? 0 : position(series, series.part.begin);
    for (int64_t sample = series.part.begin; sample < series.part.end;) {
      const double first = next;
      const int64_t segment = segment_of(first);
      double last = first;
      int64_t count = 1;
      // Doubles the step until it leaves the segment, and then halves it. The last probe that
      // fails is the next run's first sample.
      bool growing = true;
      for (int64_t step = 1; step > 0; step = growing ? 2 * step : step / 2) {
        const bool exists = step <= series.part.end - sample - count;
        const double probe = exists ? position(series, sample + count - 1 + step) : next;
        if (exists && segment_of(probe) == segment) {
          count += step;
          last = probe;
        } else {
          growing = false;
          next = probe;
        }
      }
      sample += count;
      if (segment == kBefore || segment == pixels_) {
        outside = true;
      } else {
        const int64_t pixel = std::max<int64_t>(segment, 0);
        visit(Run{pixel, count, fraction_beyond(pixel, first), fraction_beyond(pixel, last)});
      }
    }
    return outside;
  }

  template <class Emit>
  POOLKIT_HOST_DEVICE bool crop_taps(int64_t bin, const Emit& emit) const {
    const double position = crop_position(bin);
    if (position < 0 || position > last_) return true;
    const int64_t pixel = pixel_below(position);
    const double fraction = fraction_beyond(pixel, position);
    if (rule_ == SampleRule::nearest) {
      emit(fraction < 0.5 ? pixel : pixel + 1, 1.0);
    } else {
      // Weights that add up to exactly 1 in float32 keep a flat region flat.
      const double weight = float32_ ? std::floor(fraction * 0x1p24 + 0.5) * 0x1p-24 : fraction;
      if (weight < 1) emit(pixel, 1 - weight);
      if (weight > 0) emit(pixel + 1, weight);
    }
    return false;
  }

  // The fractions of a run are an arithmetic series, so its ends give their sum.
  template <class Emit>
  POOLKIT_HOST_DEVICE bool average_taps(const Series& series, const Emit& emit) const {
    int64_t pending = -1;
    double total = 0;
    const auto add = [&](int64_t pixel, double weight) {
      if (pixel != pending && pending >= 0) emit(pending, total * weight_);
      total = pixel == pending ? total + weight : weight;
      pending = pixel;
    };
    const bool outside = for_each_run(series, [&](const Run& run) {
      const double mean = (run.first + run.last) / 2;
      add(run.pixel, static_cast<double>(run.count) * (1 - mean));
      if (mean > 0) add(run.pixel + 1, static_cast<double>(run.count) * mean);
    });
    if (pending >= 0) emit(pending, total * weight_);
    return outside;
  }

  // Values are linear along a run, so one of its ends is the greatest.
  template <class Emit>
  POOLKIT_HOST_DEVICE bool max_taps(const Series& series, const Emit& emit) const {
    const auto add = [&](int64_t pixel, double fraction) {
      emit(pixel, fraction > 0 ? 1 - fraction : 0.5);
      emit(fraction > 0 ? pixel + 1 : pixel, fraction > 0 ? fraction : 0.5);
    };
    return for_each_run(series, [&](const Run& run) {
      add(run.pixel, run.first);
      if (run.last != run.first) add(run.pixel, run.last);
    });
  }

  // The maximum takes a positive pixel at its largest weight, and a negative one at its smallest.
  template <class Emit>
  POOLKIT_HOST_DEVICE bool corner_taps(const Series& series, const Emit& emit) const {
    int64_t pending = -1;
    double min_weight = 0;
    double max_weight = 0;
    const auto flush = [&] {
      if (pending >= 0) emit(pending, max_weight);
      if (min_weight != max_weight) emit(pending, min_weight);
    };
    const auto add = [&](int64_t pixel, double low, double high) {
      if (pixel != pending) flush();
      min_weight = pixel == pending ? std::min(min_weight, low) : low;
      max_weight = pixel == pending ? std::max(max_weight, high) : high;
      pending = pixel;
    };
    bool weightless = false;
    const bool outside = for_each_run(series, [&](const Run& run) {
      add(run.pixel, 1 - run.last, 1 - run.first);
      if (run.last > 0) add(run.pixel + 1, run.first > 0 ? run.first : run.last, run.last);
      weightless = weightless || run.first == 0;
    });
    flush();
    return outside || weightless;
  }

  SampleRule rule_;
  bool float32_;
  int64_t pixels_;
  int64_t bins_;
  double last_;
  // The box as given, and what takes it to pixels.
  double from_;
  double to_;
  double scale_;
  double shift_;
  // The box in pixels, where it may be infinite.
  double start_;
  double end_;
  // The extent of the box for a crop, and of a bin otherwise. Negative if the box is flipped.
  double extent_;
  // Whether sums of `extent_` would overflow, or lose the image to rounding.
  bool huge_ = false;
  // In a huge bin whose samples are a pixel apart, only those near the image are numbered.
  bool clipped_ = false;
  int64_t samples_ = 1;
  // The weight of one sample in an average.
  double weight_ = 1;
};

namespace sample_detail {

// Beyond this many pixels to a bin, adaptive samples are one pixel apart to within 1e-12.
inline constexpr double kHugeBin = 0x1p40;
// A crop's extent below this can be multiplied by any bin's number.
inline constexpr double kHugeCrop = 0x1p900;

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
// visibly. This repeats torchvision's float32 operations, so that it rounds the same way.
POOLKIT_HOST_DEVICE inline float float32_sample_count(const Sampling& sampling, int64_t bins,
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
      float32_(sampling.narrow),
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
    huge_ = std::abs(extent_) > sample_detail::kHugeCrop;
    return;
  }
  if (!sampling.aligned && extent_ < 1) {
    extent_ = 1;
    end_ = start_ + 1;
  }
  extent_ /= static_cast<double>(bins);
  huge_ = std::abs(extent_) > sample_detail::kHugeBin;
  clipped_ = huge_ && sampling.ratio == 0 && extent_ > 0;
  samples_ = sampling.ratio > 0 ? sampling.ratio
                                : static_cast<int64_t>(std::ceil(
                                      std::clamp(extent_, 0.0, double{sample_detail::kHugeBin})));
  if (float32_ && sampling.ratio == 0 && !huge_) {
    const float count = sample_detail::float32_sample_count(sampling, bins, from, to);
    if (std::abs(count - static_cast<double>(samples_)) == 1)
      samples_ = static_cast<int64_t>(count);
  }
  weight_ = 1 / (clipped_ ? extent_ : std::max(static_cast<double>(samples_), 1.0));
}

POOLKIT_HOST_DEVICE inline AxisSamples::Series AxisSamples::series_of(int64_t bin) const {
  const auto whole = [bin](double origin, int64_t count) {
    return Series{bin, origin, count, {0, count}};
  };
  if (!huge_) return whole(start_ + unfused_product(static_cast<double>(bin), extent_), samples_);
  if (!clipped_) return whole(0, samples_);
  const double low = along(static_cast<double>(bin) / static_cast<double>(bins_));
  const double high = along(static_cast<double>(bin + 1) / static_cast<double>(bins_));
  // Samples keep the phase of the edge that is nearer to the image. A few stay outside the image,
  // to represent all that are.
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
  const double steps = bins_ > 1 ? static_cast<double>(bins_ - 1) : 2;
  const double step = bins_ > 1 ? static_cast<double>(bin) : 1;
  const double position =
      huge_ || bins_ == 1 ? along(step / steps) : start_ + step * extent_ / steps;
  return std::clamp(position, std::min(start_, end_), std::max(start_, end_));
}

POOLKIT_HOST_DEVICE inline double AxisSamples::position(const Series& series,
                                                        int64_t sample) const {
  const double middle = static_cast<double>(flipped() ? series.count - 1 - sample : sample) + 0.5;
  const auto samples = static_cast<double>(samples_);
  double position = series.origin + middle;
  if (!huge_) {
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
  const auto first_from = [&](int64_t segment) {
    return sample_detail::first_where(series.count, [&](int64_t sample) {
      return segment_of(position(series, sample)) >= segment;
    });
  };
  series.part = {first_from(pixel - 1), first_from(pixel + 1)};
  average_taps(series, keep);
  return found;
}

}  // namespace poolkit
