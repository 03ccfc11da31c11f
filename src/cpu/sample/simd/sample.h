// The sample engine's micro-kernels. Vectors run along channels, which must be adjacent in memory
// unless there is only one. None writes outside its target or reads beyond its source's `end`.
#pragma once

#include <array>
#include <cstdint>

#include "core/geometry/sample_taps.h"
#include "cpu/base/view.h"

namespace poolkit::cpu {

/// Pixels in scratch have room for a multiple of this many channels.
inline constexpr int64_t kChannelGroup = 4;

struct Rectangle {
  Span rows{};
  Span columns{};

  bool empty() const { return rows.empty() || columns.empty(); }
  int64_t area() const { return rows.size() * columns.size(); }
  bool meets(const Rectangle& other) const {
    return rows.meets(other.rows) && columns.meets(other.columns);
  }
};

/// Rows, columns and channels in strided memory. Strides are in elements.
struct Pixels {
  TypedPointer pointer{};
  /// The offset of pixel (0, 0), which need not exist: scratch may hold only a part of an image.
  int64_t offset = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  int64_t channel_stride = 1;

  int64_t at(int64_t row, int64_t column) const {
    return offset + row * row_stride + column * column_stride;
  }
};

struct Tap {
  int64_t pixel;
  double weight;
  float weight_f32;
};

/// The result of `AxisSamples::for_each_tap`.
struct Bin {
  int32_t first_tap;
  int32_t taps;
  bool has_zero;
};

/// Some of a box's bins along one axis.
struct Bins {
  Span span{};
  /// Starts with the bin `span.begin`.
  const Bin* bins = nullptr;
  const Tap* taps = nullptr;

  const Bin& operator[](int64_t bin) const { return bins[bin - span.begin]; }
  const Tap* taps_of(const Bin& bin) const { return taps + bin.first_tap; }
  Bins part(const Span& inner) const { return {inner, bins + (inner.begin - span.begin), taps}; }
};

struct SampleCall {
  /// Of any floating or integer type.
  Pixels image;
  /// One pixel for each bin, of the image's work type: the result, or its gradient.
  Pixels crop;
  Bins rows;
  Bins columns;
  int64_t channels;
  SampleRule rule;
  /// Optional: memory the size of the crop that the caller needs next, to be fetched meanwhile.
  const std::byte* upcoming = nullptr;
  /// Whether the crop may be written with non-temporal stores.
  bool non_temporal = false;
};

/// Samples the image into the crop by the call's rule. A bin with no taps gets `outside`.
void sample_bins(const SampleCall& call, double outside);

inline constexpr int64_t kMaxPlaneColumns = 256;

/// The same for a crop's rule and any type but float64, with vectors along rows. Here columns must
/// be adjacent instead of channels, and a crop of halves has their type. Returns false, having done
/// nothing, if the columns' samples are too far apart for this to pay.
bool crop_planes(const SampleCall& call, double outside);

/// Adds the image's gradient to the float64 `sums`, for the pixels that are `within`. The sums are
/// in scratch. A linear rule needs them padded to whole channel groups, and does not read the
/// image.
void add_image_grad(const SampleCall& call, const Pixels& sums, const Rectangle& within);

/// What `sample_bins` and `add_image_grad` do for the rules that are not linear.
void sample_max_bins(const SampleCall& call);
void add_max_image_grad(const SampleCall& call, const Pixels& sums, const Rectangle& within);

/// The gradient of a bilinear crop's box, before scaling: the sum of dy times the image's slope,
/// over channels and bins.
struct BoxGradSums {
  /// Each term is weighted by its bin's distance from the crop's last row, and from its first.
  std::array<double, 2> down{};
  /// Likewise for columns.
  std::array<double, 2> across{};
};

/// `rows` and `columns` count the bins of the whole crop. Along a single bin both distances are 1.
void add_box_grad(const SampleCall& call, int64_t rows, int64_t columns, BoxGradSums& sums);

/// Copies from any type and strides into scratch of the work type, in whole channel groups.
void pack_pixels(const Pixels& source, const Pixels& target, const Rectangle& part,
                 int64_t channels);

/// Copies from such scratch, or from float64 sums, to a floating type with any strides.
void unpack_pixels(const Pixels& source, const Pixels& target, const Rectangle& part,
                   int64_t channels);

}  // namespace poolkit::cpu
