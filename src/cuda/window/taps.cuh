// The in-bounds elements of a window along one axis. A tap is one position of the window, which may
// fall on an element or in the padding.
#pragma once

#include <algorithm>
#include <numeric>

#include "core/geometry/window_geometry.h"
#include "cuda/device/divider.cuh"

namespace poolkit::cuda {

/// The elements `first`, `first + spacing()` and so on. `first` is 0 if there are none.
template <class Index>
struct Taps {
  Index first;
  Index count;
};

/// With int32_t, the axis has no base dilation and its call's `largest_index` fits.
template <class Index>
class AxisTaps {
 public:
  AxisTaps() = default;
  AxisTaps(const WindowAxis& axis, bool count_padding)
      : input_(static_cast<Index>(axis.input)),
        window_(static_cast<Index>(axis.window)),
        stride_(static_cast<Index>(axis.stride)),
        before_(static_cast<Index>(axis.before)),
        counted_begin_(static_cast<Index>(count_padding ? -axis.before : 0)),
        counted_end_(static_cast<Index>(axis.input + (count_padding ? axis.after : 0))),
        spacing_(axis.dilation / std::gcd(axis.dilation, axis.base_dilation)),
        outputs_(std::max<int64_t>(axis.output, 1)),
        adaptive_(axis.adaptive),
        count_padding_(count_padding) {
    if constexpr (kWide) {
      const int64_t common = axis.dilation / spacing();
      const int64_t period = axis.base_dilation / common;
      base_dilation_ = {axis.base_dilation, common, period, modular_inverse(spacing(), period)};
    }
  }

  __host__ __device__ Index input() const { return input_; }
  __host__ __device__ Index window() const { return window_; }
  __host__ __device__ Index spacing() const { return spacing_.divisor(); }
  __host__ __device__ const Divider<Index>& spacings() const { return spacing_; }
  __host__ __device__ const Divider<Index>& outputs() const { return outputs_; }

  /// The coordinate of an output's first tap, which may be in the padding. Not for adaptive axes.
  __device__ Index start(Index output) const { return output * stride_ - before_; }

  __device__ Taps<Index> taps(Index output) const {
    if (adaptive_) return bin(output);
    if constexpr (kWide) {
      if (base_dilation_.factor > 1) return base_dilated_taps(output);
    }
    if (spacing() > 1) return clipped(start(output), window_);
    const Taps<Index> undilated = undilated_taps(output);
    return undilated.count > 0 ? undilated : Taps<Index>{0, 0};
  }

  // These two are not for an axis with a base dilation.

  /// The number in an output's window of the tap on `element`, which lies between the first tap and
  /// the last. The remainder is not 0 if it lies between two taps.
  __device__ typename Divider<Index>::Parts tap_on(Index output, Index element) const {
    return spacing_.divmod(element - (adaptive_ ? bin(output).first : start(output)));
  }

  /// The element under a tap of an output's window, or -1 if there is none.
  __device__ Index element_under(Index output, Index tap) const {
    if (adaptive_) {
      const Taps<Index> elements = bin(output);
      return tap < elements.count ? elements.first + tap : -1;
    }
    const Index element = start(output) + tap * spacing();
    return element >= 0 && element < input_ ? element : -1;
  }

  /// The in-bounds taps among the `count` from `start` on.
  __device__ Taps<Index> clipped(Index start, Index count) const {
    const Index skipped = taps_below(0, start);
    const Index in_bounds = std::min(taps_below(input_, start), count) - skipped;
    return in_bounds > 0 ? Taps<Index>{start + skipped * spacing(), in_bounds} : Taps<Index>{0, 0};
  }

  /// A contiguous in-bounds range that contains the elements of the outputs [first, end). Not for
  /// an axis with a base dilation.
  __device__ Taps<Index> elements_under(Index first, Index end) const {
    Index low = 0;
    Index high = 0;
    if (adaptive_) {
      const Taps<Index> last = bin(end - 1);
      low = bin(first).first;
      high = last.first + last.count;
    } else {
      low = std::max<Index>(start(first), 0);
      high = std::min(start(end - 1) + (window_ - 1) * spacing() + 1, input_);
    }
    return high > low ? Taps<Index>{low, high - low} : Taps<Index>{0, 0};
  }

  /// This axis's factor in the divisor of an output that has `in_bounds` elements along it.
  __device__ Index counted(Index output, Index in_bounds) const {
    return count_padding_ ? std::min(taps_below(counted_end_, start(output)), window_) : in_bounds;
  }

  // Cheaper forms of `taps` and `counted`, for an axis that is neither dilated nor adaptive. For a
  // window with no element, the count may be negative and `first` is unspecified.

  __device__ Taps<Index> undilated_taps(Index output) const {
    const Index first = std::max<Index>(start(output), 0);
    return {first, std::min(start(output) + window_, input_) - first};
  }

  __device__ Index undilated_count(Index output) const {
    return std::min(start(output) + window_, counted_end_) -
           std::max(start(output), counted_begin_);
  }

 private:
  static constexpr bool kWide = sizeof(Index) == 8;

  // One tap in every `period` falls on an element, provided that the window's start is a multiple
  // of `common`.
  struct BaseDilation {
    int64_t factor = 1;
    int64_t common = 1;
    int64_t period = 1;
    int64_t inverse = 0;
  };
  struct NoBaseDilation {};

  __device__ Index taps_below(Index limit, Index start) const {
    return start < limit ? spacing_.divide(limit - start - 1) + 1 : 0;
  }

  __device__ Taps<Index> bin(Index output) const {
    const auto edge = [&](Index at, bool up) {
      if constexpr (kWide) {
        return scale(at, input_, outputs_.divisor(), up);
      } else {
        return outputs_.divide(at * input_ + (up ? outputs_.divisor() - 1 : 0));
      }
    };
    const Index first = edge(output, false);
    return {first, edge(output + 1, true) - first};
  }

  __device__ Taps<Index> base_dilated_taps(Index output) const {
    const Index from = start(output);
    const Index tap = floor_modulo(-from / base_dilation_.common, base_dilation_.period) *
                      base_dilation_.inverse % base_dilation_.period;
    if (from % base_dilation_.common != 0 || tap >= window_) return {0, 0};
    return clipped((from + tap * spacing() * base_dilation_.common) / base_dilation_.factor,
                   ceil_divide(window_ - tap, base_dilation_.period));
  }

  Index input_ = 1;
  Index window_ = 1;
  Index stride_ = 1;
  Index before_ = 0;
  Index counted_begin_ = 0;
  Index counted_end_ = 1;
  Divider<Index> spacing_;
  Divider<Index> outputs_;
  bool adaptive_ = false;
  bool count_padding_ = false;
  std::conditional_t<kWide, BaseDilation, NoBaseDilation> base_dilation_{};
};

}  // namespace poolkit::cuda
