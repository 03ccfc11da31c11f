// Which in-bounds elements a window has along one axis.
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
      holes_ = {axis.base_dilation, common, period, modular_inverse(spacing(), period)};
    }
  }

  __host__ __device__ Index input() const { return input_; }
  __host__ __device__ Index window() const { return window_; }
  __host__ __device__ Index spacing() const { return spacing_.divisor(); }
  __host__ __device__ const Divider<Index>& spacings() const { return spacing_; }
  __host__ __device__ const Divider<Index>& outputs() const { return outputs_; }

  /// Where an output's first tap stands, be it an in-bounds element or not. Not for adaptive axes.
  __device__ Index start(Index output) const { return output * stride_ - before_; }

  __device__ Taps<Index> taps(Index output) const {
    if (adaptive_) return bin(output);
    if constexpr (kWide) {
      if (holes_.apart > 1) return between_holes(output);
    }
    if (spacing() > 1) return clipped(start(output), window_);
    const Taps<Index> plain = taps_plainly(output);
    return plain.count > 0 ? plain : Taps<Index>{0, 0};
  }

  /// The real ones among `count` taps from `start` on.
  __device__ Taps<Index> clipped(Index start, Index count) const {
    const Index skipped = taps_below(0, start);
    const Index real = std::min(taps_below(input_, start), count) - skipped;
    return real > 0 ? Taps<Index>{start + skipped * spacing(), real} : Taps<Index>{0, 0};
  }

  /// Adjacent in-bounds elements that hold all those of the outputs [first, end). Not with a base
  /// dilation.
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

  /// This axis's factor in the divisor of an output that has `real` elements along it.
  __device__ Index counted(Index output, Index real) const {
    return count_padding_ ? std::min(taps_below(counted_end_, start(output)), window_) : real;
  }

  // `taps` and `counted` in fewer strides, for an axis with neither dilation nor bins. Where there
  // is no element, the count may be negative and `first` anything.

  __device__ Taps<Index> taps_plainly(Index output) const {
    const Index first = std::max<Index>(start(output), 0);
    return {first, std::min(start(output) + window_, input_) - first};
  }

  __device__ Index counted_plainly(Index output) const {
    return std::min(start(output) + window_, counted_end_) -
           std::max(start(output), counted_begin_);
  }

 private:
  static constexpr bool kWide = sizeof(Index) == 8;

  // A base dilation. One tap in `period` meets an element, if the window's start is a multiple of
  // `common`.
  struct Holes {
    int64_t apart = 1;
    int64_t common = 1;
    int64_t period = 1;
    int64_t inverse = 0;
  };
  struct NoHoles {};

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

  __device__ Taps<Index> between_holes(Index output) const {
    const Index from = start(output);
    const Index tap =
        floor_modulo(-from / holes_.common, holes_.period) * holes_.inverse % holes_.period;
    if (from % holes_.common != 0 || tap >= window_) return {0, 0};
    return clipped((from + tap * spacing() * holes_.common) / holes_.apart,
                   ceil_divide(window_ - tap, holes_.period));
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
  std::conditional_t<kWide, Holes, NoHoles> holes_{};
};

}  // namespace poolkit::cuda
