// A pooling node's window, checked as stock checks it: in the same order, with the same messages.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "poolkit/options.h"
#include "tensorflow/node.h"

namespace poolkit::tensorflow {

/// What a stock kernel says of a window below 1, if anything.
enum class KsizeWording { none, plain, listed, int32_value, non_negative, got };

/// How one op differs from the other pools.
struct Rules {
  /// The rank of the tensors: 4 or 5.
  size_t rank = 4;
  KsizeWording ksize_wording = KsizeWording::none;
  /// What a message about the length of `strides` calls it.
  std::string_view strides_name = "stride";
  /// Why a window or stride across channels is refused. Empty if it is not refused up front.
  std::string_view across_channels{};
  /// If `ksize` and `strides` are inputs rather than attributes, the index of the first.
  int ksize_input = 0;
  bool has_data_format = true;
  /// Whether the op is one that the oneDNN rewrite puts in.
  bool onednn = false;
};

inline constexpr std::string_view kAverageAcrossChannels =
    "Non-spatial pooling is not yet supported. Volunteers? :)";
inline constexpr std::string_view kVolumesAcrossChannels =
    "Pooling is not yet supported on the depth dimension.";

inline constexpr Rules kOnednnPlanes{
    .ksize_wording = KsizeWording::listed, .strides_name = "strides", .onednn = true};
inline constexpr Rules kOnednnVolumes{
    .rank = 5, .ksize_wording = KsizeWording::listed, .strides_name = "strides", .onednn = true};

/// The window as stock applies it to one input.
struct Pooling {
  /// With a value for each of the tensor's axes.
  PoolOptions options;
  Shape output_shape;
  bool across_channels = false;
};

class Window {
 public:
  /// `rules` must have static storage.
  Window(const Attributes& attributes, const Rules& rules);

  /// `ksize` and `strides` as they were given, from the call if they are inputs.
  PoolOptions options(const Call& call) const;

  /// Refuses an input that `options` do not suit. Stock meets the spatial axes of most 3-D ops from
  /// the last to the first, which decides the axis that an error is about.
  Pooling apply(PoolOptions options, const Shape& input, bool last_axis_first = false) const;

  size_t channel_axis() const { return options_.layout.find('C'); }
  size_t first_spatial_axis() const { return channel_axis() == 1 ? 2 : 1; }

 private:
  void check_list(const PerAxis& values, bool is_ksize) const;
  void check_axes(const PoolOptions& options) const;
  void check_padding_list() const;

  const Rules& rules_;
  PoolOptions options_;
  std::vector<int64_t> explicit_paddings_;
};

}  // namespace poolkit::tensorflow
