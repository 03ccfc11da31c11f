// Where a box's samples fall along one axis, and which pixels they weigh. Every rule treats its two
// axes apart. Nothing here allocates, and time follows the pixels that a box covers rather than
// its size or its number of samples.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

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

  bool crops() const { return rule <= SampleRule::nearest; }
  /// Whether a bin is a weighted sum of pixels.
  bool linear() const { return rule <= SampleRule::average; }
};

/// [begin, end), of pixels, bins or channels.
struct Span {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  bool has(int64_t index) const { return begin <= index && index < end; }
  bool meets(const Span& other) const {
    return std::max(begin, other.begin) < std::min(end, other.end);
  }
  /// The shortest span that holds both.
  Span hull(const Span& other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
};

class AxisSamples {
 public:
  /// `from` and `to` are the box's own coordinates, and finite.
  AxisSamples(const Sampling& sampling, int64_t pixels, int64_t bins, double from, double to);

  /// Holds every tap's pixel.
  Span reach() const;
  /// Holds every bin that has a tap among `pixels`.
  Span bins_near(const Span& pixels) const;

  /// Calls `emit(pixel, weight)` for each tap of a bin. A pixel of weight 0 is no tap, so a NaN
  /// there has no effect.
  ///
  /// - Linear rules: each pixel once, ascending.
  /// - `max`: two taps for each sample that could win, ascending. One that stands on a pixel has
  ///   half of that pixel twice.
  /// - `onnx_max`: for each pixel, ascending, its greatest weight and then any lesser least one.
  ///
  /// For the last two it returns whether 0 competes as well, for a sample outside the image or a
  /// corner without weight.
  template <class Emit>
  bool for_each_tap(int64_t bin, const Emit& emit) const {
    if (pixels_ == 0) return true;
    if (rule_ == SampleRule::average) return average_taps(bin, emit);
    if (rule_ == SampleRule::max) return max_taps(bin, emit);
    if (rule_ == SampleRule::onnx_max) return corner_taps(bin, emit);
    const double position = crop_position(bin);
    if (position < 0 || position > last_) return true;
    const int64_t pixel = pixel_below(position);
    const double fraction = fraction_beyond(pixel, position);
    if (rule_ == SampleRule::nearest) {
      emit(fraction < 0.5 ? pixel : pixel + 1, 1.0);
    } else {
      // Weights that add up to exactly 1 in float32 keep a flat region flat.
      const double weight = narrow_ ? std::floor(fraction * 0x1p24 + 0.5) * 0x1p-24 : fraction;
      if (weight < 1) emit(pixel, 1 - weight);
      if (weight > 0) emit(pixel + 1, weight);
    }
    return false;
  }

 private:
  // The samples of a bin of `roi_align`, but for any that are known to be far from the image.
  struct Series {
    int64_t bin;
    double origin;
    int64_t count;
  };

  // Samples that lie between the same two pixels, and how far beyond the lower their ends are.
  struct Run {
    int64_t pixel;
    int64_t count;
    double first;
    double last;
  };

  static constexpr int64_t kBefore = -2;

  // The point that is `share` of the way through the box. It may be infinite but is never NaN.
  double along(double share) const { return (from_ * (1 - share) + to_ * share) * scale_ - shift_; }
  double crop_position(int64_t bin) const;
  Series series_of(int64_t bin) const;
  // Ascends with `sample`, in a flipped box too.
  double position(const Series& series, int64_t sample) const;

  int64_t pixel_below(double position) const {
    return position >= last_ ? pixels_ - 1 : position <= 0 ? 0 : static_cast<int64_t>(position);
  }
  double fraction_beyond(int64_t pixel, double position) const {
    return position >= last_ || position <= 0 ? 0 : position - static_cast<double>(pixel);
  }
  // Numbers the stretches over which interpolation is linear. Within a pixel of the image, a sample
  // takes the value at the edge.
  int64_t stretch_of(double position) const {
    if (position < 0) return position < -1 ? kBefore : -1;
    return position > last_ + 1 ? pixels_ : pixel_below(position);
  }

  // Returns whether any sample is outside the image.
  template <class Visit>
  bool for_each_run(int64_t bin, const Visit& visit) const {
    const Series series = series_of(bin);
    bool outside = false;
    double next = series.count > 0 ? position(series, 0) : 0;
    for (int64_t sample = 0; sample < series.count;) {
      const double first = next;
      const int64_t stretch = stretch_of(first);
      double last = first;
      int64_t count = 1;
      // Doubles the step until it leaves the stretch, and then halves it. The last probe that
      // fails is the next run's first sample.
      bool growing = true;
      for (int64_t step = 1; step > 0; step = growing ? 2 * step : step / 2) {
        const bool exists = step <= series.count - sample - count;
        const double probe = exists ? position(series, sample + count - 1 + step) : next;
        if (exists && stretch_of(probe) == stretch) {
          count += step;
          last = probe;
        } else {
          growing = false;
          next = probe;
        }
      }
      sample += count;
      if (stretch == kBefore || stretch == pixels_) {
        outside = true;
      } else {
        const int64_t pixel = std::max<int64_t>(stretch, 0);
        visit(Run{pixel, count, fraction_beyond(pixel, first), fraction_beyond(pixel, last)});
      }
    }
    return outside;
  }

  // The fractions of a run are an arithmetic series, so its ends give their sum.
  template <class Emit>
  bool average_taps(int64_t bin, const Emit& emit) const {
    int64_t open = -1;
    double total = 0;
    const auto add = [&](int64_t pixel, double weight) {
      if (pixel != open && open >= 0) emit(open, total * weight_);
      total = pixel == open ? total + weight : weight;
      open = pixel;
    };
    const bool outside = for_each_run(bin, [&](const Run& run) {
      const double mean = (run.first + run.last) / 2;
      add(run.pixel, static_cast<double>(run.count) * (1 - mean));
      if (mean > 0) add(run.pixel + 1, static_cast<double>(run.count) * mean);
    });
    if (open >= 0) emit(open, total * weight_);
    return outside;
  }

  // Values are linear along a run, so one of its ends is the greatest.
  template <class Emit>
  bool max_taps(int64_t bin, const Emit& emit) const {
    const auto add = [&](int64_t pixel, double fraction) {
      emit(pixel, fraction > 0 ? 1 - fraction : 0.5);
      emit(fraction > 0 ? pixel + 1 : pixel, fraction > 0 ? fraction : 0.5);
    };
    return for_each_run(bin, [&](const Run& run) {
      add(run.pixel, run.first);
      if (run.last != run.first) add(run.pixel, run.last);
    });
  }

  // A positive pixel does best with its greatest weight, and a negative one with its least.
  template <class Emit>
  bool corner_taps(int64_t bin, const Emit& emit) const {
    int64_t open = -1;
    double least = 0;
    double greatest = 0;
    const auto close = [&] {
      if (open >= 0) emit(open, greatest);
      if (least != greatest) emit(open, least);
    };
    const auto add = [&](int64_t pixel, double low, double high) {
      if (pixel != open) close();
      least = pixel == open ? std::min(least, low) : low;
      greatest = pixel == open ? std::max(greatest, high) : high;
      open = pixel;
    };
    bool weightless = false;
    const bool outside = for_each_run(bin, [&](const Run& run) {
      add(run.pixel, 1 - run.last, 1 - run.first);
      if (run.last > 0) add(run.pixel + 1, run.first > 0 ? run.first : run.last, run.last);
      weightless = weightless || run.first == 0;
    });
    close();
    return outside || weightless;
  }

  SampleRule rule_;
  bool narrow_;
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
  // Of the box for a crop, and of a bin otherwise. Negative if the box is flipped.
  double extent_;
  // Whether sums of `extent_` would overflow, or lose the image to rounding.
  bool vast_ = false;
  // In a vast bin whose samples are a pixel apart, only those near the image are numbered.
  bool clipped_ = false;
  int64_t samples_ = 1;
  // Of one sample in an average.
  double weight_ = 1;
};

inline double AxisSamples::crop_position(int64_t bin) const {
  if (bins_ > 1 && bin == 0) return start_;
  if (bins_ > 1 && bin == bins_ - 1) return end_;
  const double steps = bins_ > 1 ? static_cast<double>(bins_ - 1) : 2;
  const double step = bins_ > 1 ? static_cast<double>(bin) : 1;
  const double position =
      vast_ || bins_ == 1 ? along(step / steps) : start_ + step * extent_ / steps;
  return std::clamp(position, std::min(start_, end_), std::max(start_, end_));
}

inline double AxisSamples::position(const Series& series, int64_t sample) const {
  const double middle = static_cast<double>(extent_ < 0 ? series.count - 1 - sample : sample) + 0.5;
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

}  // namespace poolkit
